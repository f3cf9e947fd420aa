//! Who is told of tool calls, and of the states of servers and breakers.

#[cfg(feature = "cli")]
pub(crate) mod call_log;
#[cfg(feature = "history")]
pub(crate) mod history;
#[cfg(feature = "cli")]
pub(crate) mod metrics;
#[cfg(feature = "traces")]
pub(crate) mod traces;

use std::cell::OnceCell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytestring::ByteString;

use crate::api::caller::span::OpenSpan;
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::api::status::ServerState;
use crate::catalog::listing::Listing;
use crate::config::{Config, Endpoint, HistorySettings};
use crate::lifecycle::breaker::BreakerState;
use crate::protocol::era::Revision;
use crate::protocol::frame::Id;
use crate::protocol::json::{Json, Object};
use crate::render::redact::Redactor;

/// It runs on the caller's or the actors' thread, and must not block.
pub trait Observer: Send + Sync {
    /// A hub, or a further scope of it, has been made.
    fn hub_opened(&self, _: &Config) {}

    /// A request has come to a hub whose config [has traces](Config::has_traces). `agent` is whom that hub is for.
    fn start_span(&self, _: &Config, _agent: Option<&str>, _: &Arrival<'_>) -> Option<OpenSpan> {
        None
    }

    fn call_started(&self, _: &CallRecord) {}

    /// Once for each start. The outcome is `ok`, `tool_error`, `input_required` or a failure's code.
    fn call_ended(&self, _: &CallRecord, _outcome: &'static str, _took: Duration) {}

    fn server_changed(&self, _: &StateChange<'_>) {}

    /// The server's tools are known, from itself or from the cache. No filter has been applied.
    fn tools_listed(&self, _: &Endpoint, _: &Arc<Listing>) {}

    fn breaker_changed(&self, _server: &str, _: BreakerState) {}

    /// A hub has shut down, and the process may be about to end. This alone may block, for a second or two.
    fn flush(&self) {}
}

/// What observers learn of a tool call.
#[derive(Default)]
pub struct CallRecord {
    /// Empty while the name leads to none.
    pub server: Arc<str>,
    /// As the caller named it, so it may be any text.
    pub tool: ByteString,
    /// The server's own name for it, if the name leads to one.
    pub raw_name: Option<Arc<str>>,
    /// The agent or the user that the hub is for.
    pub agent: Option<Arc<str>>,
    /// What the caller says that it is.
    pub client: Option<Arc<str>>,
    /// The caller's W3C `traceparent`.
    pub trace_parent: Option<ByteString>,
    /// Those of the caller's config.
    pub history: Option<Arc<HistorySettings>>,
    pub arguments_size: usize,
    /// From the call's end.
    pub result_size: usize,
    /// From the call's end.
    pub error: Option<Error>,
    /// Only with `history: full`.
    pub contents: Option<Box<Contents>>,
}

/// A call's arguments and result, as they are, and what knows the secrets that may be in them.
pub struct Contents {
    pub arguments: Json,
    pub result: Option<Json>,
    pub redactors: Vec<Redactor>,
}

/// A request of any method, as it has come.
pub struct Arrival<'a> {
    pub method: &'a str,
    /// Of the tool or the prompt.
    pub name: Option<ByteString>,
    pub meta: Object,
    /// What the caller says that it is.
    pub client: Option<Arc<str>>,
    /// `None` for a request from the host.
    pub wire: Option<Wire<'a>>,
}

/// How a client has sent a request.
#[derive(Clone, Copy)]
pub struct Wire<'a> {
    pub id: &'a Id,
    pub revision: Revision,
    pub is_stdio: bool,
}

pub struct StateChange<'a> {
    pub endpoint: &'a Endpoint,
    pub state: ServerState,
    /// What caused it, if a failure did.
    pub failure: Option<&'a Failure>,
    /// The server is being started, and not for the first time.
    pub is_restart: bool,
}

#[derive(Clone, Default)]
pub struct Observers(Arc<Vec<Arc<dyn Observer>>>);

impl Observers {
    pub fn add(&mut self, observer: Arc<dyn Observer>) {
        Arc::make_mut(&mut self.0).push(observer);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An observer's panic costs neither the call nor the other observers anything.
    pub fn notify(&self, notify: impl Fn(&dyn Observer)) {
        for observer in self.0.iter() {
            if catch_unwind(AssertUnwindSafe(|| notify(&**observer))).is_err() {
                tracing::error!("an observer panicked");
            }
        }
    }

    /// The span of the first observer that makes one.
    pub fn start_span(
        &self,
        config: &Config,
        agent: Option<&str>,
        arrival: &Arrival<'_>,
    ) -> Option<OpenSpan> {
        let first = OnceCell::new();
        self.notify(|observer| drop(observer.start_span(config, agent, arrival).map(|span| first.set(span))));
        first.into_inner()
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
    outcome: &'static str,
}

/// How a call has ended, for now or for good.
pub enum Ending<'a> {
    Result {
        result: &'a Json,
        is_error: bool,
    },
    /// The caller will make it anew, with the answers.
    InputRequired,
    /// How each stands until it has another end.
    Cancelled,
    Failed(&'a Error),
}

impl ObservedCall {
    pub fn end(&mut self, ending: Ending<'_>) {
        self.record.error = None;
        self.outcome = match ending {
            Ending::Result { result, is_error } => {
                self.record.result_size = result.len();
                self.record.contents.iter_mut().for_each(|it| it.result = Some(result.clone()));
                if is_error { "tool_error" } else { "ok" }
            }
            Ending::InputRequired => "input_required",
            Ending::Cancelled => "cancelled",
            Ending::Failed(error) => self.record.error.insert(error.clone()).kind().code(),
        };
    }
}

impl fmt::Debug for ObservedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObservedCall").finish_non_exhaustive()
    }
}

impl Drop for ObservedCall {
    fn drop(&mut self) {
        let took = self.began.elapsed();
        self.observers.notify(|observer| observer.call_ended(&self.record, self.outcome, took));
    }
}
