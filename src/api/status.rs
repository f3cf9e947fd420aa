//! How each server is doing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::hooks::prompter::ElicitationCounters;
use super::hooks::sampler::SamplingCounters;
use crate::lifecycle::breaker::BreakerState;
use crate::lifecycle::state::State;

/// Where a server is in its lifecycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerState {
    /// Not running. Its tools are on offer, and a call wakes it.
    Dormant,
    /// Starting. Calls wait.
    Connecting,
    /// Serving calls.
    Ready,
    /// Finishing its calls before it is stopped or replaced.
    Draining,
    /// Waiting to try again after a failure. Calls wait too.
    Backoff,
    /// Given up on for now. Its tools are withdrawn, and it is probed from time to time.
    Parked,
    /// Shut down.
    Stopped,
    /// Turned off in the config.
    Disabled,
    /// Its entry is invalid or suspicious.
    Blocked,
}

impl State {
    pub(crate) fn public(self) -> ServerState {
        match self {
            Self::Dormant => ServerState::Dormant,
            Self::Connecting => ServerState::Connecting,
            Self::Ready => ServerState::Ready,
            Self::Draining { .. } => ServerState::Draining,
            Self::Backoff { .. } => ServerState::Backoff,
            Self::Parked { .. } => ServerState::Parked,
            Self::Stopped => ServerState::Stopped,
        }
    }
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One server's status. As JSON it starts with the keys that Hermes Agent reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name in the config.
    pub name: String,
    /// `stdio`, `http` or `sse`.
    pub transport: String,
    /// How many tools it has registered, or 0 when it is not connected.
    pub tools: usize,
    /// Whether there is a live connection.
    pub connected: bool,
    /// Whether its entry turns it off.
    pub disabled: bool,
    /// Hermes Agent's summary: `connected`, `disabled`, `connecting`, `failed` or `configured`.
    pub status: String,
    /// Why the summary is `failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its use of the host's model, if it may use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<SamplingCounters>,
    /// Its questions for the user, if it may ask any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elicitation: Option<ElicitationCounters>,
    /// Where it is in its lifecycle.
    pub state: ServerState,
    /// How many of its tools are on offer, connected or not.
    pub tools_offered: usize,
    /// Its process, for a local server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// What it is granted, in words, if it is confined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// The revision of MCP that it speaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    /// How long the live connection has lasted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uptime_seconds: Option<f64>,
    /// How many times it has been started, after the first.
    pub restarts: u64,
    /// How many requests callers have made of it.
    pub calls: u64,
    /// Whether calls are being let through.
    pub breaker: BreakerState,
    /// Its latest failure, even if it has recovered since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// What to try, if it is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The time until the next attempt to connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_attempt_seconds: Option<f64>,
    /// Tools that were left out or renamed, and filters that match nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl ServerStatus {
    pub(crate) fn new(name: &str, transport: &str, state: ServerState, last_error: Option<String>) -> Self {
        let connected = matches!(state, ServerState::Ready | ServerState::Draining);
        let status = match state {
            _ if connected => "connected",
            ServerState::Disabled => "disabled",
            ServerState::Connecting => "connecting",
            ServerState::Backoff | ServerState::Parked | ServerState::Blocked => "failed",
            _ => "configured",
        };
        Self {
            name: name.to_owned(),
            transport: transport.to_owned(),
            tools: 0,
            connected,
            disabled: state == ServerState::Disabled,
            status: status.to_owned(),
            error: last_error.clone().filter(|_| status == "failed"),
            state,
            sampling: None,
            elicitation: None,
            tools_offered: 0,
            pid: None,
            sandbox: None,
            protocol_version: None,
            uptime_seconds: None,
            restarts: 0,
            calls: 0,
            breaker: BreakerState::Closed,
            last_error,
            hint: None,
            next_attempt_seconds: None,
            notes: Vec::new(),
        }
    }
}

/// What a reload did, by server name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// Servers that are new, or newly enabled.
    pub added: Vec<String>,
    /// Servers that are gone, disabled or blocked.
    pub removed: Vec<String>,
    /// Servers that are started anew, because their launch settings changed.
    pub restarted: Vec<String>,
    /// Servers whose other settings changed.
    pub updated: Vec<String>,
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("added", &self.added),
            ("removed", &self.removed),
            ("restarted", &self.restarted),
            ("updated", &self.updated),
        ];
        let parts: Vec<_> = lists
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb} {}", names.join(", ")))
            .collect();
        if parts.is_empty() { f.write_str("no server changed") } else { f.write_str(&parts.join("; ")) }
    }
}
