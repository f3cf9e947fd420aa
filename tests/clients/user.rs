//! A user with a home folder and a project of their own.

use std::fs;
use std::io::{BufRead as _, BufReader, Write as _};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use hermes_mcp::Config;
use hermes_mcp::config::{Launch, Server, Standing, StdioLaunch};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hermes-mcp");

/// Where desktop applications keep their settings.
pub const APPS: &str = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };

pub struct User {
    home: PathBuf,
    pub variables: Vec<(&'static str, String)>,
    _scratch: TempDir,
}

impl User {
    pub fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("hermes-").tempdir_in("/tmp").unwrap();
        let home = scratch.path().canonicalize().unwrap();
        fs::create_dir(home.join("project")).unwrap();
        let variables = vec![("HOME", home.display().to_string()), ("PATH", "/usr/bin:/bin".into())];
        Self { home, variables, _scratch: scratch }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// What a YAML, JSON or TOML file means.
    #[track_caller]
    pub fn content(&self, relative: &str) -> Value {
        hermes_mcp::config::edit::Draft::open(&self.path(relative)).unwrap().get(&[]).unwrap().clone()
    }

    #[track_caller]
    pub fn load(&self, relative: &str) -> Config {
        self.try_load(relative).unwrap()
    }

    pub fn try_load(&self, relative: &str) -> Result<Config, String> {
        let loader = Config::loader().environment(self.variables.clone()).workspace(self.path("project"));
        loader.file(self.path(relative)).load().map_err(|error| error.to_string())
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path("project"))
            .stdin(Stdio::null())
            .env_clear()
            .envs(self.variables.clone());
        command
    }

    /// Starts `entry` as a client would.
    pub fn tool_names(&self, entry: &Value) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut command = self.command(&text(&entry["command"]));
        command.args(entry["args"].as_array().unwrap().iter().map(text));
        command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
        let mut gateway =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut input = gateway.stdin.take().unwrap();
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "t", "version": "1"}});
        for (id, method, params) in [(1, "initialize", hello), (2, "tools/list", json!({}))] {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
                .unwrap();
        }
        let lines = BufReader::new(gateway.stdout.take().unwrap()).lines();
        let listing =
            lines.map(|line| line.unwrap().parse::<Value>().unwrap()).find(|frame| frame["id"] == 2).unwrap();
        drop(input);
        gateway.wait().unwrap();
        listing["result"]["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])).collect()
    }

    /// Runs in the project, and returns stdout followed by stderr.
    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(BINARY).args(line.split(' ')).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}:\n{shown}");
        shown.replace(BINARY, "BINARY").replace(self.home.to_str().unwrap(), "~")
    }
}

pub fn sample(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/clients/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn standing<'a>(config: &'a Config, name: &str) -> &'a Standing {
    &config.entries().iter().find(|entry| &*entry.name == name).expect(name).standing
}

#[track_caller]
pub fn server<'a>(config: &'a Config, name: &str) -> &'a Server {
    match standing(config, name) {
        Standing::Enabled(server) => server,
        other => panic!("{name} is {other:?}"),
    }
}

#[track_caller]
pub fn stdio<'a>(config: &'a Config, name: &str) -> &'a StdioLaunch {
    let Launch::Stdio(launch) = &server(config, name).launch else { panic!("{name} is remote") };
    launch
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}
