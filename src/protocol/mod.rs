//! JSON-RPC frames and the two protocol eras, shared by the client side and the gateway.
//!
//! Reading is lenient and writing is strict. What is only carried stays raw text from one end to the other.

pub mod codec;
pub mod decode;
pub mod era;
pub mod frame;
pub mod handshake;
pub mod json;
pub mod method;
pub mod outbox;
mod repair;
pub mod result;
pub mod tool;

/// Work on more bytes than this would be felt by other servers' calls.
const INLINE_WORK: usize = 2 << 20;

/// Runs `work` here if it concerns few bytes, and on the blocking pool otherwise.
pub async fn off_thread_if_large<T, F>(bytes: usize, work: F) -> T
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
