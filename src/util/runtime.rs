//! The runtime that suits the actors, and a thread with one.

use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, LocalRuntime};

/// Enough for spawns, logs and large frames at once, without a thread for each of 200 servers.
const MAX_BLOCKING_THREADS: usize = 8;

pub fn new_runtime() -> io::Result<LocalRuntime> {
    builder().build_local(Default::default())
}

fn builder() -> Builder {
    let mut builder = Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(MAX_BLOCKING_THREADS);
    builder
}

/// Runs `begin` on a new thread, within its runtime. It gives our result, and the work with which the thread ends.
pub(crate) fn start_thread<T: Send + 'static, Work: Future<Output = ()>>(
    name: &str,
    begin: impl FnOnce() -> (T, Work) + Send + 'static,
) -> io::Result<T> {
    let (report, begun) = std::sync::mpsc::channel();
    // An idle thread of the pool waits in `parking_lot`'s global table. In a host's child after `fork`, that entry would
    // point into a stack that a new thread has taken over.
    let build = || builder().thread_keep_alive(Duration::ZERO).build_local(Default::default());
    thread::Builder::new().name(name.into()).spawn(move || match build() {
        Err(error) => drop(report.send(Err(error))),
        Ok(runtime) => runtime.block_on(async {
            let (result, work) = begin();
            let _ = report.send(Ok(result));
            work.await;
        }),
    })?;
    begun.recv().map_err(io::Error::other)?
}
