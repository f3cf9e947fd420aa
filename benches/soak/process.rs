//! What the kernel says of this process and its children.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use crate::Result;

#[derive(Clone, Copy)]
pub struct Usage {
    pub descriptors: usize,
    pub memory_kib: usize,
    pub children: usize,
}

impl Usage {
    pub fn now() -> Result<Self> {
        let memory = status(std::process::id(), "VmRSS").ok_or("there is no /proc")?;
        Ok(Self {
            descriptors: fs::read_dir("/proc/self/fd")?.count(),
            memory_kib: memory.trim_end_matches(" kB").parse()?,
            children: children().len(),
        })
    }
}

/// Zombies included.
pub fn children() -> Vec<u32> {
    all().filter(|&pid| is_our_child(pid)).collect()
}

/// The living processes with this temporary folder on their command line, and whether each is a daemon.
pub fn naming(folder: &Path) -> Vec<(u32, bool)> {
    let describe = |pid| {
        let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        line.contains(folder.to_str()?).then(|| (pid, line.contains("\0daemon\0")))
    };
    all().filter_map(describe).collect()
}

pub fn peak_mib(pid: u32) -> Option<usize> {
    Some(status(pid, "VmHWM")?.trim_end_matches(" kB").parse::<usize>().ok()? / 1024)
}

fn all() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Signals a server that the hub has reported, unless it is gone: its id may be a stranger's by now.
pub fn strike(pid: u32, signal: Signal) -> bool {
    is_our_child(pid) && self::signal(pid, signal)
}

pub fn signal(pid: u32, signal: Signal) -> bool {
    let target = i32::try_from(pid).ok().and_then(Pid::from_raw);
    target.is_some_and(|target| kill_process(target, signal).is_ok())
}

fn is_our_child(pid: u32) -> bool {
    status(pid, "PPid") == Some(std::process::id().to_string())
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().into()))
}
