//! Keeps large messages from holding up the one thread that all calls share.

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::task::coop::consume_budget;

/// Work on more bytes than this would be felt by other servers' calls.
pub(crate) const INLINE_WORK: usize = 2 << 20;

/// Tokio gives a task 128 units for each turn, so a turn moves 128 KiB. Into memory that is touched for the
/// first time, that alone can take a third of a millisecond.
const BYTES_PER_UNIT: usize = 1 << 10;

/// Runs `work` here if it concerns few bytes, and on the blocking pool otherwise.
pub(crate) async fn off_thread_if_large<T, F>(bytes: usize, work: F) -> T
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    if bytes <= INLINE_WORK { work() } else { off_thread(work).await }
}

/// Runs `work` on the blocking pool. Its panic becomes the caller's.
pub async fn off_thread<T, F>(work: F) -> T
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels the work, and it is about to drop this task too.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}

/// Counts bytes that were read or written against this task's turn. Tokio counts only the system calls.
pub(crate) fn charge(bytes: usize) {
    let _ = (0..bytes / BYTES_PER_UNIT).try_for_each(|_| consume_budget().now_or_never());
}

/// The same bytes, which the blocking pool frees if they are many. Unmapping them takes milliseconds.
pub(crate) fn freed_off_thread(bytes: Bytes) -> Bytes {
    match Handle::try_current() {
        Ok(pool) if bytes.len() > INLINE_WORK => Bytes::from_owner(Large { bytes, pool }),
        _ => bytes,
    }
}

struct Large {
    bytes: Bytes,
    pool: Handle,
}

impl AsRef<[u8]> for Large {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        self.pool.spawn_blocking(move || drop(bytes));
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::coop::has_budget_remaining;

    use super::*;

    #[tokio::test]
    async fn a_megabyte_ends_a_turn_and_a_small_message_does_not() {
        charge(1000);
        assert!(has_budget_remaining());
        charge(1 << 20);
        assert!(!has_budget_remaining());
    }

    #[test]
    fn large_bytes_may_outlive_their_runtime() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let bytes = runtime.block_on(async { freed_off_thread(vec![7; INLINE_WORK + 1].into()) });
        drop(runtime);
        assert!(bytes.len() == INLINE_WORK + 1 && bytes.ends_with(&[7]));
    }
}
