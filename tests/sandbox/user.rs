//! A user with a home of their own, on one of several machines.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{TIMEOUT, UNMANAGED};

pub const PYTHON: &str = "/usr/bin/python3";
pub const SERVER: &str = include_str!("server.py");
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The version of Landlock to imitate. Such a machine has no namespaces either.
    pub landlock: Option<u8>,
    pub has_broker: bool,
    /// Matters only if the tests run as root.
    pub is_ordinary_user: bool,
}

pub const THIS: Machine = Machine { landlock: None, has_broker: true, is_ordinary_user: false };
pub const WITHOUT_BROKER: Machine = Machine { landlock: Some(1), has_broker: false, is_ordinary_user: true };

/// This one; then Linux 5.15, 6.8 and 6.12.
pub const MACHINES: [Machine; 6] = [
    THIS,
    Machine { is_ordinary_user: true, ..THIS },
    Machine { landlock: Some(1), ..THIS },
    Machine { landlock: Some(1), is_ordinary_user: true, ..THIS },
    Machine { landlock: Some(4), is_ordinary_user: true, ..THIS },
    Machine { landlock: Some(6), ..THIS },
];

pub fn all_machines() -> impl Iterator<Item = Machine> {
    MACHINES.into_iter().chain([WITHOUT_BROKER])
}

static OLDER: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (folder, source) =
        (TempDir::new().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sandbox/older.c"));
    let library = folder.path().join("older.so");
    assert!(
        Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status().unwrap().success()
    );
    fs::read(library).unwrap()
});

pub struct User {
    scratch: TempDir,
    machine: Machine,
    pub variables: Vec<(&'static str, String)>,
}

impl User {
    pub fn on(machine: Machine) -> Self {
        // A failing test shows this.
        println!("on {machine:?}");
        let scratch = tempfile::Builder::new().prefix("hermes-").tempdir_in("/tmp").unwrap();
        let mut user = Self { scratch, machine, variables: vec![("PATH", "/usr/bin:/bin".into())] };
        user.variables.extend([("HOME", user.path("")), (UNMANAGED.0, UNMANAGED.1.into())]);
        // The build folder may be closed to another user.
        let (binary, copy) = (env!("CARGO_BIN_EXE_hermes-mcp"), user.binary());
        if user.id().is_some() && fs::hard_link(binary, &copy).is_err() {
            assert!(Command::new("cp").arg(binary).arg(copy).status().unwrap().success());
        }
        if let Some(abi) = machine.landlock {
            let library = user.scratch.path().join("older.so");
            fs::write(&library, &*OLDER).unwrap();
            user.variables
                .extend([("LD_PRELOAD", library.display().to_string()), ("OLDER_LANDLOCK", abi.to_string())]);
        }
        user.variables.extend((!machine.has_broker).then(|| ("OLDER_NO_LISTENER", "1".into())));
        user.write("server.py", SERVER);
        user.write(".hermes/.env", "KEY=secret");
        user.write(".ssh/key", "secret");
        user
    }

    fn id(&self) -> Option<u32> {
        (self.machine.is_ordinary_user && rustix::process::getuid().is_root()).then_some(NOBODY)
    }

    fn binary(&self) -> PathBuf {
        self.id().map_or(env!("CARGO_BIN_EXE_hermes-mcp").into(), |_| self.scratch.path().join("hermes-mcp"))
    }

    pub fn path(&self, relative: &str) -> String {
        format!("{}/user/{relative}", self.scratch.path().display()).trim_end_matches('/').into()
    }

    pub fn write(&self, relative: &str, text: &str) -> String {
        let path = self.path(relative);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        self.own(&path);
        path
    }

    pub fn write_program(&self, relative: &str, text: &str) -> String {
        // By another process, or a child of another test could inherit it while it is open for writing.
        let (draft, path) = (self.write(&format!("{relative}.draft"), text), self.path(relative));
        assert!(Command::new("cp").args([&draft, &path]).status().unwrap().success());
        fs::remove_file(draft).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Makes a file, and the folders above it, the user's.
    pub fn own(&self, path: &str) {
        let parts = Path::new(path).ancestors().take_while(|it| it.starts_with(self.scratch.path()));
        parts.for_each(|part| lchown(part, self.id(), self.id()).unwrap());
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(self.variables.clone()).current_dir(self.path("")).stdin(Stdio::null());
        self.id().map(|id| command.uid(id).gid(id));
        command
    }

    pub fn hermes(&self, args: &[&str]) -> Command {
        let mut command = self.command(self.binary());
        command.args(args);
        command
    }

    /// Returns stdout followed by stderr.
    #[track_caller]
    pub fn run(&self, args: &[&str], succeeds: bool) -> String {
        let output = self.hermes(args).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.success(), succeeds, "{args:?}:\n{shown}");
        shown
    }

    pub fn entry(&self, sandbox: Value) -> Value {
        json!({"command": PYTHON, "args": [self.path("server.py")], "sandbox": sandbox})
    }

    /// Makes `entry` the config's one server, `s`.
    pub fn configure(&self, mut entry: Value) {
        entry["lifecycle"] = json!({"initial_retries": 0, "backoff_initial": "10ms"});
        let settings =
            json!({"malware_check": false, "restart_note": false, "startup_wait": "20s", "linger": 0});
        let draft =
            self.write("draft", &json!({"hermes_mcp": settings, "mcp_servers": {"s": entry}}).to_string());
        fs::rename(draft, self.path(".hermes/config.yaml")).unwrap();
    }

    pub fn start_entry(&self, entry: Value) -> Session {
        self.configure(entry);
        Session::open(self.hermes(&["run", "--server", "s"]))
    }

    pub fn start(&self, sandbox: Value) -> Session {
        self.start_entry(self.entry(sandbox))
    }
}

/// A client of a gateway that serves the test server.
pub struct Session {
    pub gateway: Child,
    lines: Receiver<String>,
}

impl Session {
    pub fn open(mut command: Command) -> Self {
        let mut gateway = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (send, lines)) = (BufReader::new(gateway.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| send.send(line)));
        let mut session = Self { gateway, lines };
        let client = json!({"name": "test", "version": "1"});
        session.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        session
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.gateway.stdin.as_ref().unwrap(), "{request}").unwrap();
        loop {
            let message: Value = serde_json::from_str(&self.lines.recv_timeout(TIMEOUT).unwrap()).unwrap();
            if message["id"] == 1 {
                return message;
            }
        }
    }

    /// `what` is the name of an attempt, and its arguments.
    pub fn attempt(&mut self, what: Value) -> String {
        let reply = self.request("tools/call", json!({"name": "try", "arguments": {"what": what}}));
        reply["result"]["content"][0]["text"].as_str().map_or_else(|| reply.to_string(), Into::into)
    }

    #[track_caller]
    pub fn assert_can(&mut self, attempts: &[Value]) {
        for what in attempts {
            let outcome = self.attempt(what.clone());
            assert!(!outcome.starts_with("failed") && !outcome.contains("error"), "{what}: {outcome}");
        }
    }

    /// Only a refusal counts, not a file or a listener that is missing.
    #[track_caller]
    pub fn assert_cannot(&mut self, attempts: &[Value]) {
        for what in attempts {
            let outcome = self.attempt(what.clone());
            let refusals = ["EACCES", "EPERM", "EXDEV", "ENOSYS", "ENOTSUP", "EOPNOTSUPP"];
            assert!(refusals.iter().any(|it| outcome == format!("failed: {it}")), "{what}: {outcome}");
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.gateway.stdin.take();
        let _ = self.gateway.wait();
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
