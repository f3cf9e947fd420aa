//! Reading what a fixture recorded. `tests/fixture/ledger.rs` lists the events.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::{process, wait_until};

/// The record of every process that has run under one server name. Each method reads it afresh.
pub struct Ledger(pub(super) PathBuf);

#[derive(Debug)]
pub struct Event {
    pub kind: String,
    pub pid: u32,
    pub detail: Value,
}

impl Ledger {
    pub fn events(&self) -> Vec<Event> {
        let bytes = fs::read(&self.0).unwrap_or_default();
        // The last line may still be on its way.
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        lines.filter_map(Event::parse).collect()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<Event> {
        self.events().into_iter().filter(|event| event.kind == kind).collect()
    }

    /// The id of each server process, oldest first.
    pub fn starts(&self) -> Vec<u32> {
        self.of_kind("start").iter().map(|event| event.pid).collect()
    }

    /// Servers and wrappers that are still running.
    pub fn survivors(&self) -> Vec<u32> {
        let started = self.events().into_iter().filter(|event| matches!(&*event.kind, "start" | "wrapper"));
        started.map(|event| event.pid).filter(|&pid| process::is_alive(pid)).collect()
    }

    /// Every line that the server read, exactly as it was sent.
    pub fn lines(&self) -> Vec<String> {
        self.of_kind("received").iter().filter_map(|event| event.detail.as_str().map(Into::into)).collect()
    }

    pub fn messages(&self) -> Vec<Value> {
        self.lines().iter().map(|line| serde_json::from_str(line).expect("servers are sent JSON")).collect()
    }

    /// The requests or notifications with this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.messages().into_iter().filter(|message| message["method"] == method).collect()
    }

    /// How many times the tool began to run.
    pub fn runs(&self, tool: &str) -> usize {
        self.of_kind("call").iter().filter(|event| event.detail["tool"] == tool).count()
    }

    #[track_caller]
    pub fn wait_for_runs(&self, tool: &str, count: usize) {
        wait_until(&format!("run {count} of `{tool}`"), || self.runs(tool) >= count);
    }
}

impl Event {
    /// `None` for a line that was cut short when its process was killed.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut row: Value = serde_json::from_slice(line).ok()?;
        let pid = row["pid"].as_u64()?.try_into().ok()?;
        Some(Self { kind: row["event"].as_str()?.into(), pid, detail: row["detail"].take() })
    }
}
