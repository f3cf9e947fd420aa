//! Changes to a running hub's config.

use std::sync::MutexGuard;

use super::Hub;
use crate::catalog::tools::Tools;
use crate::config::{Config, ConfigError, Standing};
use crate::host::status::Changes;
use crate::messages::supervisor::Apply;
use crate::render::text::one_line;
use crate::sync::lock;

impl Hub {
    /// Adds a server of the host's own, written like an entry of the config file, and waits until it is
    /// ready or parked. It survives reloads.
    pub async fn register(&self, name: &str, entry: serde_json::Value) -> Tools {
        self.change_config(|config| config.with_server(name, entry)).await;
        self.discover().await
    }

    /// Reads the config file again and applies it. A file that is missing, empty or broken changes nothing.
    pub async fn reload(&self) -> Result<Changes, ConfigError> {
        let applied = {
            let _turn = self.0.changing.lock().await;
            let current = self.config();
            match self.0.system.off_thread(move || current.reload()).await {
                Some(fresh) => self.put_in_force(fresh?),
                None => return Ok(Changes::default()),
            }
        };
        Ok(applied.await)
    }

    /// Replaces the config. Only servers that differ are touched, and their calls in flight finish.
    pub async fn apply(&self, config: Config) -> Changes {
        self.change_config(|_| config).await
    }

    /// The config in force.
    pub fn config(&self) -> Config {
        self.lock_config().clone()
    }

    async fn change_config(&self, change: impl FnOnce(&Config) -> Config) -> Changes {
        let applied = {
            let _turn = self.0.changing.lock().await;
            self.put_in_force(change(&self.config()))
        };
        applied.await
    }

    fn put_in_force(&self, config: Config) -> impl Future<Output = Changes> + use<> {
        let before = std::mem::replace(&mut *self.lock_config(), config.clone());
        report_faults(&config, Some(&before));
        self.0.system.order(&self.0.system.supervisor.apply, Apply { scope: self.0.id, config })
    }

    pub(super) fn lock_config(&self) -> MutexGuard<'_, Config> {
        lock(&self.0.config)
    }
}

/// Logs what is wrong with a config, unless it was wrong before too.
pub(super) fn report_faults(config: &Config, before: Option<&Config>) {
    for warning in
        config.warnings().iter().filter(|it| before.is_none_or(|before| !before.warnings().contains(it)))
    {
        tracing::warn!("{}", one_line(&warning.to_string()));
    }
    for entry in config.entries() {
        if let Standing::Blocked(reason) = &entry.standing
            && before.is_none_or(|before| !before.entries().contains(entry))
        {
            tracing::warn!("{}", one_line(&format!("server '{}' is blocked: {reason}", entry.name)));
        }
    }
}
