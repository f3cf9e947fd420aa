//! A child's process group.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::sync::watch;
use tokio::time::sleep;

use super::growing_pipe::GrowingPipe;
use super::pipe::{Pipes, Receiver, Sender, turn_to_spawn};
use super::watchdog::{Watchdog, Watched};
use crate::util::offload::off_thread;

/// Nothing announces that a group has emptied, so a teardown with stragglers has to look.
const STRAGGLER_CHECK: Duration = Duration::from_millis(20);

/// A child that has just been started.
pub(crate) struct Started<End> {
    pub child: Pid,
    pub group: Pid,
    /// Reaps it.
    pub end: End,
}

pub(crate) struct Tree {
    child: Pid,
    group: Pid,
    /// Once the group has been seen empty its id may be reused, and it is never signalled again.
    is_gone: AtomicBool,
    _watched: Watched,
}

impl Tree {
    /// `ended` is told how the child itself has ended.
    pub(crate) fn spawn(
        command: Command,
        watchdog: &Arc<Watchdog>,
        ended: watch::Sender<Option<io::Result<ExitStatus>>>,
    ) -> io::Result<(Self, Pipes)> {
        Self::spawn_by(command, watchdog, ended, |mut command| {
            command.process_group(0);
            let mut child = tokio::process::Command::from(command).spawn()?;
            let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
            let id = id.ok_or(io::ErrorKind::InvalidData)?;
            Ok(Started { child: id, group: id, end: async move { child.wait().await } })
        })
    }

    /// `start` is given the command with its pipes, and must start it in a new process group.
    pub(crate) fn spawn_by<End: Future<Output = io::Result<ExitStatus>> + Send + 'static>(
        mut command: Command,
        watchdog: &Arc<Watchdog>,
        ended: watch::Sender<Option<io::Result<ExitStatus>>>,
        start: impl FnOnce(Command) -> io::Result<Started<End>>,
    ) -> io::Result<(Self, Pipes)> {
        let _alone = turn_to_spawn();
        // Made here, since the watchdog must know them before the child exists.
        let ((their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let pipes = Pipes {
            stdin: GrowingPipe::new(Sender::from_owned_fd(stdin.into())?),
            stdout: GrowingPipe::new(Receiver::from_owned_fd(stdout.into())?),
            stderr: Receiver::from_owned_fd(stderr.into())?,
        };
        let _starting =
            watchdog.watch_pipes([their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()])?;
        command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
        let Started { child, group, end } = start(command)?;
        let _watched = watchdog.watch_group(group);
        // Each poll of `wait` is a system call, so it gets a task that no frame wakes.
        tokio::spawn(async move { ended.send_replace(Some(end.await)) });
        Ok((Self { child, group, is_gone: AtomicBool::new(false), _watched }, pipes))
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.as_raw_nonzero().get().unsigned_abs()
    }

    pub(crate) fn ask_to_end(&self) {
        self.signal(Signal::TERM);
    }

    pub(crate) fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// For after the child's own end.
    pub(crate) async fn emptied(&self) {
        let group = self.group;
        while !self.is_gone.load(Relaxed)
            && test_kill_process_group(group) != Err(Errno::SRCH)
            && off_thread(move || has_living_member(group)).await
        {
            sleep(STRAGGLER_CHECK).await;
        }
        self.is_gone.store(true, Relaxed);
    }

    fn signal(&self, signal: Signal) {
        if !self.is_gone.load(Relaxed) {
            let _ = kill_process_group(self.group, signal);
        }
    }
}

impl Drop for Tree {
    /// After a complete stop this does nothing. Otherwise the runtime is going away.
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("it exited with status {code}"),
        (None, Some(signal)) => format!("it was killed by signal {signal}"),
        (None, None) => format!("it ended ({status})"),
    }
}

/// Zombies count as members of a group, and in a container without an init nobody reaps orphans.
#[cfg(target_os = "linux")]
fn has_living_member(group: Pid) -> bool {
    let Ok(processes) = procfs::process::all_processes() else { return true };
    // A zombie with more than one thread has lost only its main one.
    let mut stats = processes.filter_map(|process| process.ok()?.stat().ok());
    stats.any(|stat| stat.pgrp == group.as_raw_nonzero().get() && (stat.state != 'Z' || stat.num_threads > 1))
}

#[cfg(not(target_os = "linux"))]
fn has_living_member(_: Pid) -> bool {
    true
}
