//! Why a server could not be reached, or was lost.

use std::fmt;

use crate::lifecycle::state::Fault;

/// Its text is already redacted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub fault: Fault,
    pub message: String,
    pub hint: Option<String>,
    /// The fingerprint of the token that was refused, if another login could help.
    pub tried: Option<String>,
}

impl Failure {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), hint: None, tried: None }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(Fault::TRANSIENT, message)
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self::new(Fault::Permanent, message)
    }

    pub fn after_panic() -> Self {
        Self::transient("its connection was reset after an internal error in hermes-mcp")
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
