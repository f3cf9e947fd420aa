//! Why an edit was not made.

use std::io;
use std::path::PathBuf;

/// Why a file was left as it was. No message quotes a value.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("cannot change {}: {cause}", file.display())]
    Io { file: PathBuf, cause: io::Error },
    #[error("{} was left as it is, because it does not parse: {reason}", file.display())]
    Broken { file: PathBuf, reason: String },
    #[error("{} was left as it is: `{key}` {reason}", file.display())]
    Refused { file: PathBuf, key: String, reason: &'static str },
    #[error("{} was left as it is: something else changed `{key}` in the meantime", file.display())]
    Conflict { file: PathBuf, key: String },
    #[error("{} was left as it is: it belongs to another MCP client, whose keys differ", file.display())]
    Foreign { file: PathBuf },
    #[error("{} was left as it is: HERMES_SAFE_MODE hides its servers", file.display())]
    SafeMode { file: PathBuf },
}

impl EditError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Io { .. } => "check that the file and its directory can be written",
            Self::Broken { .. } => "fix the file in an editor, and try again",
            Self::Refused { .. } => "make this change in an editor",
            Self::Conflict { .. } => "try again",
            Self::Foreign { .. } => {
                "change it with that client, or take its servers over with `hermes-mcp import`"
            }
            Self::SafeMode { .. } => "unset that variable, and try again",
        }
    }
}
