//! What a `Connection` receives.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use actix::Message;
use bytestring::ByteString;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Span;

use crate::api::caller::Caller;
use crate::api::error::Error;
use crate::api::event::ScopeSink;
use crate::api::question::{Answer, Question};
use crate::api::status::ServerStatus;
use crate::catalog::listing::Listing;
use crate::config::Endpoint;
use crate::lifecycle::blame::Suspect;
use crate::policy::Permit;
use crate::protocol::json::{Json, Object};
use crate::transport::TransportEvent;

handle! {
    /// A connection as callers see it.
    CallHandle { call: Call, cancel: Cancel, resume: Resume, revive: Revive }
}

handle! {
    /// A connection as its supervisor sees it.
    ControlHandle {
        use_cached_listing: UseCachedListing,
        needs_start: NeedsStart,
        discover: Discover,
        reconnect: Reconnect,
        update_settings: UpdateSettings,
        retire: Retire,
        report: Report,
    }
}

handle! {
    /// A connection as its keepalive sees it.
    HealthHandle { inspect: Inspect, probe: Probe, health_report: HealthReport, recycle: Recycle }
}

/// Counts a connection's transports, so that word of a dead one cannot disturb its successor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation(pub u64);

/// Rises in order of arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

impl CallId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A request of any kind. It is answered exactly once, by its deadline.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Call {
    pub id: CallId,
    pub method: ByteString,
    pub params: Object,
    /// The raw name of the tool, for a `tools/call`.
    pub tool: Option<Arc<str>>,
    pub caller: Caller,
    pub permit: Permit,
    pub span: Span,
    pub since: Instant,
    pub reply: oneshot::Sender<Step>,
}

impl Call {
    pub(crate) fn suspect(&self) -> Suspect {
        let tool = self.tool.clone().unwrap_or_else(|| (*self.method).into());
        Suspect { conversation: self.caller.conversation, tool }
    }

    /// `why` says what became of the question.
    pub(crate) fn unapproved(&self, server: &str, why: &str) -> Error {
        match &self.permit.approval {
            Some(approval) => Error::unapproved(server, &approval.verdict.reason, why),
            None => Error::not_approved(server, why),
        }
    }

    pub fn answer(self, outcome: Result<Json, Error>) {
        match &outcome {
            Ok(result) => tracing::debug!(parent: &self.span, "has a result of {} bytes", result.len()),
            Err(error) => tracing::debug!(parent: &self.span, "has failed: {}", error.kind().code()),
        }
        let _ = self.reply.send(Step::Done(outcome));
    }
}

/// The next thing that a call's caller gets.
#[derive(Debug)]
pub enum Step {
    Done(Result<Json, Error>),
    /// The call goes on after a [`Resume`].
    Asks {
        questions: Vec<Question>,
        state: Option<Json>,
        next: oneshot::Receiver<Step>,
    },
}

/// The caller has left.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Cancel(pub CallId);

/// Answers a call's questions.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Resume {
    pub id: CallId,
    pub answers: Vec<Answer>,
}

/// A caller wants a tool of a server that has never listed any. If it is parked, it may be tried again.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Revive;

/// Word from the transport.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct FromTransport {
    pub generation: Generation,
    pub event: TransportEvent,
}

/// The connection's own timer: an open breaker may become half open.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct CooldownEnded;

/// The cached listing, to offer until the server gives a live one.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct UseCachedListing(pub Listing);

/// Whether [`Discover`] would start anything.
#[derive(Debug, Message)]
#[rtype(result = "bool")]
pub struct NeedsStart;

/// Starts a server that has not been started, or probes a parked one. Answered once it is ready or parked.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Discover;

/// Drops the transport and the calls on it, and connects anew.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Reconnect;

/// New settings for the same identity, and the scopes that now use the connection.
#[derive(Message)]
#[rtype(result = "()")]
pub struct UpdateSettings {
    pub endpoint: Endpoint,
    pub sinks: Vec<ScopeSink>,
}

/// Finishes the calls in flight, within `grace` if there is one, and stops for good.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Retire {
    pub grace: Option<Duration>,
    /// Takes over the calls that were not sent.
    pub successor: Option<CallHandle>,
}

#[derive(Debug, Message)]
#[rtype(result = "ServerStatus")]
pub struct Report;

/// `None` if that transport is gone.
#[derive(Debug, Message)]
#[rtype(result = "Option<Activity>")]
pub struct Inspect(pub Generation);

#[derive(Clone, Copy, Debug)]
pub struct Activity {
    pub last_received: Instant,
    /// The server has read a request that it has not answered yet.
    pub is_busy: bool,
    /// When the last call ended. `None` while there is one.
    pub idle_since: Option<Instant>,
}

/// Completes when the server has answered the probe, in whatever way.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Probe {
    pub generation: Generation,
    pub kind: ProbeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    /// `ping`, or `server/discover` in the stateless era.
    Ping,
    /// The first page of a listing, for a server that ignores pings.
    Listing,
}

#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct HealthReport {
    pub generation: Generation,
    pub health: Health,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Alive,
    /// It answered no probe that was sent from this moment on.
    SilentSince(Instant),
}

#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Recycle {
    pub generation: Generation,
    /// The config key whose limit has passed.
    pub limit: &'static str,
}
