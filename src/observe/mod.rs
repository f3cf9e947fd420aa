//! Who is told of tool calls, and of the states of servers and breakers.

#[cfg(feature = "cli")]
pub(crate) mod call_log;
#[cfg(feature = "cli")]
pub(crate) mod metrics;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytestring::ByteString;

use crate::api::status::ServerState;
use crate::lifecycle::breaker::BreakerState;

/// It runs on the caller's or the actors' thread, and must not block.
pub trait Observer: Send + Sync {
    fn call_started(&self, _: &CallRecord) {}

    /// Once for each start. The outcome is `ok`, `tool_error`, `input_required` or a failure's code.
    fn call_ended(&self, _: &CallRecord, _outcome: &'static str, _took: Duration) {}

    fn server_changed(&self, _server: &str, _: ServerState) {}

    fn breaker_changed(&self, _server: &str, _: BreakerState) {}
}

/// What observers learn of a tool call. It never has the arguments.
pub struct CallRecord {
    /// Empty while the name leads to none.
    pub server: Arc<str>,
    /// As the caller named it, so it may be any text.
    pub tool: ByteString,
    /// The caller's W3C `traceparent`.
    pub trace_parent: Option<ByteString>,
}

#[derive(Clone, Default)]
pub struct Observers(Arc<Vec<Arc<dyn Observer>>>);

impl Observers {
    pub fn add(&mut self, observer: Arc<dyn Observer>) {
        Arc::make_mut(&mut self.0).push(observer);
    }

    /// An observer's panic costs neither the call nor the other observers anything.
    pub fn notify(&self, notify: impl Fn(&dyn Observer)) {
        for observer in self.0.iter() {
            if catch_unwind(AssertUnwindSafe(|| notify(&**observer))).is_err() {
                tracing::error!("an observer panicked");
            }
        }
    }

    /// `None` if nobody observes, and then no record is made.
    pub fn start_call(&self, record: impl FnOnce() -> CallRecord) -> Option<Box<ObservedCall>> {
        let record = (!self.0.is_empty()).then(record)?;
        self.notify(|observer| observer.call_started(&record));
        Some(Box::new(ObservedCall {
            observers: self.clone(),
            record,
            began: Instant::now(),
            outcome: "cancelled",
        }))
    }
}

/// Reports the call's end when it is dropped.
pub struct ObservedCall {
    observers: Observers,
    pub record: CallRecord,
    began: Instant,
    pub outcome: &'static str,
}

impl Drop for ObservedCall {
    fn drop(&mut self) {
        let took = self.began.elapsed();
        self.observers.notify(|observer| observer.call_ended(&self.record, self.outcome, took));
    }
}
