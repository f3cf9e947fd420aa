//! Tasks whose panic is their own.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tracing::Instrument;

/// `None` if `work` panics. `what` names it in the log.
pub(crate) async fn catch_panic<T>(what: &str, work: impl Future<Output = T>) -> Option<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.inspect_err(|_| tracing::error!("{what} panicked")).ok()
}

/// Runs `task` on this thread, in the current span. If it panics, `after_panic` tells whoever waits for it.
pub(crate) fn spawn_guarded(
    what: &'static str,
    task: impl Future<Output = ()> + 'static,
    after_panic: impl AsyncFnOnce() + 'static,
) -> JoinHandle<()> {
    let guarded = async move {
        if catch_panic(what, task).await.is_none() {
            after_panic().await;
        }
    };
    actix_rt::spawn(guarded.in_current_span())
}
