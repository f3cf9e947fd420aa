//! Ends the servers' process groups if the host dies without doing so, even by `kill -9`.
//!
//! The watchdog is one shell that reads a pipe. The kernel closes that pipe however the host ends, and a
//! shell needs no binary of ours, so a library host is covered too.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::Pid;
use tokio::time::{Instant, sleep_until};

use super::pipe::turn_to_spawn;
use crate::util::offload::off_thread;
use crate::util::sync::lock;

/// An entry is a group, or `a|b|c`: the inodes of the pipes of a server that is being started, whose id is not known
/// yet. A child holds our pipe until it has loaded its program, so at the end of the input it has those pipes.
/// Process 1 never matches, since to `kill` its group means every process.
///
/// To take an entry out costs the square of its distance from the front, so pipes, which go at once, are put there.
///
/// A group is dropped from the list as soon as it is seen empty, since its id may then be reused. Nothing here may
/// bear the program's name, or `pkill -f` with that name would take the watchdog too.
const SCRIPT: &str = r#"
trap '' HUP INT QUIT TERM PIPE
all=' '
while read -r verb entry; do
  case "$verb$entry/$all" in
    +*'|'*/*) all=" $entry$all" ;;
    +*) all="$all$entry " ;;
    -*" $entry "*) all="${all%%" $entry "*} ${all#*" $entry "}" ;;
  esac
done
groups= pipes=
for entry in $all; do
  case "$entry" in *'|'*) pipes="$pipes|$entry" ;; *) groups="$groups $entry" ;; esac
done
if [ -n "$pipes" ]; then
  groups="$groups $(command -p ls -l /proc/[0-9]*/fd/[012] |
    command -p sed -En "s,^[^/]*/proc/([2-9]|[1-9][0-9]+)/fd/. -> pipe:\[(${pipes#|})\]\$,\1,p")"
fi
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

/// A shell that was killed is replaced, but not more often than this.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

/// One for each hub. Its shell starts with the first server and ends when this is dropped.
#[derive(Default)]
pub(crate) struct Watchdog(Mutex<WatchdogState>);

#[derive(Default)]
struct WatchdogState {
    entries: HashSet<String>,
    shell: Option<ShellInput>,
}

/// Our end of a shell's pipe. It is listed in `SHELL_INPUTS` while it is open.
struct ShellInput(PipeWriter);

static SHELL_INPUTS: Mutex<BTreeSet<RawFd>> = Mutex::new(BTreeSet::new());

/// For a child of `fork`, which must let go of these: a watchdog waits until nobody holds its pipe.
pub fn inherited_watchdog_pipes() -> Vec<RawFd> {
    // The thread that may have held the lock is not in this process.
    SHELL_INPUTS.try_lock().map(|all| all.iter().copied().collect()).unwrap_or_default()
}

impl ShellInput {
    fn new(pipe: PipeWriter) -> Self {
        lock(&SHELL_INPUTS).insert(pipe.as_raw_fd());
        Self(pipe)
    }
}

impl Drop for ShellInput {
    fn drop(&mut self) {
        lock(&SHELL_INPUTS).remove(&self.0.as_raw_fd());
    }
}

/// What the watchdog ends with the host, until this is dropped.
pub(super) struct Watched {
    watchdog: Arc<Watchdog>,
    entry: String,
}

impl Watchdog {
    /// Covers a child from before its spawn, by its ends of these pipes. It blocks if it has to start the shell.
    pub(super) fn watch_pipes(self: &Arc<Self>, pipes: [BorrowedFd<'_>; 3]) -> io::Result<Watched> {
        self.start_shell();
        let inodes = pipes.iter().map(|pipe| Ok(rustix::fs::fstat(pipe)?.st_ino.to_string()));
        Ok(self.watch(inodes.collect::<io::Result<Vec<_>>>()?.join("|")))
    }

    pub(super) fn watch_group(self: &Arc<Self>, group: Pid) -> Watched {
        self.watch(group.as_raw_nonzero().to_string())
    }

    fn watch(self: &Arc<Self>, entry: String) -> Watched {
        let mut state = lock(&self.0);
        state.emit('+', &entry);
        state.entries.insert(entry.clone());
        Watched { watchdog: self.clone(), entry }
    }

    /// Does nothing if it runs.
    fn start_shell(self: &Arc<Self>) {
        let mut state = lock(&self.0);
        if state.shell.is_some() {
            return;
        }
        let (mut shell, pipe) = match spawn_shell() {
            Ok(started) => started,
            Err(error) => return tracing::warn!("servers may outlive this process: no watchdog: {error}"),
        };
        state.shell = Some(pipe);
        state.entries.iter().for_each(|entry| state.emit('+', entry));
        let (watchdog, began) = (Arc::downgrade(self), Instant::now());
        tokio::spawn(async move {
            shell.wait().await.ok()?;
            lock(&watchdog.upgrade()?.0).shell = None;
            sleep_until(began + SHORTEST_LIFE).await;
            off_thread(move || {
                let _alone = turn_to_spawn();
                watchdog.upgrade().map(|watchdog| watchdog.start_shell())
            })
            .await
        });
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let mut state = lock(&self.watchdog.0);
        state.entries.remove(&self.entry);
        state.emit('-', &self.entry);
    }
}

impl WatchdogState {
    fn emit(&self, verb: char, entry: &str) {
        if let Some(mut pipe) = self.shell.as_ref().map(|input| &input.0) {
            // If the shell has been killed, its successor is given the whole list.
            let _ = pipe.write_all(format!("{verb} {entry}\n").as_bytes());
        }
    }
}

fn spawn_shell() -> io::Result<(tokio::process::Child, ShellInput)> {
    let (reader, writer) = io::pipe()?;
    // A stopped shell must not be able to block the hub.
    rustix::io::ioctl_fionbio(&writer, true)?;
    let writer = ShellInput::new(writer);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT, "orphan-watchdog"]).env_clear().current_dir("/").process_group(0);
    let shell = tokio::process::Command::from(command)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok((shell, writer))
}
