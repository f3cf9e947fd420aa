//! The things that are measured, each with a temporary home and its servers.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::bench::Bench;
use crate::install::Peer;

pub const TOOLS_PER_SERVER: usize = 50;
const CONFIG: &str = "config.yaml";

/// Each server of a catalogue adds a byte to this file when it starts.
const START_LOG: &str = "starts";

pub struct Gateway {
    program: OsString,
    arguments: Vec<OsString>,
    home: TempDir,
}

impl Gateway {
    /// Ours, with this many echo servers.
    pub fn ours(bench: &Bench, servers: usize) -> Result<Self> {
        Self::serving(bench, |_| vec![json!({"args": ["echo"]}); servers])
    }

    /// Ours, with servers that each list [`TOOLS_PER_SERVER`] realistic tools.
    pub fn with_catalog(bench: &Bench, servers: usize, is_lazy: bool) -> Result<Self> {
        Self::serving(bench, |home| {
            let (tools, log) = (TOOLS_PER_SERVER.to_string(), home.join(START_LOG));
            let entry =
                |number: usize| json!({"args": ["catalog", number.to_string(), tools, log], "lazy": is_lazy});
            (0..servers).map(entry).collect()
        })
    }

    /// Ours, with an echo server `s0` and its neighbour `s1`.
    pub fn with_neighbour(bench: &Bench) -> Result<Self> {
        Self::serving(bench, |_| vec![json!({"args": ["echo"]}), json!({"args": ["neighbour"]})])
    }

    /// Ours, with an echo server in this sandbox.
    pub fn confining(bench: &Bench, sandbox: Value) -> Result<Self> {
        Self::serving(bench, |_| vec![json!({"args": ["echo"], "sandbox": sandbox})])
    }

    /// Ours, as `wrap` has a client start it.
    pub fn wrapping(bench: &Bench, server: &[&str]) -> Result<Self> {
        let words = ["run", "--client", "claude-code", "--wrapped", "s0", "--"].iter().chain(server);
        // The malware check would ask a service on the internet, though not before the tools are listed.
        let gateway = Self::ours(bench, 0)?.with_setting("malware_check", json!(false))?;
        Ok(Self { arguments: words.map(Into::into).collect(), ..gateway })
    }

    /// A server with nothing in front of it.
    pub fn direct(program: &str, arguments: &[&str]) -> Result<Self> {
        let arguments = arguments.iter().map(Into::into).collect();
        Ok(Self { program: program.into(), arguments, home: TempDir::new()? })
    }

    pub fn relay(bench: &Bench) -> Result<Self> {
        let program = OsString::from(&bench.stand_in);
        let arguments = vec!["relay".into(), program.clone(), "echo".into()];
        Ok(Self { program, arguments, home: TempDir::new()? })
    }

    /// A peer that runs as one of the scripts in `peers`, unless it is skipped.
    pub fn python(bench: &Bench, peer: Peer, script: &str) -> Result<Option<Self>> {
        let Some(python) = bench.peer(peer) else { return Ok(None) };
        let arguments = vec![
            bench.source.join("peers").join(script).into(),
            bench.stand_in.clone().into(),
            "echo".into(),
        ];
        Ok(Some(Self { program: python.into(), arguments, home: TempDir::new()? }))
    }

    fn serving(bench: &Bench, entries: impl FnOnce(&Path) -> Vec<Value>) -> Result<Self> {
        let home = TempDir::new()?;
        let mut servers = Map::new();
        for (number, mut entry) in entries(home.path()).into_iter().enumerate() {
            entry["command"] = json!(bench.stand_in);
            entry["supports_parallel_tool_calls"] = json!(true);
            servers.insert(format!("s{number}"), entry);
        }
        // A listing is timed until it is whole, however slow the machine.
        let config = json!({"hermes_mcp": {"startup_wait": 60}, "mcp_servers": servers});
        fs::write(home.path().join(CONFIG), config.to_string())?;
        Ok(Self { program: bench.binary.clone().into(), arguments: vec!["run".into()], home })
    }

    /// Adds a key to `hermes_mcp`.
    pub fn with_setting(self, key: &str, value: Value) -> Result<Self> {
        let file = self.home().join(CONFIG);
        let mut config: Value = serde_json::from_slice(&fs::read(&file)?)?;
        config["hermes_mcp"][key] = value;
        fs::write(file, config.to_string())?;
        Ok(self)
    }

    /// Another command than `run`, in the same home.
    pub fn other_command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(words).env("HERMES_HOME", self.home());
        command
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env("HERMES_HOME", self.home());
        command
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Makes the next start a first one.
    pub fn forget_cache(&self) -> Result<()> {
        let cache = self.home().join("cache");
        if cache.exists() {
            fs::remove_dir_all(cache)?;
        }
        Ok(())
    }

    /// How often a server of the catalogue has been started.
    pub fn starts(&self) -> Result<u64> {
        Ok(fs::metadata(self.home().join(START_LOG))?.len())
    }
}
