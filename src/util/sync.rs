//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// An actor that panicked is restarted, and must find what it shares with others still usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
