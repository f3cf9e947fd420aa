//! One server's settings, grouped by what a change to them costs.
//!
//! A limit that is turned off is `None` or the type's maximum. No duration is longer than ten years, so
//! adding one to an `Instant` cannot overflow.

use std::sync::Arc;
use std::time::Duration;

use super::digest::Digest;
use super::filter::ToolFilter;
use crate::config::{Launch, SecretCommand, ShareGroup};
use crate::render::redact::Redactor;
use crate::sys::sandbox::Abilities;

/// A configured name, whether or not it can be used.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerEntry {
    pub name: Arc<str>,
    /// For status: `stdio`, `http`, `sse`, or the configured word if it is none of these.
    pub transport: String,
    pub state: EntryState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EntryState {
    Enabled(Arc<Server>),
    Disabled,
    /// The reason, led by the file, line and key where there are any.
    Blocked(String),
}

/// A usable entry, with its defaults applied and its variables resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: Arc<str>,
    pub launch: Launch,
    /// Those whose references are in `launch`.
    pub secret_commands: Vec<SecretCommand>,
    pub era: EraChoice,
    /// Which clients of the shared daemon have it in common. `None` outside the daemon.
    pub share_group: Option<ShareGroup>,
    pub call_settings: Arc<CallSettings>,
    pub connection_settings: ConnectionSettings,
    pub filter: ToolFilter,
    pub redactor: Redactor,
    /// `tools.resources`: whether to offer tools that list and read the server's resources. Unset, they are
    /// offered to all but the clients that have their own.
    pub resource_tools: Option<bool>,
    /// `tools.prompts`: the same for its prompts.
    pub prompt_tools: Option<bool>,
    pub sampling: Sampling,
    /// `elicitation.enabled`.
    pub elicitation: bool,
}

impl Server {
    /// Whether the two entries, in configs of one home, lead to the same connection.
    pub fn shares_connection_with(&self, other: &Self) -> bool {
        (&self.name, &self.launch, &self.secret_commands, self.era, &self.share_group)
            == (&other.name, &other.launch, &other.secret_commands, other.era, &other.share_group)
    }

    /// What it is granted, and what this machine cannot keep from it.
    pub fn sandbox_summary(&self) -> Option<String> {
        let grants = self.launch.sandbox()?.to_string();
        let gap = Abilities::of_machine().ok()?.gap().map(|gap| format!("; but {gap}")).unwrap_or_default();
        Some(self.redactor.mask_known(&grants).into_owned() + &gap)
    }

    /// [`Launch::fingerprint`], and the commands that its secrets come from.
    pub(crate) fn fingerprint(&self) -> String {
        let commands = self.secret_commands.iter().map(|command| {
            let mut digest = Digest::default();
            digest.list([&command.name]).list(&command.words).list([&command.directory]);
            digest.hex()
        });
        [self.launch.fingerprint()].into_iter().chain(commands).collect()
    }
}

/// What the server may ask of the host's model.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    /// Off for an untrusted server, unless its entry says otherwise.
    pub enabled: bool,
    /// Overrides the server's hints.
    pub model: Option<String>,
    /// Empty allows any.
    pub allowed_models: Vec<String>,
    pub max_tokens_cap: u32,
    pub timeout: Option<Duration>,
    pub max_rpm: u32,
    /// Zero forbids tool use.
    pub max_tool_rounds: u32,
    /// The level of the audit lines.
    pub log_level: tracing::Level,
    pub expose_client_tools: bool,
}

/// Which protocol era to try first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum EraChoice {
    #[default]
    Auto,
    Stateless,
    Legacy,
}

/// How a scope's calls to the server are treated. It travels with each call.
#[derive(Clone, Debug, PartialEq)]
pub struct CallSettings {
    /// The longest wait without an answer or progress.
    pub timeout: Option<Duration>,
    /// The ceiling that progress cannot lift.
    pub max_call_time: Option<Duration>,
    /// How long a server's question may stay unanswered: `elicitation.timeout`.
    pub question_timeout: Option<Duration>,
    pub concurrency: Concurrency,
    pub trust: Trust,
}

/// Which tool calls may be in flight together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concurrency {
    /// `supports_parallel_tool_calls: true`, or unset on a remote server.
    All,
    /// Unset on a stdio server.
    ReadsOnly,
    /// `supports_parallel_tool_calls: false`.
    OneAtATime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Full,
    Untrusted,
}

/// How a connection looks after its server. It changes without a restart.
#[derive(Clone, Debug, PartialEq)]
pub struct ConnectionSettings {
    pub lazy: bool,
    pub pin_tools: bool,
    pub connect_timeout: Option<Duration>,
    pub retries: Retries,
    pub keepalive_interval: Duration,
    pub keepalive_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_lifetime: Option<Duration>,
    pub breaker_threshold: u32,
    pub breaker_cooldown: Duration,
    pub max_in_flight: usize,
    pub max_queued: usize,
}

/// The retry ladders. A count of zero means no retries.
#[derive(Clone, Debug, PartialEq)]
pub struct Retries {
    pub initial: u32,
    pub reconnect: u32,
    pub backoff_initial: Duration,
    pub backoff_max: Duration,
    /// `None`: a parked server is not probed.
    pub parked_retry: Option<Duration>,
}

impl CallSettings {
    /// The ceiling never cuts off what this timeout allows.
    pub(crate) fn with_timeout(&self, timeout: Duration) -> Self {
        let timeout = Some(timeout.min(Duration::from_secs(10 * 365 * 24 * 3600))).filter(|it| !it.is_zero());
        let max_call_time = self.max_call_time.zip(timeout).map(|(ceiling, timeout)| ceiling.max(timeout));
        Self { timeout, max_call_time, ..self.clone() }
    }
}

impl Default for CallSettings {
    fn default() -> Self {
        Self {
            timeout: Some(Duration::from_secs(300)),
            max_call_time: Some(Duration::from_secs(3600)),
            question_timeout: Some(Duration::from_secs(300)),
            concurrency: Concurrency::ReadsOnly,
            trust: Trust::Full,
        }
    }
}

impl Default for ConnectionSettings {
    fn default() -> Self {
        Self {
            lazy: false,
            pin_tools: false,
            connect_timeout: Some(Duration::from_secs(60)),
            retries: Retries::default(),
            keepalive_interval: Duration::from_secs(180),
            keepalive_timeout: Some(Duration::from_secs(30)),
            idle_timeout: None,
            max_lifetime: None,
            breaker_threshold: 3,
            breaker_cooldown: Duration::from_secs(60),
            max_in_flight: 64,
            max_queued: 1024,
        }
    }
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            initial: 3,
            reconnect: 5,
            backoff_initial: Duration::from_secs(1),
            backoff_max: Duration::from_secs(60),
            parked_retry: Some(Duration::from_secs(300)),
        }
    }
}
