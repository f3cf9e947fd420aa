//! Keeps a running gateway in step with its config file.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::RecommendedWatcher;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::api::status::Changes;
use crate::config::Config;
use crate::hub::Hub;
use crate::render::text::one_line;
use crate::util::offload::off_thread;
use crate::util::watch::watch_files;

/// Editors save in several steps, so a change is applied once the file has been left alone this long.
const SETTLING: Duration = Duration::from_millis(150);

pub struct Reloader {
    hub: Hub,
    /// Why the file on disk is not the config in force.
    fault: RefCell<Option<String>>,
}

impl Reloader {
    pub fn new(hub: Hub) -> Self {
        Self { hub, fault: RefCell::new(None) }
    }

    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    pub fn fault(&self) -> Option<String> {
        self.fault.borrow().clone()
    }

    pub async fn reload(&self) -> Result<Changes, String> {
        let outcome = self.hub.reload().await.map_err(|error| one_line(&error.to_string()));
        match &outcome {
            Ok(changes) => tracing::info!("reloaded the config: {}", one_line(&changes.to_string())),
            Err(error) => tracing::warn!("the config in force is kept: {error}"),
        }
        self.fault.replace(outcome.clone().err());
        outcome
    }

    /// Reloads whenever the file or `.env` changes, the user's or the administrator's.
    /// `loaded_at` is from just before the config was read.
    pub async fn follow(&self, loaded_at: SystemTime) {
        let changed = Arc::new(Notify::new());
        let mut since = Some(loaded_at);
        let mut _watcher = None;
        loop {
            // Anew each time, since a symbolic link may lead elsewhere by now.
            let (config, bell, since) = (self.hub.config(), changed.clone(), since.take());
            _watcher = off_thread(move || watch(&config, bell, since))
                .await
                .inspect_err(|error| {
                    tracing::warn!("changes to the config will need `hermes-mcp reload`: {error}")
                })
                .ok();
            changed.notified().await;
            while timeout(SETTLING, changed.notified()).await.is_ok() {}
            if self.hub.config().settings().auto_reload {
                let _ = self.reload().await;
            }
        }
    }
}

/// A change that came after `since` rings at once.
fn watch(
    config: &Config,
    changed: Arc<Notify>,
    since: Option<SystemTime>,
) -> notify::Result<Option<RecommendedWatcher>> {
    if config.files().next().is_none() {
        return Ok(None);
    }
    // A folder that we may not read cannot be watched, which must not cost the user's files their watch.
    let managed = config.managed_folder().filter(|folder| folder.read_dir().is_ok());
    let managed =
        managed.into_iter().flat_map(|folder| ["config.yaml", ".env"].map(|name| folder.join(name)));
    let given: Vec<_> =
        config.files().map(Path::to_owned).chain([config.home().join(".env")]).chain(managed).collect();
    let files: Vec<PathBuf> = given.iter().flat_map(dunce::canonicalize).chain(given.clone()).collect();
    let watcher = watch_files(&files, changed.clone())?;
    if since.is_some_and(|since| files.iter().any(|file| modified_since(file, since))) {
        changed.notify_one();
    }
    Ok(Some(watcher))
}

fn modified_since(file: &Path, since: SystemTime) -> bool {
    // File times come from a coarser clock than ours.
    let slack = Duration::from_millis(10);
    file.metadata().and_then(|file| file.modified()).is_ok_and(|modified| modified + slack >= since)
}
