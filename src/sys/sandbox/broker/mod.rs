//! Answers the system calls that the filter cannot judge, because it cannot follow their pointers.
//!
//! The caller's other threads may change its memory and descriptors at any time. So the broker copies what a call
//! names, judges the copy, and carries the call out itself. Only a call that is judged by plain numbers goes on.

mod caller;
mod files;
mod groups;
mod sockets;

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompy::{ReceiveNotificationError, SeccompNotif, continue_syscall, fail_syscall, return_syscall};

use self::caller::Caller;
pub(super) use self::files::SYS_RENAMEAT;
use super::rules::Rules;

/// A `connect` may block, so each has a thread.
const MOST_CONNECTS: usize = 256;

/// Its thread ends when this is dropped, or when no confined process is left.
pub(crate) struct Broker {
    _stop: PipeWriter,
}

struct Shared {
    listener: OwnedFd,
    rules: Rules,
    group: Pid,
}

impl Broker {
    pub(super) fn start(listener: OwnedFd, rules: Rules, group: Pid) -> io::Result<Self> {
        let (stopped, _stop) = io::pipe()?;
        let shared = Arc::new(Shared { listener, rules, group });
        thread::Builder::new().name("sandbox".into()).spawn(move || {
            if let Err(error) = serve(&shared, &stopped) {
                tracing::warn!("a sandbox refuses more than it should from now on: {error}");
            }
        })?;
        Ok(Self { _stop })
    }
}

/// Binds this thread and what it starts. With `no_new_privs`, not even a program that root runs gets them back.
pub(super) fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn serve(shared: &Arc<Shared>, stopped: &PipeReader) -> io::Result<()> {
    // What it does for the server, it does with the server's rights.
    drop_capabilities()?;
    loop {
        let mut watched = [PollFd::new(&shared.listener, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        if !watched[0].revents().contains(PollFlags::IN) || !watched[1].revents().is_empty() {
            return Ok(());
        }
        match seccompy::receive_notification(shared.listener.as_raw_fd()) {
            Ok(call) => answer(shared, call),
            Err(ReceiveNotificationError::Interrupted | ReceiveNotificationError::Unknown(libc::EINTR)) => {}
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}

fn answer(shared: &Arc<Shared>, call: SeccompNotif) {
    match i64::from(call.data.nr) {
        libc::SYS_connect if Arc::strong_count(shared) > MOST_CONNECTS => {
            shared.finish(call, Err(Errno::AGAIN))
        }
        libc::SYS_connect => {
            let theirs = shared.clone();
            if thread::Builder::new().spawn(move || theirs.carry_out(call, sockets::connect)).is_err() {
                shared.finish(call, Err(Errno::AGAIN));
            }
        }
        libc::SYS_listen => shared.carry_out(call, sockets::listen),
        libc::SYS_setpriority | libc::SYS_ioprio_set => shared.allow_within_group(call, 1),
        libc::SYS_kill if call.data.args[0] as i32 <= 0 => {
            shared.finish(call, groups::signal(call, shared.group))
        }
        libc::SYS_kill
        | libc::SYS_tkill
        | libc::SYS_tgkill
        | libc::SYS_rt_sigqueueinfo
        | libc::SYS_rt_tgsigqueueinfo
        | libc::SYS_prlimit64
        | libc::SYS_sched_setaffinity
        | libc::SYS_sched_setattr
        | libc::SYS_sched_setparam
        | libc::SYS_sched_setscheduler => {
            shared.allow_within_group(call, 0);
        }
        _ => shared.carry_out(call, files::change),
    }
}

impl Shared {
    fn carry_out(&self, call: SeccompNotif, action: fn(&Caller<'_>, &Rules) -> Result<(), Errno>) {
        self.finish(call, Caller::of(call, &self.listener).and_then(|caller| action(&caller, &self.rules)));
    }

    /// For a call whose argument at `index` is a process or a thread.
    fn allow_within_group(&self, call: SeccompNotif, index: usize) {
        let target = call.data.args[index] as i32;
        let group = (target > 0).then(|| nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(target))));
        match group {
            Some(Ok(group)) if group.as_raw() == self.group.as_raw_nonzero().get() => {
                let _ = seccompy::send_response(self.listener.as_raw_fd(), continue_syscall(call));
            }
            Some(Ok(_)) => self.finish(call, Err(Errno::PERM)),
            Some(Err(_)) | None => self.finish(call, Err(Errno::SRCH)),
        }
    }

    fn finish(&self, call: SeccompNotif, outcome: Result<(), Errno>) {
        let response = match outcome {
            Ok(()) => return_syscall(call, 0),
            Err(errno) => fail_syscall(call, errno.raw_os_error() as u16),
        };
        // It fails if the caller has been killed since.
        let _ = seccompy::send_response(self.listener.as_raw_fd(), response);
    }
}
