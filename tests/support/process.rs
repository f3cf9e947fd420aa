//! Looking at and signalling processes by id.

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use super::wait_until;

/// A zombie counts as dead: it holds nothing, and an orphan may never be reaped in a container.
pub fn is_alive(pid: u32) -> bool {
    state(pid).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

#[track_caller]
pub fn wait_until_dead(pid: u32) {
    wait_until(&format!("the end of process {pid}"), || !is_alive(pid));
}

#[track_caller]
pub fn signal(pid: u32, signal: Signal) {
    kill_process(id(pid), signal).expect("the process exists");
}

#[track_caller]
pub fn signal_group(leader: u32, signal: Signal) {
    kill_process_group(id(leader), signal).expect("the group exists");
}

#[track_caller]
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    wait_until_dead(pid);
}

#[track_caller]
pub fn freeze(pid: u32) {
    signal(pid, Signal::STOP);
    wait_until("the process to stop", || state(pid) == Some('T'));
}

/// Kills the process only if its command line shows that the id has not passed to a stranger.
pub fn kill_if_marked(pid: u32, mark: &str) {
    if command_line(pid).is_some_and(|line| line.contains(mark)) {
        _ = kill_process(id(pid), Signal::KILL);
    }
}

fn id(pid: u32) -> Pid {
    pid.try_into().ok().and_then(Pid::from_raw).expect("a process id")
}

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
use portable::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    pub(super) fn state(pid: u32) -> Option<char> {
        status(pid, "State")?.chars().next()
    }

    pub fn command_line(pid: u32) -> Option<String> {
        fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()
    }

    /// Zombies included.
    pub fn children(parent: u32) -> Vec<u32> {
        let entries = fs::read_dir("/proc").expect("/proc is mounted");
        let pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(|&pid| status(pid, "PPid") == Some(parent.to_string())).collect()
    }

    /// The living processes whose working directory this is.
    pub fn working_in(folder: &std::path::Path) -> Vec<u32> {
        let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
        let inside =
            entries.filter(|entry| fs::read_link(entry.path().join("cwd")).is_ok_and(|it| it == folder));
        inside.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn open_descriptors(pid: u32) -> usize {
        fs::read_dir(format!("/proc/{pid}/fd")).expect("the process exists").count()
    }

    pub fn watches_files(pid: u32) -> bool {
        let infos = fs::read_dir(format!("/proc/{pid}/fdinfo")).expect("the process exists").flatten();
        infos.filter_map(|info| fs::read_to_string(info.path()).ok()).any(|info| info.contains("inotify wd:"))
    }

    pub fn peak_memory_mib(pid: u32) -> u64 {
        let peak = status(pid, "VmHWM").expect("the process exists");
        peak.trim_end_matches(" kB").parse::<u64>().expect("a size in kB") / 1024
    }

    fn status(pid: u32, field: &str) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().into()))
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::process::Command;

    pub fn state(pid: u32) -> Option<char> {
        ps(pid, "state=")?.trim().chars().next()
    }

    pub fn command_line(pid: u32) -> Option<String> {
        ps(pid, "command=")
    }

    fn ps(pid: u32, column: &str) -> Option<String> {
        let output = Command::new("ps").args(["-ww", "-o", column, "-p", &pid.to_string()]).output();
        String::from_utf8(output.expect("ps runs").stdout).ok()
    }
}
