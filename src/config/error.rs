//! What can be wrong with a config. Nothing here quotes a value, since any value may be a secret.

use std::fmt::{self, Write as _};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::util::suggest::suggest;

/// Why a config as a whole could not be loaded. A fault in one server's entry blocks only that server, and
/// is not an error.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A loader [without a home](crate::Loader::without_home) was asked for a profile, or for the home's config.
    #[error("there is no home to read a config or a profile from: name a file, or parse a text")]
    HomeTurnedOff,
    /// There is no way to tell where the Hermes home is.
    #[error("cannot find the Hermes home: neither HERMES_HOME nor HOME is set")]
    NoHome,

    /// The profile's name breaks the rules for names.
    #[error("{name:?} is not a valid profile name")]
    #[non_exhaustive]
    InvalidProfile {
        /// The name asked for.
        name: String,
    },

    /// The profile has no directory.
    #[error("profile `{name}` does not exist: there is no directory {}", directory.display())]
    #[non_exhaustive]
    MissingProfile {
        /// The name asked for.
        name: String,
        /// Where it would be.
        directory: PathBuf,
    },

    /// The file is missing, or reading it failed.
    #[error("cannot read {}: {cause}", file.display())]
    #[non_exhaustive]
    Unreadable {
        /// The config file.
        file: PathBuf,
        /// What the operating system said.
        cause: Arc<io::Error>,
    },

    /// The text is not a config, or is beyond the limits for one.
    #[error("{}", Report { file: file.as_deref(), line: *line, key, message })]
    #[non_exhaustive]
    Invalid {
        /// The config file, unless the text came from the host.
        file: Option<PathBuf>,
        /// The line at fault, counted from 1.
        line: Option<usize>,
        /// The path of the key at fault, such as `hermes_mcp.defaults`.
        key: Option<String>,
        /// What is wrong there.
        message: String,
    },

    /// No entry has the name asked for.
    #[error("no server is named {name:?}; {}", list_names("servers", configured))]
    #[non_exhaustive]
    UnknownServer {
        /// The name asked for.
        name: String,
        /// The names that there are.
        configured: Vec<String>,
    },

    /// `hermes_mcp.agents` does not have the name asked for.
    #[error("no agent is named {name:?}; {}", list_names("agents", configured))]
    #[non_exhaustive]
    UnknownAgent {
        /// The name asked for.
        name: String,
        /// The names that there are.
        configured: Vec<String>,
    },
}

impl ConfigError {
    /// What the user could try next, where the message does not make it plain.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::HomeTurnedOff => None,
            Self::NoHome => Some("set HERMES_HOME to the directory that holds config.yaml".into()),
            Self::InvalidProfile { .. } => {
                Some("a name is 1 to 64 of a-z, 0-9, `_` and `-`, and starts with a letter or digit".into())
            }
            Self::MissingProfile { .. } => {
                Some("create that directory, or choose the profile `default`".into())
            }
            Self::Unreadable { cause, .. } => {
                (cause.kind() == io::ErrorKind::NotFound).then(|| "check the path, or create the file".into())
            }
            Self::Invalid { message, key: None, .. }
                if message.contains("escape") || message.contains("hexadecimal") =>
            {
                Some("in double quotes a backslash is an escape; write it twice, or write `/`".into())
            }
            Self::Invalid { line, key, .. } => (line.is_some() && key.is_none())
                .then(|| "check the indentation, quotes and brackets on that line and just above it".into()),
            Self::UnknownServer { name, configured } => suggest(name, configured.iter().map(String::as_str))
                .map(|near| format!("did you mean `{near}`?")),
            Self::UnknownAgent { name, configured } => {
                Some(match suggest(name, configured.iter().map(String::as_str)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "add it under `hermes_mcp.agents` in the config".into(),
                })
            }
        }
    }
}

fn list_names(kind: &str, names: &[String]) -> String {
    match names {
        [] => "none is configured".into(),
        _ => format!("the configured {kind} are: {}", names.join(", ")),
    }
}

/// Something in a config that is probably not what its author meant, and that loading worked around.
///
/// It displays as one line: `file:line: key.path: message`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    server: Option<Arc<str>>,
    text: String,
}

impl Warning {
    /// Whether it only says that the file, or its section of servers, is missing.
    #[doc(hidden)]
    pub fn says_no_servers(&self) -> bool {
        self.to_string().ends_with("so no servers are configured")
    }

    pub(crate) fn new(server: Option<Arc<str>>, problem: &Problem) -> Self {
        Self { server, text: problem.to_string() }
    }

    /// The server whose entry it concerns, if it concerns just one.
    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A fault and its place, before it is known whether it warns, blocks a server or fails the load.
#[derive(Clone, Default)]
pub(crate) struct Problem {
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    pub key: Option<String>,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(file: Option<&Path>, message: impl Into<String>) -> Self {
        Self { file: file.map(Path::to_owned), message: message.into(), ..Self::default() }
    }

    pub(crate) fn on_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }
}

impl From<Problem> for ConfigError {
    fn from(Problem { file, line, key, message }: Problem) -> Self {
        Self::Invalid { file, line, key, message }
    }
}

impl From<Problem> for Warning {
    fn from(problem: Problem) -> Self {
        Self::new(None, &problem)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Report { file: self.file.as_deref(), line: self.line, key: &self.key, message: &self.message }.fmt(f)
    }
}

struct Report<'a> {
    file: Option<&'a Path>,
    line: Option<usize>,
    key: &'a Option<String>,
    message: &'a str,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match (self.file, self.line) {
            (Some(file), Some(line)) => Some(format!("{}:{line}", file.display())),
            (Some(file), None) => Some(file.display().to_string()),
            (None, Some(line)) => Some(format!("line {line}")),
            (None, None) => None,
        };
        let parts: Vec<&str> =
            [place.as_deref(), self.key.as_deref(), Some(self.message)].into_iter().flatten().collect();
        // A key can hold a line break or a terminal escape.
        parts.join(": ").chars().try_for_each(|character| match character.is_control() {
            true => write!(f, "{}", character.escape_default()),
            false => f.write_char(character),
        })
    }
}
