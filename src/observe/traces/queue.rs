//! Spans that have ended, until they are sent; and the count of those that never are.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use opentelemetry::Context;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::settings::Batching;
use crate::util::sync::lock;

/// How long a shutdown waits for the collector.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

/// The least time between two warnings.
const QUIET: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub(super) struct Queue(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    batching: Batching,
    /// The collector's. The rest of its URL may hold a key.
    origin: String,
    state: Mutex<State>,
    /// For the exporter, which is woken twice for each batch at most.
    changed: Notify,
}

#[derive(Debug, Default)]
struct State {
    spans: VecDeque<SpanData>,
    /// How many have been queued, and how many of those have been sent or given up.
    queued: u64,
    settled: u64,
    flushes: Vec<OpenFlush>,
    is_closed: bool,
    /// How many found the queue full, since the last batch.
    refused: usize,
    lost: usize,
    warned_at: Option<Instant>,
}

/// The wait for the spans that were queued at one moment.
pub(super) struct Flush {
    queue: Queue,
    deadline: Instant,
    done: mpsc::Receiver<()>,
}

/// Is dropped when `queued` spans are settled.
#[derive(Debug)]
struct OpenFlush {
    queued: u64,
    deadline: Instant,
    _done: mpsc::Sender<()>,
}

impl Queue {
    pub(super) fn new(batching: Batching, origin: String) -> Self {
        Self(Arc::new(Shared { batching, origin, state: Mutex::default(), changed: Notify::new() }))
    }

    /// `None` once no more will come. It sets no timer while the queue is empty.
    pub(super) async fn next_batch(&self) -> Option<Vec<SpanData>> {
        let Batching { delay, batch_size, .. } = self.0.batching;
        self.wait_for(|state| !state.spans.is_empty() || state.is_closed).await;
        let _ =
            timeout(delay, self.wait_for(|state| state.spans.len() >= batch_size || state.is_urgent())).await;
        let spans = &mut lock(&self.0.state).spans;
        (!spans.is_empty()).then(|| spans.drain(..batch_size.min(spans.len())).collect())
    }

    /// Completes when somebody waits for the end, so that there is no time for more attempts.
    pub(super) async fn urgent(&self) {
        self.wait_for(State::is_urgent).await;
    }

    /// A batch of `size` spans is done with. `loss` has how many of them the collector lacks, and why.
    pub(super) fn settle(&self, size: usize, loss: Option<(usize, String)>) {
        let refused = take(&mut lock(&self.0.state).refused);
        match loss {
            Some((count, why)) => self.report(count + refused, &why),
            None if refused > 0 => self.report(refused, "they came faster than it took them"),
            None => {}
        }
        let state = &mut *lock(&self.0.state);
        state.settled += size as u64;
        state.flushes.retain(|flush| flush.queued > state.settled);
    }

    /// Has all that is queued sent now. `None` if there is nothing to wait for.
    pub(super) fn flush(&self) -> Option<Flush> {
        let (state, now) = (&mut *lock(&self.0.state), Instant::now());
        // Each client of the daemon has a flush, and a hanging collector is not given a second for each.
        let deadline = state.flushes.first().map_or(now + FLUSH_WAIT, |earlier| earlier.deadline);
        (state.settled < state.queued && now < deadline).then(|| {
            let (_done, done) = mpsc::channel();
            state.flushes.push(OpenFlush { queued: state.queued, deadline, _done });
            self.0.changed.notify_one();
            Flush { queue: self.clone(), deadline, done }
        })
    }

    fn report(&self, count: usize, why: &str) {
        let mut state = lock(&self.0.state);
        state.lost += count;
        let lost = state.lost;
        if state.may_warn() {
            drop(state);
            tracing::warn!("traces are not reaching {}: {why} (spans lost so far: {lost})", self.0.origin);
        }
    }

    async fn wait_for(&self, holds: impl Fn(&State) -> bool) {
        while !holds(&lock(&self.0.state)) {
            self.0.changed.notified().await;
        }
    }
}

impl State {
    fn is_urgent(&self) -> bool {
        self.is_closed || !self.flushes.is_empty()
    }

    fn may_warn(&mut self) -> bool {
        let is_due = self.warned_at.is_none_or(|last| last.elapsed() >= QUIET);
        if is_due {
            self.warned_at = Some(Instant::now());
        }
        is_due
    }
}

impl Flush {
    pub(super) fn wait(self) {
        let Self { queue: Queue(shared), deadline, done } = self;
        let outcome = done.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        if outcome == Err(RecvTimeoutError::Timeout) && lock(&shared.state).may_warn() {
            tracing::warn!("the last traces may not reach {}: it has not answered in time", shared.origin);
        }
    }
}

impl SpanProcessor for Queue {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        let (Batching { queue_size, batch_size, .. }, mut state) = (self.0.batching, lock(&self.0.state));
        if state.spans.len() == queue_size {
            state.refused += 1;
            return;
        }
        state.spans.push_back(span);
        state.queued += 1;
        if [1, batch_size].contains(&state.spans.len()) {
            self.0.changed.notify_one();
        }
    }

    /// Nothing asks the SDK for this, since it has no deadline.
    fn force_flush(&self) -> OTelSdkResult {
        self.flush();
        Ok(())
    }

    /// The tracer and its last span are gone. That may be on the actors' thread, so it does not wait.
    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        lock(&self.0.state).is_closed = true;
        self.0.changed.notify_one();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry::trace::{Tracer, TracerProvider};
    use opentelemetry_sdk::trace::SdkTracerProvider;

    use super::*;

    #[test]
    fn flushes_that_wait_for_the_same_batch_have_one_deadline() {
        let queue =
            Queue::new(Batching { delay: Duration::ZERO, queue_size: 1, batch_size: 1 }, String::new());
        let provider = SdkTracerProvider::builder().with_sampler(opentelemetry_sdk::trace::Sampler::AlwaysOn);
        let tracer = provider.with_span_processor(queue.clone()).build().tracer("test");
        assert!(queue.flush().is_none());
        drop(tracer.start("span"));
        let first = queue.flush().unwrap();
        assert!(queue.flush().is_none_or(|second| second.deadline == first.deadline));
        lock(&queue.0.state).flushes[0].deadline = Instant::now();
        assert!(queue.flush().is_none());
        queue.settle(1, None);
        assert_eq!(first.done.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
