//! A child's pipes, and how much of what was written to one is unread.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, MutexGuard};

use rustix::event::{PollFd, PollFlags, Timespec};
pub(crate) use tokio::net::unix::pipe::{Receiver, Sender};

use super::growing_pipe::GrowingPipe;
use crate::util::sync::lock;

pub(crate) struct Pipes {
    pub stdin: GrowingPipe<Sender>,
    pub stdout: GrowingPipe<Receiver>,
    pub stderr: Receiver,
}

/// macOS has no `pipe2`, so a child that is spawned while another's pipes are made would keep those open.
pub(super) fn turn_to_spawn() -> Option<MutexGuard<'static, ()>> {
    static SPAWNING: Mutex<()> = Mutex::new(());
    cfg!(target_os = "macos").then(|| lock(&SPAWNING))
}

/// A second descriptor for a pipe's writing end. While it lives, the reader sees no end of input.
pub(crate) struct Gauge(OwnedFd);

pub(crate) struct Unread {
    pub bytes: u64,
    /// Nobody is left who could read them.
    pub is_final: bool,
}

impl Gauge {
    pub(crate) fn of(pipe: &GrowingPipe<Sender>) -> io::Result<Self> {
        pipe.as_fd().try_clone_to_owned().map(Self)
    }

    /// Only Linux counts for a pipe's writing end. Elsewhere all that was written is taken as read.
    pub(crate) fn unread(&self) -> Unread {
        // In this order: once the readers are gone, the count can no longer change.
        let is_final = self.has_no_reader();
        let bytes =
            if cfg!(target_os = "linux") { rustix::io::ioctl_fionread(&self.0).unwrap_or(0) } else { 0 };
        Unread { bytes, is_final }
    }

    fn has_no_reader(&self) -> bool {
        let mut watched = [PollFd::new(&self.0, PollFlags::OUT)];
        rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched.iter().any(|pipe| pipe.revents().intersects(PollFlags::ERR | PollFlags::HUP))
    }
}
