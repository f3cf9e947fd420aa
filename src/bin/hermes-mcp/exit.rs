//! Why a command did not succeed.

use std::io;
use std::process::ExitCode;

use hermes_mcp::internal::config::EntryState;
use hermes_mcp::internal::config::edit::EditError;
use hermes_mcp::{Config, ConfigError, Error, ErrorKind};
use serde_json::json;

use crate::terminal::output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done = 0,
    SaidNo = 1,
    Usage = 2,
    Unavailable = 3,
    LoginNeeded = 4,
    Interrupted = 130,
}

#[derive(Clone, Debug)]
pub struct Exit {
    pub status: Status,
    /// `None` if the command has already said why.
    problem: Option<Problem>,
}

#[derive(Clone, Debug)]
struct Problem {
    code: &'static str,
    message: String,
    hint: Option<String>,
}

impl Exit {
    pub fn quietly(status: Status) -> Self {
        Self { status, problem: None }
    }

    pub fn new(status: Status, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, problem: Some(Problem { code, message: message.into(), hint: None }) }
    }

    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        let status = match kind {
            ErrorKind::UnknownTool | ErrorKind::UnknownServer | ErrorKind::InvalidRequest => Status::Usage,
            ErrorKind::ServerError
            | ErrorKind::NotApproved
            | ErrorKind::Refused
            | ErrorKind::Unanswered
            | ErrorKind::Io => Status::SaidNo,
            ErrorKind::LoginNeeded => Status::LoginNeeded,
            ErrorKind::Cancelled => Status::Interrupted,
            _ => Status::Unavailable,
        };
        Self::new(status, kind.code(), message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Status::Usage, "usage", message)
    }

    /// The user said no.
    pub fn declined() -> Self {
        output::note("Nothing was changed.");
        Self::quietly(Status::SaidNo)
    }

    /// An edit was made as asked, but the loader would not read it so.
    pub fn by_hand(config: &Config, server: &str) -> Self {
        let file = output::file_of(config);
        let message = format!("{file} was left as it is: the entry of '{server}' is laid out unusually");
        Self::new(Status::Usage, "config", message).with_hint(Some("make this change in an editor"))
    }

    pub fn with_hint(mut self, hint: Option<impl Into<String>>) -> Self {
        if let Some(problem) = &mut self.problem {
            problem.hint = hint.map(Into::into);
        }
        self
    }

    /// Succeeds if there are no `errors`, and otherwise ends with the gravest.
    pub fn gravest<'a>(errors: impl IntoIterator<Item = &'a Error>) -> Result<(), Self> {
        errors
            .into_iter()
            .map(|error| Self::from(error.clone()).status)
            .max()
            .map_or(Ok(()), |it| Err(Self::quietly(it)))
    }

    pub fn message(&self) -> &str {
        self.problem.as_ref().map_or("", |problem| &problem.message)
    }

    pub fn code(&self) -> &'static str {
        self.problem.as_ref().map_or("", |problem| problem.code)
    }

    pub fn hint(&self) -> Option<&str> {
        self.problem.as_ref()?.hint.as_deref()
    }

    pub fn report(self, as_json: bool) -> ExitCode {
        if let Some(Problem { code, message, hint }) = &self.problem {
            output::complain(message, hint.as_deref());
            if as_json {
                let _ = output::json(&json!({"error": message, "code": code, "hint": hint}));
            }
        }
        ExitCode::from(self.status as u8)
    }
}

/// A command that is about one server has nothing to do if that one cannot be started.
pub fn require_usable(config: &Config) -> Result<(), Exit> {
    config.entries().iter().try_for_each(|entry| {
        let why = match &entry.state {
            EntryState::Enabled(_) => return Ok(()),
            EntryState::Disabled => "disabled in the config".to_owned(),
            EntryState::Blocked(reason) => format!("blocked: {reason}"),
        };
        let hint = (entry.state == EntryState::Disabled)
            .then(|| format!("`hermes-mcp enable {}` turns it on", output::word(&entry.name)));
        Err(Exit::new(Status::Usage, "config", format!("server '{}' is {why}", entry.name)).with_hint(hint))
    })
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::of_kind(error.kind(), error.to_string()).with_hint(error.hint())
    }
}

impl From<ConfigError> for Exit {
    fn from(error: ConfigError) -> Self {
        Self::new(Status::Usage, "config", error.to_string()).with_hint(error.hint())
    }
}

impl From<EditError> for Exit {
    fn from(error: EditError) -> Self {
        Self::new(Status::Usage, "config", error.to_string()).with_hint(Some(error.hint()))
    }
}

impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // Whoever was reading has seen enough.
            io::ErrorKind::BrokenPipe => Self::quietly(Status::Done),
            _ => Self::new(Status::SaidNo, "io", error.to_string()),
        }
    }
}
