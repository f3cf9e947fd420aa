//! Ends the servers' process groups if the host dies without doing so, even by `kill -9`.
//!
//! The watchdog is one shell that reads a pipe. The kernel closes that pipe however the host ends, and a
//! shell needs no binary of ours, so a library host is covered too.

use std::collections::HashSet;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use rustix::process::Pid;

use crate::util::sync::lock;

/// A group is dropped from the list as soon as it is seen empty, since its id may then be reused.
const SCRIPT: &str = r#"
trap '' HUP INT QUIT TERM PIPE
groups=' '
while read -r verb group; do
  case "$verb$groups" in
    +*) groups="$groups$group " ;;
    -*" $group "*) groups="${groups%%" $group "*} ${groups#*" $group "}" ;;
  esac
done
signal() {
  left=
  for group in $groups; do kill -s "$1" -- "-$group" && left="$left $group"; done
  groups=$left
  [ -n "$groups" ] || exit 0
}
signal TERM
tenths=0
while [ "$tenths" -lt 30 ]; do command -p sleep 0.1; signal 0; tenths=$((tenths + 1)); done
signal KILL
"#;

/// One for each hub. Its shell starts with the first server and ends when this is dropped.
#[derive(Default)]
pub(crate) struct Watchdog(Mutex<WatchdogState>);

#[derive(Default)]
struct WatchdogState {
    groups: HashSet<Pid>,
    shell: Option<(async_process::Child, PipeWriter)>,
}

impl Watchdog {
    /// Makes sure that the shell runs, so that a new group is without cover only for the time of one write.
    pub(crate) fn wake(&self) {
        let mut state = lock(&self.0);
        if state.shell.as_mut().is_some_and(|(shell, _)| matches!(shell.try_status(), Ok(None))) {
            return;
        }
        state.shell = start_shell()
            .inspect_err(|error| tracing::warn!("servers may outlive this process: no watchdog: {error}"))
            .ok();
        for group in state.groups.clone() {
            state.emit('+', group);
        }
    }

    pub(crate) fn watch(&self, group: Pid) {
        let mut state = lock(&self.0);
        state.groups.insert(group);
        state.emit('+', group);
    }

    pub(crate) fn forget(&self, group: Pid) {
        let mut state = lock(&self.0);
        state.groups.remove(&group);
        state.emit('-', group);
    }
}

impl WatchdogState {
    fn emit(&mut self, verb: char, group: Pid) {
        if let Some((_, pipe)) = &mut self.shell {
            // If the shell has been killed, the next spawn replaces it and repeats the list.
            let _ = pipe.write_all(format!("{verb} {}\n", group.as_raw_nonzero()).as_bytes());
        }
    }
}

fn start_shell() -> io::Result<(async_process::Child, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    // A stopped shell must not be able to block the hub.
    rustix::io::ioctl_fionbio(&writer, true)?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT, "hermes-mcp-watchdog"]).env_clear().current_dir("/").process_group(0);
    let shell = async_process::Command::from(command)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok((shell, writer))
}
