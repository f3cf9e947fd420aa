//! Settings that concern all servers.

use std::time::Duration;

/// The `hermes_mcp` section.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How long the first listing waits for servers with nothing cached.
    pub startup_wait: Duration,
    /// How long the discovery lock is waited for, and held.
    pub discovery_lock_wait: Duration,
    /// The largest message in either direction, in bytes. `usize::MAX` when off.
    pub max_message_size: usize,
    /// The longest public tool name. `usize::MAX` when off.
    pub max_name_length: usize,
    /// Whether a running gateway follows its config file.
    pub auto_reload: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            startup_wait: Duration::from_secs(8),
            discovery_lock_wait: Duration::from_secs(2),
            max_message_size: 80 << 20,
            max_name_length: 64,
            auto_reload: true,
        }
    }
}
