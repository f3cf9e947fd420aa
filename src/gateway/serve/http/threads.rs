//! Chooses the thread that serves a connection.
//!
//! The first few stay on the actors' thread, where a call waits for no other to wake. The rest use all the cores.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::{io, thread};

use tokio::net::TcpStream;
use tokio::sync::mpsc;

use crate::util::runtime::start_thread;

/// An agent has two or three.
const ON_ACTORS_THREAD: usize = 4;

/// The actors' thread is full before this many others are.
const MAX_THREADS: usize = 4;

type Job = Box<dyn FnOnce() + Send>;

/// Each connection has a clone of that of its thread.
type Load = Arc<()>;

/// What a connection has spawned lives on its thread, until this is dropped.
pub(super) struct Threads {
    here: Load,
    others: LazyLock<Vec<(mpsc::UnboundedSender<Job>, Load)>>,
}

impl Threads {
    pub(super) fn new() -> Self {
        let start_all = || {
            let count = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
            let warn = |error: &io::Error| tracing::warn!("cannot start a thread for HTTP: {error}");
            let started = (0..count).filter(|_| count > 1).map_while(|_| start().inspect_err(warn).ok());
            started.map(|jobs| (jobs, Load::default())).collect()
        };
        Self { here: Load::default(), others: LazyLock::new(start_all) }
    }

    pub(super) fn spawn(&self, stream: TcpStream, serve: impl AsyncFnOnce(TcpStream) + Send + 'static) {
        let is_crowded = Arc::strong_count(&self.here) > ON_ACTORS_THREAD;
        let least_busy = || self.others.iter().min_by_key(|(_, load)| Arc::strong_count(load));
        let Some((jobs, load)) = is_crowded.then(least_busy).flatten() else {
            let load = self.here.clone();
            return drop(actix_rt::spawn(async move { drop((serve(stream).await, load)) }));
        };
        // It must be registered with the runtime that serves it.
        let (stream, load) = (stream.into_std(), load.clone());
        let job = move || match stream.and_then(TcpStream::from_std) {
            Ok(stream) => drop(actix_rt::spawn(async move { drop((serve(stream).await, load)) })),
            Err(error) => tracing::warn!("cannot serve a connection: {error}"),
        };
        let _ = jobs.send(Box::new(job));
    }
}

fn start() -> io::Result<mpsc::UnboundedSender<Job>> {
    start_thread("mcp-http", || {
        let (sender, mut jobs) = mpsc::unbounded_channel::<Job>();
        let work = async move {
            while let Some(job) = jobs.recv().await {
                job();
            }
        };
        (sender, work)
    })
}
