//! An agent's end of `run --shared`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use crate::{Result, TIMEOUT};

/// Dropping it kills the process.
pub struct Client {
    process: Child,
    replies: Receiver<Value>,
}

impl Client {
    pub fn start(home: &Path) -> Result<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hermes-mcp"));
        command
            .args(["run", "--shared"])
            .current_dir(home)
            .env_clear()
            .env("HERMES_HOME", home)
            .env("HOME", home);
        let log = tempfile::NamedTempFile::new()?;
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?).spawn()?;
        let (output, (sender, replies)) = (process.stdout.take().ok_or("it has no output")?, mpsc::channel());
        thread::spawn(move || {
            let messages = BufReader::new(output)
                .lines()
                .map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
            messages.filter(|message| message.get("id").is_some()).try_for_each(|reply| sender.send(reply))
        });
        let mut client = Self { process, replies };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
        if client.send("hello", "initialize", hello).is_err() || client.reply().is_none() {
            let (status, said) = (client.process.try_wait()?, fs::read_to_string(log.path())?);
            return Err(format!("the gateway did not greet (exit status {status:?}): {said}").into());
        }
        Ok(client)
    }

    pub fn send(&mut self, id: impl Into<Value>, method: &str, params: Value) -> Result<()> {
        let request = json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params});
        let input = self.process.stdin.as_mut().ok_or("it has no input")?;
        Ok(input.write_all(format!("{request}\n").as_bytes())?)
    }

    pub fn reply(&self) -> Option<Value> {
        self.replies.recv_timeout(TIMEOUT).ok()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
