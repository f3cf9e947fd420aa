//! A transcript of commands in a temporary home.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::process::Command;

use crate::cli::{self, Outcome};
use crate::support::{Home, fixture};

/// `hermes-mcp` and `fixture` are all that is on its `PATH`, so that entries read the same everywhere.
pub struct Session {
    pub home: Home,
    transcript: String,
}

impl Session {
    pub fn new() -> Self {
        let home = Home::new();
        let bin = home.scratch().join("bin");
        fs::create_dir(&bin).unwrap();
        symlink(cli::BINARY, bin.join("hermes-mcp")).unwrap();
        symlink(fixture(), bin.join("fixture")).unwrap();
        Self { home, transcript: String::new() }
    }

    pub fn with_config(text: &str) -> Self {
        let session = Self::new();
        session.write("home/config.yaml", text, 0o600);
        session
    }

    pub fn write(&self, file: &str, text: &str, mode: u32) {
        let file = self.home.scratch().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, Permissions::from_mode(mode)).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home.scratch().join(file)).unwrap_or_else(|_| "(no such file)\n".into())
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = cli::command(&self.home, &[]);
        command.args(shlex::split(line).unwrap()).env("PATH", self.home.scratch().join("bin"));
        command
    }

    /// Records the command, its stdout, its stderr behind `!`, and any exit code but zero.
    pub fn run(&mut self, line: &str) -> Outcome {
        let outcome = cli::finish(&mut self.command(line));
        self.transcript += &format!("$ hermes-mcp {line}\n{}", outcome.stdout);
        self.transcript
            .extend(outcome.stderr.lines().map(|line| format!("! {line}").trim_end().to_owned() + "\n"));
        if outcome.code != Some(0) {
            self.transcript += &format!("[exit {}]\n", outcome.code.unwrap());
        }
        self.transcript.push('\n');
        outcome
    }

    pub fn run_all(&mut self, lines: &[&str]) {
        for line in lines {
            self.run(line);
        }
    }

    pub fn show(&mut self, file: &str) {
        self.transcript += &format!("$ cat {file}\n{}\n", self.read(file));
    }

    pub fn transcript(&self) -> String {
        let resolved = self.home.scratch().canonicalize().unwrap();
        let text = self.transcript.replace(resolved.to_str().unwrap(), "~");
        let text = text.replace(self.home.scratch().to_str().unwrap(), "~");
        // It depends on the machine.
        let sandbox = regex::Regex::new("note +(a|no) sandbox .*\n( {8}.*\n)*").unwrap();
        let text = sandbox.replace_all(&text, "");
        regex::Regex::new("[0-9]+ ms").unwrap().replace_all(&text, "N ms").into()
    }
}
