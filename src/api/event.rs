//! What a host can follow as it happens.

use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, ready};

use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize, Serializer};
use tokio::sync::broadcast;
use tokio_util::sync::ReusableBoxFuture;

use super::roots::Roots;
use super::status::ServerState;
use crate::lifecycle::breaker::BreakerState;
use crate::protocol::json::{Json, Object};
use crate::render::redact::Redactor;

/// How many events a slow listener may fall behind.
const BACKLOG: usize = 256;

const MAX_LOG_CHARACTERS: usize = 2000;

/// Something that happened to a scope's servers.
///
/// It serializes as one object: its fields, and its variant's name in snake case as `type`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A server entered another state.
    #[non_exhaustive]
    State {
        /// The server's name.
        server: Arc<str>,
        /// Its new state.
        state: ServerState,
        /// Why, if a failure caused the change.
        error: Option<String>,
    },
    /// A server's circuit breaker entered another state.
    #[non_exhaustive]
    Breaker {
        /// The server's name.
        server: Arc<str>,
        /// The breaker's new state.
        state: BreakerState,
    },
    /// The tools on offer changed. The lists hold public names.
    #[non_exhaustive]
    Tools {
        /// Tools that are new.
        added: Vec<Arc<str>>,
        /// Tools that are gone.
        removed: Vec<Arc<str>>,
        /// Tools whose definition differs.
        changed: Vec<Arc<str>>,
    },
    /// A server's list of prompts changed.
    #[non_exhaustive]
    Prompts {
        /// The server's name.
        server: Arc<str>,
    },
    /// A server's list of resources or of resource templates changed.
    #[non_exhaustive]
    Resources {
        /// The server's name.
        server: Arc<str>,
    },
    /// A resource that somebody has subscribed to changed.
    #[non_exhaustive]
    ResourceUpdated {
        /// The server's name.
        server: Arc<str>,
        /// The resource, or a part of it.
        uri: Arc<str>,
    },
    /// A call made progress.
    Progress(Progress),
    /// A server logged something.
    Log(LogMessage),
    /// A notification that is only the gateway's to pass on. No host is shown it.
    #[doc(hidden)]
    #[non_exhaustive]
    Notification { server: Arc<str>, method: Arc<str>, params: Json },
    /// The listener fell behind, and this many events were dropped.
    #[serde(serialize_with = "as_count")]
    Missed(u64),
}

fn as_count<S: Serializer>(count: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("count", count)])
}

/// A [`Stream`] of [`Event`]s.
#[derive(Debug)]
pub struct Events(Listener);

#[derive(Debug)]
struct Listener {
    next: ReusableBoxFuture<'static, (Option<Event>, broadcast::Receiver<Event>)>,
    is_shown: fn(&Event) -> bool,
}

impl Events {
    /// Waits for the next event. `None` once the scope has shut down.
    pub async fn next(&mut self) -> Option<Event> {
        StreamExt::next(self).await
    }

    pub(crate) fn without_resource_updates(self) -> Self {
        let is_shown = |event: &Event| is_for_hosts(event) && !matches!(event, Event::ResourceUpdated { .. });
        Self(Listener { is_shown, ..self.0 })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn with_notifications(self) -> Self {
        Self(Listener { is_shown: |_| true, ..self.0 })
    }
}

fn is_for_hosts(event: &Event) -> bool {
    !matches!(event, Event::Notification { .. })
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        loop {
            let (event, receiver) = ready!(self.0.next.poll(context));
            self.0.next.set(receive(receiver));
            if event.as_ref().is_none_or(self.0.is_shown) {
                return Poll::Ready(event);
            }
        }
    }
}

/// A receiver cannot be polled, so it travels with the future that waits on it.
async fn receive(mut receiver: broadcast::Receiver<Event>) -> (Option<Event>, broadcast::Receiver<Event>) {
    let event = match receiver.recv().await {
        Ok(event) => Some(event),
        Err(broadcast::error::RecvError::Lagged(count)) => Some(Event::Missed(count)),
        Err(broadcast::error::RecvError::Closed) => None,
    };
    (event, receiver)
}

/// One scope, as the actors see it: where its events go, and its roots.
#[derive(Clone, Debug, Default)]
pub struct ScopeSink {
    events: Arc<Channel>,
    pub roots: Roots,
    hides_calls: bool,
}

/// Made for the first listener, since its backlog takes room at once.
type Channel = OnceLock<broadcast::Sender<Event>>;

impl ScopeSink {
    pub fn source(&self) -> EventSource {
        EventSource(Arc::downgrade(&self.events))
    }

    /// Builds the event only if somebody listens.
    pub fn emit(&self, event: impl FnOnce() -> Event) {
        let Some(events) = self.events.get().filter(|events| events.receiver_count() > 0) else { return };
        let event = event();
        if !self.hides_calls || !matches!(event, Event::Progress(_) | Event::Log(_)) {
            let _ = events.send(event);
        }
    }

    /// Leaves out progress and logs.
    pub(crate) fn hiding_calls(self, hides_calls: bool) -> Self {
        Self { hides_calls, ..self }
    }
}

/// Lets listeners join without keeping the stream open once the actors have let go of it.
#[derive(Clone, Debug)]
pub struct EventSource(Weak<Channel>);

impl EventSource {
    pub fn subscribe(&self) -> Events {
        let receiver =
            self.0.upgrade().unwrap_or_default().get_or_init(|| broadcast::Sender::new(BACKLOG)).subscribe();
        Events(Listener { next: ReusableBoxFuture::new(receive(receiver)), is_shown: is_for_hosts })
    }
}

/// A server's report on a request that it is still working on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// The server's name.
    pub server: Arc<str>,
    /// How much is done, in the server's own unit.
    pub done: f64,
    /// How much there is, if known.
    pub total: Option<f64>,
    /// What it is doing.
    pub message: Option<String>,
    /// The notification's members, all valid, for passing on.
    #[serde(skip)]
    pub(crate) params: Object,
}

impl Progress {
    pub(crate) fn read(server: &Arc<str>, mut params: Object) -> Option<Self> {
        params.retain(|key, value| match key {
            "total" => value.is_number(),
            "message" => value.is_string(),
            _ => !value.is_null(),
        });
        let number = |key| params.get(key).and_then(|value| value.deserialize().ok());
        let (done, total) = (number("progress")?, number("total"));
        Some(Self {
            server: server.clone(),
            done,
            total,
            message: params.text("message").map(Into::into),
            params,
        })
    }
}

/// The severities of a server's log messages, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "they are the levels of syslog")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// A log notification from a server, with secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LogMessage {
    /// The server's name.
    pub server: Arc<str>,
    /// The part of the server that logged it.
    pub logger: Option<String>,
    /// How severe it is.
    pub level: LogLevel,
    /// The message, or its JSON if it was not a string. A long one is cut.
    pub text: String,
    /// The message as sent, unless it had to be masked or cut.
    #[serde(skip)]
    pub(crate) data: Json,
}

impl LogMessage {
    pub(crate) fn read(server: &Arc<str>, params: &Object, redactor: &Redactor) -> Self {
        let data = params.get("data").or(params.get("message")).cloned().unwrap_or(Json::literal(r#""""#));
        let given = data.to_plain_text();
        let text = redactor.redact_start(&given, MAX_LOG_CHARACTERS);
        Self {
            server: server.clone(),
            logger: params.text("logger").map(|logger| redactor.redact_start(&logger, 100)),
            level: params.get("level").and_then(|level| level.deserialize().ok()).unwrap_or(LogLevel::Info),
            data: if text == *given { data } else { Json::string(&text) },
            text,
        }
    }

    /// `server`, or `server/logger`.
    pub(crate) fn source(&self) -> String {
        match &self.logger {
            Some(logger) => format!("{}/{logger}", self.server),
            None => self.server.to_string(),
        }
    }
}
