use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hermes_mcp::internal::config::{EntryState, Launch, RemoteLaunch, Server, StdioLaunch};
use hermes_mcp::{Config, Loader};
use tempfile::TempDir;

/// A user with a home directory of their own.
pub struct User(TempDir);

impl User {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative).components().collect()
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn loader(&self, variables: &[(&str, &str)]) -> Loader {
        let managed = self.path("managed");
        Config::loader().environment(
            [("HOME", text(self.0.path())), ("HERMES_MANAGED_DIR", text(&managed))]
                .iter()
                .chain(variables)
                .copied(),
        )
    }

    pub fn load(&self, yaml: &str) -> Config {
        self.write(".hermes/config.yaml", yaml);
        self.loader(&[]).load().unwrap()
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn seconds(seconds: u64) -> Option<Duration> {
    Some(Duration::from_secs(seconds))
}

pub fn parse(yaml: &str) -> Config {
    User::new().loader(&[]).parse(yaml).unwrap()
}

/// A config whose one server, `s`, has these keys.
pub fn entry_with(keys: &str, variables: &[(&str, &str)]) -> Config {
    User::new().loader(variables).parse(&format!("mcp_servers: {{s: {{{keys}}}}}")).unwrap()
}

pub fn entry(keys: &str) -> Config {
    entry_with(keys, &[])
}

/// The same, with a `command` added.
pub fn local(keys: &str) -> Config {
    entry(&format!("command: c, {keys}"))
}

pub fn names(config: &Config) -> Vec<&str> {
    config.entries().iter().map(|entry| &*entry.name).collect()
}

pub fn state<'a>(config: &'a Config, name: &str) -> &'a EntryState {
    &config.entries().iter().find(|entry| &*entry.name == name).unwrap().state
}

#[track_caller]
pub fn named(config: &Config, name: &str) -> Arc<Server> {
    match state(config, name) {
        EntryState::Enabled(server) => Arc::clone(server),
        other => panic!("{name} is {other:?}"),
    }
}

#[track_caller]
pub fn server(config: &Config) -> Arc<Server> {
    named(config, "s")
}

#[track_caller]
pub fn stdio(config: &Config) -> StdioLaunch {
    let Launch::Stdio(launch) = server(config).launch.clone() else { panic!("s is remote") };
    launch
}

#[track_caller]
pub fn remote(config: &Config) -> RemoteLaunch {
    let Launch::Remote(launch) = server(config).launch.clone() else { panic!("s is local") };
    RemoteLaunch::clone(&launch)
}

pub fn env(config: &Config) -> Vec<String> {
    stdio(config).env.iter().map(|(name, value)| format!("{name}={}", value.display())).collect()
}

#[track_caller]
pub fn blocked(config: &Config) -> String {
    match state(config, "s") {
        EntryState::Blocked(reason) => reason.clone(),
        other => panic!("s is {other:?}"),
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// There is one warning for each part, in this order, and no other.
#[track_caller]
pub fn assert_warns(config: &Config, parts: &[&str]) {
    assert_eq!(config.warnings().len(), parts.len(), "{:#?}", config.warnings());
    for (warning, part) in config.warnings().iter().zip(parts) {
        assert_has(warning, part);
    }
}
