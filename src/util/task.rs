//! Tasks whose panic is their own.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tracing::Instrument;

/// `None` if `work` panics. `what` names it in the log.
///
/// No `async` block here may capture `work`: it would take up room for two copies of it.
pub(crate) fn catch_panic<T>(
    what: &'static str,
    work: impl Future<Output = T>,
) -> impl Future<Output = Option<T>> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .map(move |outcome| outcome.inspect_err(|_| tracing::error!("{what} panicked")).ok())
}

/// Runs `task` on this thread, in the current span. If it panics, `after_panic` tells whoever waits for it.
pub(crate) fn spawn_guarded(
    what: &'static str,
    task: impl Future<Output = ()> + 'static,
    after_panic: impl AsyncFnOnce() + 'static,
) -> JoinHandle<()> {
    let guarded = catch_panic(what, task).then(async move |outcome| {
        if outcome.is_none() {
            after_panic().await;
        }
    });
    actix_rt::spawn(guarded.in_current_span())
}
