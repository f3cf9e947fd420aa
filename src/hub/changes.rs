//! Changes to a running hub's config.

use std::sync::{Arc, MutexGuard};

use futures_util::future::BoxFuture;

use super::Hub;
use crate::api::error::{Error, ErrorKind};
use crate::api::status::{Changes, ServerStatus};
use crate::config::{Config, ConfigError, CustomTransport, EntryState, Server, ServerEntry};
use crate::messages::supervisor::{Apply, DiscoverServers};
use crate::render::text::one_line;
use crate::util::suggest::suggest;
use crate::util::sync::lock;

impl Hub {
    /// Adds a server of the host's own, written like an entry of the config file, and waits until it is
    /// ready or parked. It survives reloads. If the file has a server of that name, the file wins.
    ///
    /// # Errors
    ///
    /// If the entry that would be used is invalid, or the config admits no further server, in which case
    /// nothing changes. Also if the hub has shut down.
    pub async fn register(&self, name: &str, entry: serde_json::Value) -> Result<ServerStatus, Error> {
        self.add_server(name, |config| config.with_server(name, entry)).await
    }

    /// [`Hub::register`], for a server that the host reaches by means of its own, or runs in this process.
    /// `settings` has the keys of an entry but for `command` and `url`.
    ///
    /// # Errors
    ///
    /// As [`Hub::register`].
    pub async fn register_custom(
        &self,
        name: &str,
        transport: CustomTransport,
        settings: serde_json::Value,
    ) -> Result<ServerStatus, Error> {
        self.add_server(name, |config| config.with_custom_server(name, transport, settings)).await
    }

    /// Takes away a server that the host has added. Its tools go at once, and its calls in flight finish.
    ///
    /// # Errors
    ///
    /// If the host has added no server of that name.
    pub async fn unregister(&self, name: &str) -> Result<(), Error> {
        let applied = {
            let _turn = self.0.changing.lock().await;
            if !self.lock_config().is_hosted(name) {
                self.entry(name)?;
                return Err(Error::about(
                    ErrorKind::InvalidRequest,
                    name,
                    "is from the config file, and stays",
                ));
            }
            self.change_config(|config| config.without_server(name))
        };
        applied.await;
        Ok(())
    }

    async fn add_server(
        &self,
        name: &str,
        add: impl FnOnce(&Config) -> Config,
    ) -> Result<ServerStatus, Error> {
        let applied = {
            let _turn = self.0.changing.lock().await;
            let before = self.config();
            let mut config = add(&before);
            if self.0.options.user.is_some() {
                config.mark_as_users_own(name);
            }
            let added = config.entries().iter().find(|entry| &*entry.name == name);
            let refusal =
                |why| Error::about(ErrorKind::InvalidRequest, name, format_args!("cannot be added: {why}"));
            match added.map(|entry| &entry.state) {
                Some(EntryState::Blocked(reason)) => return Err(refusal(reason.as_str())),
                None => return Err(refusal("the config is in safe mode, or limited to another server")),
                // A user's config may have followed its hub's meanwhile.
                Some(_) => self.change_config(|now| now.clone().with_additions(&config, &before)),
            }
        };
        applied.await;
        let only = DiscoverServers { scope: self.0.id, only: Some(name.into()) };
        let _ = self.0.system.supervisor.discover.send(only).await;
        self.status().await.into_iter().find(|status| status.name == name).ok_or_else(|| Error::stopped(name))
    }

    /// Reads the config file again and applies it. A file that is missing, empty or broken changes nothing.
    /// A user's hub has the one that it follows do so.
    pub async fn reload(&self) -> Result<Changes, ConfigError> {
        let hub = self.0.options.owner.upgrade().map_or_else(|| self.clone(), Hub);
        let applied = {
            let _turn = hub.0.changing.lock().await;
            let current = hub.config();
            match hub.0.system.off_thread(move || current.reload()).await {
                Some(fresh) => hub.put_in_force(fresh?),
                None => return Ok(Changes::default()),
            }
        };
        Ok(applied.await)
    }

    /// Replaces the config. Only servers that differ are touched, and their calls in flight finish.
    pub async fn apply(&self, config: Config) -> Changes {
        let applied = {
            let _turn = self.0.changing.lock().await;
            self.put_in_force(config)
        };
        applied.await
    }

    /// The config in force.
    pub fn config(&self) -> Config {
        self.lock_config().clone()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn budget(&self) -> &crate::util::budget::MemoryBudget {
        &self.0.system.budget
    }

    #[cfg(feature = "cli")]
    pub(crate) fn pending(&self) -> &Arc<super::pending::Pending> {
        &self.0.system.pending
    }

    pub(super) fn enabled_entry(&self, server: &str) -> Result<Arc<Server>, Error> {
        match self.entry(server)?.state {
            EntryState::Enabled(entry) => Ok(entry),
            _ => Err(Error::about(ErrorKind::InvalidRequest, server, "is disabled or blocked")),
        }
    }

    pub(super) fn entry(&self, server: &str) -> Result<ServerEntry, Error> {
        let config = self.config();
        config.entries().iter().find(|entry| &*entry.name == server).cloned().ok_or_else(|| {
            let names = config.entries().iter().map(|entry| &*entry.name);
            Error::unknown(ErrorKind::UnknownServer, server, suggest(server, names))
        })
    }

    fn put_in_force(&self, config: Config) -> BoxFuture<'static, Changes> {
        self.change_config(|_| config)
    }

    pub(super) fn change_config(
        &self,
        change: impl FnOnce(&Config) -> Config,
    ) -> BoxFuture<'static, Changes> {
        let system = &self.0.system;
        // Held until the order is given, since a user's config is also changed by its hub's.
        let mut current = self.lock_config();
        let config = change(&current);
        let before = std::mem::replace(&mut *current, config.clone());
        if self.0.options.user.is_none() {
            report_faults(&config, Some(&before));
        }
        if config.settings().memory_budget != before.settings().memory_budget {
            system.budget.set_limit(config.settings().memory_budget);
        }
        system.pending.judge_again(self.0.id, &before.settings().rules, &config.settings().rules);
        let applied = system.order(&system.supervisor.apply, Apply { scope: self.0.id, config });
        drop(current);
        let passed_on = self.update_users(&before);
        Box::pin(async { tokio::join!(applied, passed_on).0 })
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
        if let EntryState::Blocked(reason) = &entry.state
            && before.is_none_or(|before| !before.entries().contains(entry))
        {
            tracing::warn!("{}", one_line(&format!("server '{}' is blocked: {reason}", entry.name)));
        }
    }
}
