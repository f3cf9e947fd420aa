//! Who makes a request, and how they want to follow it.

mod options;
pub(crate) mod span;
pub(crate) mod task_watch;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::options::CallOptions;
use self::span::Span;
use self::task_watch::TaskWatch;
use super::error::Error;
use super::event::{LogLevel, LogMessage, Progress};
use super::hooks::Hooks;
use super::roots::Roots;
use super::usage::Usage;
use crate::protocol::frame::Frame;
use crate::protocol::json::Json;
use crate::util::budget::Reservation;
use crate::util::sync::lock;

type Listener<T> = Arc<dyn Fn(&T) + Send + Sync>;

/// The party behind a request. Its listeners run on the hub's thread, so they must be quick.
#[derive(Clone, Default)]
#[must_use]
pub struct Caller {
    pub(crate) conversation: u64,
    /// What hooks are told, where a user's hub has made `conversation` unique.
    pub(crate) given_conversation: u64,
    pub(crate) client: Option<Arc<str>>,
    pub(crate) capabilities: Option<Json>,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) cancellation: Option<Cancellation>,
    /// The hub's own, for a caller that does not answer questions itself.
    pub(crate) hooks: Option<Arc<Hooks>>,
    /// It may accept or decline a question with no person's say, so a rule's yes or no must be a choice in a form.
    pub(crate) answers_by_itself: bool,
    /// A tool call is refused unless it is a trusted read.
    pub(crate) may_only_read: bool,
    /// Its scope's, if a server that other scopes use too is to have these during the request.
    pub(crate) roots: Option<Roots>,
    /// Where to record which instance of the server the request reached.
    pub(crate) usage: Option<Arc<Usage>>,
    /// For a caller that holds the request and its reply on behalf of others. A host's own are not counted.
    pub(crate) reservations: Option<Arc<Reservations>>,
    pub(crate) options: Option<Arc<CallOptions>>,
    /// That of the request, if it is traced: the hub's own, and from the exchange on that of the server's.
    pub(crate) span: Option<Arc<dyn Span>>,
    /// For a caller that hands a task on to its own client, should the call become one.
    pub(crate) task: Option<Arc<TaskWatch>>,
    /// It sends an extension's notification, which has succeeded once it is written.
    pub(crate) is_notifying: bool,
    /// Receives the notifications of extensions that come during the request.
    pub(crate) on_notification: Option<Listener<Frame>>,
    on_progress: Option<Listener<Progress>>,
    on_log: Option<Listener<LogMessage>>,
}

impl Caller {
    /// A caller with no listeners, in conversation 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells callers apart. A server's question is refused if it could belong to either of two conversations.
    pub fn conversation(self, conversation: u64) -> Self {
        Self { conversation, given_conversation: conversation, ..self }
    }

    /// The name under which the history shows this caller's calls.
    pub fn client(self, name: &str) -> Self {
        Self { client: Some(client_name(name)), ..self }
    }

    /// The questions that this caller answers, as an MCP `ClientCapabilities` object.
    pub fn capabilities(self, capabilities: impl Into<Json>) -> Self {
        Self { capabilities: Some(capabilities.into()), ..self }
    }

    /// Receives the request's progress.
    pub fn on_progress(self, listener: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(listener)), ..self }
    }

    /// Receives what the server logs, at `level` or above, while it works on the request.
    pub fn on_log(self, level: LogLevel, listener: impl Fn(&LogMessage) + Send + Sync + 'static) -> Self {
        Self { log_level: Some(level), on_log: Some(Arc::new(listener)), ..self }
    }

    /// Lets another task or thread cancel the request. Dropping its future does the same.
    pub fn cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation: Some(cancellation), ..self }
    }

    /// The longest wait for an answer or for progress, in place of the entry's `timeout`. Zero turns it off.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with_options(|options| options.timeout = Some(timeout))
    }

    /// Adds a member to the request's `_meta`.
    pub fn meta(self, key: &str, value: impl Into<Json>) -> Self {
        self.with_options(|options| options.meta.insert(key.into(), value.into()))
    }

    /// Adds an HTTP header, which wins over the entry's and over its login. It goes only
    /// to the origin of `url`. A server that is not remote does not get it.
    ///
    /// It goes with this request alone, and the session is the same for all callers. For a person's own session, use
    /// [`Hub::user`](crate::Hub::user).
    pub fn header(self, name: &str, value: &str) -> Self {
        self.with_options(|options| options.add_header(name, value))
    }

    /// What [`conversation`](Self::conversation) was given.
    pub fn conversation_id(&self) -> u64 {
        self.given_conversation
    }

    fn with_options(mut self, change: impl FnOnce(&mut CallOptions)) -> Self {
        change(Arc::make_mut(self.options.get_or_insert_default()));
        self
    }

    pub(crate) async fn unless_cancelled<T>(&self, wait: impl Future<Output = T>) -> Result<T, Error> {
        match &self.cancellation {
            Some(Cancellation(token)) => token.run_until_cancelled(wait).await.ok_or_else(Error::cancelled),
            None => Ok(wait.await),
        }
    }

    pub(crate) fn can(&self, capability: &str) -> bool {
        self.capabilities.as_ref().and_then(Json::to_object).is_some_and(|all| all.get(capability).is_some())
    }

    /// Takes over the reservation for a reply or a question, in place of any earlier one's.
    pub(crate) fn hold(&self, reply: Reservation) {
        if let Some(held) = &self.reservations {
            *lock(&held.reply) = reply;
        }
    }

    pub(crate) fn handle_progress(&self, progress: &Progress) {
        emit(self.on_progress.as_ref(), progress);
    }

    pub(crate) fn handle_notification(&self, notification: &Frame) {
        emit(self.on_notification.as_ref(), notification);
    }

    pub(crate) fn handle_log(&self, message: &LogMessage) {
        if self.log_level.is_some_and(|level| message.level >= level) {
            emit(self.on_log.as_ref(), message);
        }
    }
}

/// What one call takes of the memory budget.
pub(crate) struct Reservations {
    _request: Reservation,
    reply: Mutex<Reservation>,
}

impl Reservations {
    #[cfg(feature = "cli")]
    pub(crate) fn new(request: Reservation) -> Arc<Self> {
        Arc::new(Self { _request: request, reply: Mutex::default() })
    }
}

/// A client names itself, with any text.
pub(crate) fn client_name(given: &str) -> Arc<str> {
    given[..given.floor_char_boundary(100)].into()
}

/// Tells one party's requests from all others', on connections that they share.
pub(crate) fn new_conversation() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A listener's panic must not cost other callers their connection.
fn emit<T>(listener: Option<&Listener<T>>, message: &T) {
    if listener.is_some_and(|listener| catch_unwind(AssertUnwindSafe(|| listener(message))).is_err()) {
        tracing::error!("a caller's listener panicked");
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("conversation", &self.conversation).finish_non_exhaustive()
    }
}

/// Cancels the requests whose [`Caller`] holds a clone of it.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(pub(crate) CancellationToken);

impl Cancellation {
    /// A handle that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels those requests, and any that are made with it later.
    pub fn cancel(&self) {
        self.0.cancel();
    }
}
