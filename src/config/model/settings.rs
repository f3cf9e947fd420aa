//! Settings that concern all servers.

use std::sync::Arc;
use std::time::Duration;

use super::history::HistorySettings;
use super::provider::Provider;
use crate::config::rules::Rules;

/// The `hermes_mcp` section.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How long the first listing waits for servers with nothing cached.
    pub startup_wait: Duration,
    /// How long the discovery lock is waited for, and held.
    pub discovery_lock_wait: Duration,
    /// The largest message in either direction, in bytes. `usize::MAX` when off.
    pub max_message_size: usize,
    /// How many bytes of messages may be held at once. `usize::MAX` when off.
    pub memory_budget: usize,
    /// The longest public tool name. `usize::MAX` when off.
    pub max_name_length: usize,
    /// The most characters of a result's text that a model is shown. `usize::MAX` when off.
    pub max_result_chars: usize,
    /// Whether a few tools that find, describe and call the rest are offered in their place.
    pub tool_search: bool,
    /// Whether packages are looked up in OSV before they first run.
    pub malware_check: bool,
    /// Whose form of the tools' schemas the gateway lists.
    pub schemas: Provider,
    /// Whether a running gateway follows its config file.
    pub auto_reload: bool,
    /// How long the shared daemon, and each of its servers, outlives its last client.
    pub linger: Duration,
    /// Whether the gateway tells a client that a server it had used has lost its state.
    pub restart_note: bool,
    /// `None` if it is off, or there is no home.
    pub history: Option<Arc<HistorySettings>>,
    pub rules: Rules,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            startup_wait: Duration::from_secs(8),
            discovery_lock_wait: Duration::from_secs(2),
            max_message_size: 80 << 20,
            memory_budget: 512 << 20,
            max_name_length: 64,
            max_result_chars: 2_000_000,
            tool_search: false,
            malware_check: true,
            schemas: Provider::Mcp,
            auto_reload: true,
            linger: Duration::from_secs(300),
            restart_note: true,
            history: None,
            rules: Rules::default(),
        }
    }
}
