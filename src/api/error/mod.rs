//! Why a request has no result.

mod envelope;
mod serialize;

use std::fmt;
use std::time::Duration;

use super::failure::Failure;
use crate::lifecycle::deadline::Limit;
use crate::lifecycle::state::Fault;
use crate::protocol::decode::DecodeError;
use crate::protocol::frame::RpcError;

const CHECK_FIRST: &str = "the call may have taken effect and was not repeated; check before calling again";

/// The kinds of [`Error`]. Each has a code that never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No tool has that name.
    UnknownTool,
    /// No server has that name.
    UnknownServer,
    /// The request could not be made as given.
    InvalidRequest,
    /// The server is down, and the request was not run, or not past its questions.
    Unavailable,
    /// The server wants a login, and the request was not run, or not past its questions.
    LoginNeeded,
    /// The deadline passed.
    Timeout,
    /// The server was lost after it had the request, which may or may not have taken effect.
    OutcomeUnknown,
    /// The server failed several calls like it in a row, so this one was not sent.
    CircuitOpen,
    /// Too many calls are already waiting for the server.
    Overloaded,
    /// The server's reply could not be read.
    BadReply,
    /// The request or its reply is larger than `max_message_size`.
    TooLarge,
    /// The call needed approval and did not get it.
    NotApproved,
    /// The server asked a question that nobody answered.
    Unanswered,
    /// The caller cancelled.
    Cancelled,
    /// The server answered with an error of its own: see [`Error::rpc`].
    ServerError,
    /// A file or a thread of our own could not be used.
    Io,
    /// A rule of the config, or the host's [`CallHook`](crate::CallHook), refused the call. It was not sent.
    Refused,
}

impl ErrorKind {
    /// The kind's name in JSON output.
    pub fn code(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::UnknownServer => "unknown_server",
            Self::InvalidRequest => "invalid_request",
            Self::Unavailable => "unavailable",
            Self::LoginNeeded => "login_needed",
            Self::Timeout => "timeout",
            Self::OutcomeUnknown => "outcome_unknown",
            Self::CircuitOpen => "circuit_open",
            Self::Overloaded => "overloaded",
            Self::BadReply => "bad_reply",
            Self::TooLarge => "too_large",
            Self::NotApproved => "not_approved",
            Self::Unanswered => "unanswered",
            Self::Cancelled => "cancelled",
            Self::ServerError => "server_error",
            Self::Io => "io",
            Self::Refused => "refused",
        }
    }
}

/// Why a request has no result. Secrets are masked in its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    server: Option<String>,
    message: String,
    hint: Option<String>,
    rpc: Option<RpcError>,
    may_have_run: bool,
}

impl Error {
    /// A refusal by a [`CallHook`](crate::CallHook). The model reads `why`.
    pub fn refused(why: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, format!("the MCP call was refused, and not run: {why}"))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The server concerned, by its name in the config.
    pub fn server(&self) -> Option<&str> {
        self.0.server.as_deref()
    }

    /// What to try next.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Whether the request may have taken effect. If not, it is safe to try again.
    pub fn may_have_run(&self) -> bool {
        self.0.may_have_run
    }

    /// The server's own error, for [`ErrorKind::ServerError`].
    pub fn rpc(&self) -> Option<&RpcError> {
        self.0.rpc.as_ref()
    }

    /// The message, and then the hint.
    pub(crate) fn explained(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self}\nHint: {hint}"))
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        use ErrorKind::{BadReply, Cancelled, OutcomeUnknown, ServerError, Timeout, TooLarge, Unanswered};
        let may_have_run = matches!(
            kind,
            Timeout | OutcomeUnknown | BadReply | TooLarge | Unanswered | Cancelled | ServerError
        );
        Self(Box::new(Details {
            kind,
            server: None,
            message: message.into(),
            hint: None,
            rpc: None,
            may_have_run,
        }))
    }

    /// `predicate` completes a sentence that starts with the server's name.
    #[doc(hidden)]
    pub fn about(kind: ErrorKind, server: &str, predicate: impl fmt::Display) -> Self {
        let mut error = Self::new(kind, format!("MCP server '{server}' {predicate}"));
        error.0.server = Some(server.to_owned());
        error
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub(crate) fn after_sending(mut self, was_sent: bool) -> Self {
        self.0.may_have_run = was_sent;
        self
    }

    pub(crate) fn io(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, cause.to_string())
    }

    pub(crate) fn shut_down() -> Self {
        Self::new(ErrorKind::Unavailable, "the MCP hub has been shut down")
    }

    pub(crate) fn unknown(kind: ErrorKind, name: &str, suggestion: Option<&str>) -> Self {
        let noun = if kind == ErrorKind::UnknownTool { "tool" } else { "server" };
        let mut error = Self::new(kind, format!("no MCP {noun} is named '{name:.200}'"));
        error.0.hint = suggestion.map(|suggestion| format!("did you mean '{suggestion}'?"));
        error
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the MCP call was cancelled")
    }

    pub(crate) fn stopped(server: &str) -> Self {
        Self::about(ErrorKind::Unavailable, server, "has been shut down")
    }

    pub(crate) fn unavailable(server: &str, cause: &Failure) -> Self {
        let kind = if cause.fault == Fault::Auth { ErrorKind::LoginNeeded } else { ErrorKind::Unavailable };
        let fallback = || format!("see `hermes-mcp logs {server}`, and fix its entry or the server");
        Self::about(kind, server, format_args!("is unavailable: {cause}"))
            .with_hint(cause.hint.clone().unwrap_or_else(fallback))
    }

    pub(crate) fn outcome_unknown(server: &str, cause: &Failure) -> Self {
        let predicate = format_args!("was lost during the call, so the outcome is unknown: {cause}");
        Self::about(ErrorKind::OutcomeUnknown, server, predicate).with_hint(CHECK_FIRST)
    }

    pub(crate) fn task_lost(server: &str, cause: impl fmt::Display) -> Self {
        let predicate = format_args!("was lost with the call's task, so the outcome is unknown: {cause}");
        Self::about(ErrorKind::OutcomeUnknown, server, predicate).with_hint(CHECK_FIRST)
    }

    /// `context` is whatever may explain the silence.
    pub(crate) fn timeout(
        server: &str,
        elapsed: Duration,
        limit: Limit,
        sent: bool,
        context: Option<&str>,
    ) -> Self {
        let (kind, key, limit) = match limit {
            Limit::Silence(limit) => (ErrorKind::Timeout, "timeout", limit),
            Limit::Ceiling(limit) => (ErrorKind::Timeout, "max_call_time", limit),
            Limit::Question(limit) => (ErrorKind::Unanswered, "elicitation.timeout", limit),
        };
        let what = if kind == ErrorKind::Unanswered { "got no answer to its question" } else { "timed out" };
        let (elapsed, limit) = (elapsed.as_secs_f64(), limit.as_secs_f64());
        let context = context.map(|context| format!("; {context}")).unwrap_or_default();
        let predicate = format_args!("{what} after {elapsed:.1} s ({key} is {limit:.1} s){context}");
        let hint = if sent { CHECK_FIRST } else { "the call was never sent, so it is safe to try again" };
        Self::about(kind, server, predicate).after_sending(sent).with_hint(hint)
    }

    pub(crate) fn circuit_open(server: &str, failures: u32, retry_in: Duration) -> Self {
        Self::about(
            ErrorKind::CircuitOpen,
            server,
            format_args!("failed {failures} calls in a row, so calls are paused"),
        )
        .with_hint(retry_hint(retry_in))
    }

    pub(crate) fn crashes(server: &str, tool: &str, count: u32, retry_in: Duration) -> Self {
        let predicate =
            format_args!("was lost {count} times in a row during `{tool:.200}`, so those calls are paused");
        Self::about(ErrorKind::CircuitOpen, server, predicate).with_hint(retry_hint(retry_in))
    }

    pub(crate) fn overloaded(server: &str, waiting: usize) -> Self {
        Self::about(ErrorKind::Overloaded, server, format_args!("already has {waiting} calls waiting"))
            .with_hint("the call was not sent; try again when some have finished")
    }

    pub(crate) fn request_too_large(server: &str, limit: usize) -> Self {
        let decode_error = DecodeError::TooLarge { limit };
        Self::about(
            ErrorKind::TooLarge,
            server,
            format_args!("was not sent the request, which is {decode_error}"),
        )
        .after_sending(false)
    }

    pub(crate) fn unreadable(server: &str, decode_error: DecodeError) -> Self {
        let kind = if matches!(decode_error, DecodeError::TooLarge { .. }) {
            ErrorKind::TooLarge
        } else {
            ErrorKind::BadReply
        };
        Self::about(kind, server, format_args!("sent a reply that is {decode_error}")).with_hint(CHECK_FIRST)
    }

    pub(crate) fn not_a_read(server: &str) -> Self {
        Self::about(
            ErrorKind::NotApproved,
            server,
            "is not trusted to only read with this tool, so the call was not run",
        )
        .with_hint("use `call_tool` for it")
    }

    pub(crate) fn not_approved(server: &str, why: &str) -> Self {
        Self::about(
            ErrorKind::NotApproved,
            server,
            format_args!("is untrusted, and the call was not run: {why}"),
        )
        .with_hint("do not retry without the user's say")
    }

    /// `reason` names the rule.
    #[doc(hidden)]
    pub fn denied(server: &str, tool: &str, reason: &str) -> Self {
        let mut error = Self::new(
            ErrorKind::Refused,
            format!("'{server}.{tool:.200}' is denied, and was not run: {reason}"),
        );
        error.0.server = Some(server.into());
        error.with_hint("the user has set this; tell them if you need it, and do not look for a way round it")
    }

    /// `reason` names the rule that asked, and `why` says what became of the question.
    pub(crate) fn unapproved(server: &str, reason: &str, why: &str) -> Self {
        Self::about(
            ErrorKind::NotApproved,
            server,
            format_args!("was not sent the call: {reason}, and {why}"),
        )
        .with_hint("do not retry without the user's say")
    }

    #[doc(hidden)]
    pub fn held(server: &str) -> Self {
        Self::about(
            ErrorKind::NotApproved,
            server,
            "has added or changed this tool since it was approved, so it was not run",
        )
        .with_hint(format!("ask the user to run `hermes-mcp approve {server}`"))
    }

    pub(crate) fn from_server(server: &str, rpc: RpcError) -> Self {
        let mut error =
            Self::about(ErrorKind::ServerError, server, format_args!("answered with an error: {rpc}"));
        error.0.rpc = Some(rpc);
        error
    }
}

fn retry_hint(retry_in: Duration) -> String {
    format!("do not retry now; the next attempt is allowed in {} s", retry_in.as_secs_f64().ceil().max(1.0))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
