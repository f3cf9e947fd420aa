//! A client that writes its requests, and reads the replies when it likes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::cli::{self, Running};
use crate::gateway::LEGACY;
use crate::reply::Reply;
use crate::support::Home;

pub struct Pipeline {
    pub process: Running,
    output: BufReader<ChildStdout>,
    calls: u64,
}

impl Pipeline {
    pub fn greet(command: &mut Command) -> Self {
        let mut process = Running::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut pipeline =
            Self { output: BufReader::new(process.0.stdout.take().unwrap()), process, calls: 0 };
        pipeline.send("initialize", json!({"protocolVersion": LEGACY, "capabilities": {}}));
        pipeline.reply().result();
        pipeline
    }

    pub fn call(&mut self, tool: &str, arguments: Value) {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    fn send(&mut self, method: &str, params: Value) {
        self.calls += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params});
        self.process.0.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
    }

    pub fn reply(&mut self) -> Reply {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        Reply { line }
    }

    /// Closes its input, and then takes longer over a large reply than any fixed wait for it.
    pub fn assert_slow_reader_gets_all(mut self) {
        const BYTES: usize = 4 << 20;
        self.call("demo__big", json!({"bytes": BYTES}));
        self.process.0.stdin = None;
        let mut heard = Vec::new();
        while self.output.by_ref().take(1 << 16).read_to_end(&mut heard).unwrap() > 0 {
            std::thread::sleep(Duration::from_millis(200));
        }
        assert_eq!(Reply { line: String::from_utf8(heard).unwrap() }.text().len(), BYTES);
        assert_eq!(self.process.wait().code(), Some(0));
    }
}

#[test]
fn a_large_reply_outlasts_the_end_of_the_input() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    Pipeline::greet(&mut cli::command(&home, &["run"])).assert_slow_reader_gets_all();
}

#[test]
fn a_client_that_neither_reads_nor_writes_is_left() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    let mut client = Pipeline::greet(&mut cli::command(&home, &["run"]));
    client.call("demo__big", json!({"bytes": 1 << 20}));
    client.process.0.stdin = None;
    assert_eq!(client.process.wait().code(), Some(0));
}
