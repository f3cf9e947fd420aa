//! The entry by which a client starts the gateway.

use std::path::{Path, PathBuf};
use std::{env, io};

use hermes_mcp::Config;
use serde_json::{Map, Value, json};

use crate::support::clients::Client;

/// What a client's limit on a call must allow, in seconds, if one of our servers has no limit.
const A_DAY: u64 = 24 * 3600;

pub struct Gateway<'a> {
    pub client: Client,
    pub name: &'a str,
    pub config: &'a Config,
    /// For `--config`.
    pub file: Option<PathBuf>,
    pub profile: Option<&'a str>,
    /// For `PATH`.
    pub path: Option<&'a str>,
    /// Further arguments for `run`.
    pub flags: Vec<String>,
}

impl Gateway<'_> {
    /// The key under which the client lists its servers.
    pub fn section(&self) -> &'static str {
        match self.client {
            Client::Codex | Client::HermesAgent => "mcp_servers",
            Client::VsCode => "servers",
            _ => "mcpServers",
        }
    }

    pub fn entry(&self) -> io::Result<Map<String, Value>> {
        let mut entry = Map::new();
        let mut put = |key: &str, value: Value| entry.insert(key.into(), value);
        if matches!(self.client, Client::ClaudeCode | Client::VsCode) {
            put("type", json!("stdio"));
        }
        put("command", json!(executable()?.to_string_lossy()));
        put("args", json!(self.args()));
        let variables = self.variables();
        if !variables.is_empty() {
            put("env", variables.into());
        }
        // Their own limits would otherwise cut off what ours allow.
        let startup = self.config.settings().startup_wait.as_secs() + 20;
        match self.client {
            Client::Codex => {
                put("startup_timeout_sec", json!(startup));
                put("tool_timeout_sec", json!(self.longest_call()));
            }
            Client::HermesAgent => {
                put("timeout", json!(self.longest_call()));
                put("supports_parallel_tool_calls", json!(true));
            }
            _ => {}
        }
        Ok(entry)
    }

    fn args(&self) -> Vec<String> {
        let mut args = vec!["run".into(), "--max-name-length".into(), self.room_for_names().to_string()];
        args.extend(
            self.file.iter().flat_map(|file| ["--config".into(), file.to_string_lossy().into_owned()]),
        );
        args.extend(self.profile.iter().flat_map(|&profile| ["--profile".into(), profile.into()]));
        args.extend(self.flags.iter().cloned());
        args
    }

    /// Providers take 64 characters, the client's prefix included.
    fn room_for_names(&self) -> usize {
        let name = self.name.len();
        match self.client {
            // It counts both names together, up to 60.
            Client::Cursor => 60 - name - "_".len(),
            // It makes a prefix of up to 18 from the name that the server gives itself.
            Client::VsCode => 64 - 18,
            _ => 64 - name - "mcp____".len(),
        }
    }

    fn variables(&self) -> Map<String, Value> {
        let (home, user_home) = (self.config.home(), self.config.surroundings().user_home.as_deref());
        let is_usual = user_home.is_some_and(|user_home| home == user_home.join(".hermes"));
        let home = (!is_usual).then(|| ("HERMES_HOME".into(), json!(home.to_string_lossy())));
        home.into_iter().chain(self.path.map(|path| ("PATH".into(), json!(path)))).collect()
    }

    fn longest_call(&self) -> u64 {
        let limits = self
            .config
            .servers()
            .map(|server| server.policy.max_call_time.map_or(A_DAY, |it| it.as_secs() + 10));
        limits.max().unwrap_or(A_DAY)
    }
}

/// A link on `PATH` survives an upgrade, where the versioned file that it leads to may not.
fn executable() -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    let is_own =
        |link: &Path| link.canonicalize().is_ok_and(|it| own.canonicalize().is_ok_and(|own| it == own));
    Ok(which::which("hermes-mcp").ok().filter(|link| link.is_absolute() && is_own(link)).unwrap_or(own))
}
