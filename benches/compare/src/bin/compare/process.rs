//! A program under measurement: its life, which has a limit, and what the kernel says of it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::machine::entry;

/// After this a program is killed, which ends any wait for its output.
const LONGEST_LIFE: Duration = Duration::from_secs(120);
const LONGEST_STOP: Duration = Duration::from_secs(10);

pub struct Process {
    id: u32,
    stderr: NamedTempFile,
    /// The thread that owns the child, and a channel whose end tells it to stop the child.
    keeper: Option<(JoinHandle<()>, Sender<()>)>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<(Self, ChildStdin, ChildStdout)> {
        let stderr = NamedTempFile::new()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen()?);
        let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let (id, (in_use, released)) = (child.id(), mpsc::channel());
        let keeper = thread::spawn(move || {
            let _ = released.recv_timeout(LONGEST_LIFE);
            stop(child);
        });
        Ok((Self { id, stderr, keeper: Some((keeper, in_use)) }, input, output))
    }

    /// Adds the end of what the program has written to stderr.
    pub fn explain(&self, error: Error) -> Error {
        let said = fs::read_to_string(&self.stderr).unwrap_or_default();
        let lines: Vec<_> = said.lines().map(|line| format!("\n  {line:.300}")).collect();
        anyhow!("{error:#}{}", lines[lines.len().saturating_sub(8)..].concat())
    }

    pub fn is_running(&self) -> bool {
        self.resident_bytes().is_ok()
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        self.memory("VmRSS")
    }

    pub fn peak_bytes(&self) -> Result<f64> {
        self.memory("VmHWM")
    }

    /// What is resident and not a page of a program or library, which all processes that run it share.
    pub fn private_bytes(&self) -> Result<f64> {
        self.memory("RssAnon")
    }

    /// That of the program and its children, but for `server`. A page that several processes map is divided among them.
    pub fn proportional_bytes(&self, server: &Path) -> Result<f64> {
        let mut ids = vec![self.id.to_string()];
        for thread in fs::read_dir(format!("/proc/{}/task", self.id))? {
            // A thread may have ended meanwhile.
            let children = fs::read_to_string(thread?.path().join("children")).unwrap_or_default();
            ids.extend(children.split_whitespace().map(String::from));
        }
        ids.retain(|id| fs::read_link(format!("/proc/{id}/exe")).is_ok_and(|program| program != server));
        let bytes =
            |id| Ok(number(&fs::read_to_string(format!("/proc/{id}/smaps_rollup"))?, "Pss")? as f64 * 1024.0);
        ids.iter().map(bytes).sum()
    }

    fn memory(&self, name: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id))?;
        Ok(number(&status, name)? as f64 * 1024.0)
    }

    /// How often each thread has left the processor.
    pub fn context_switches(&self) -> Result<BTreeMap<OsString, u64>> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id))?.map(|thread| {
            let thread = thread?;
            let status = fs::read_to_string(thread.path().join("status"))?;
            let count = |kind| number(&status, kind);
            Ok((thread.file_name(), count("voluntary_ctxt_switches")? + count("nonvoluntary_ctxt_switches")?))
        });
        threads.collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some((keeper, in_use)) = self.keeper.take() {
            drop(in_use);
            let _ = keeper.join();
        }
    }
}

fn stop(mut child: Child) {
    let _ = kill_process(Pid::from_child(&child), Signal::TERM);
    let deadline = Instant::now() + LONGEST_STOP;
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    let _ = child.kill();
    let _ = child.wait();
}

fn number(status: &str, name: &str) -> Result<u64> {
    Ok(entry(status, name).context("the program has exited")?.trim_end_matches(" kB").parse()?)
}
