//! The thread that waits in a system call, and what its arguments mean.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{AT_FDCWD, c_long};
use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat, openat2};
use rustix::io::{Errno, pread};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use seccompy::SeccompNotif;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub(super) struct Caller<'a> {
    call: SeccompNotif,
    listener: &'a OwnedFd,
    /// Its folder in `/proc`, which stays its own even if its id is given to another.
    folder: OwnedFd,
}

/// A file that is held, so that it stays the same one whatever happens to its path.
pub(super) struct Held(pub OwnedFd);

impl<'a> Caller<'a> {
    pub(super) fn of(call: SeccompNotif, listener: &'a OwnedFd) -> Result<Self, Errno> {
        let caller =
            Self { call, listener, folder: open(format!("/proc/{}", call.pid), HANDLE, Mode::empty())? };
        caller.check_waiting().map(|()| caller)
    }

    fn check_waiting(&self) -> Result<(), Errno> {
        let is_waiting = seccompy::check_validity(self.listener.as_raw_fd(), &self.call).unwrap_or(false);
        is_waiting.then_some(()).ok_or(Errno::SRCH)
    }

    pub(super) fn number(&self) -> c_long {
        self.call.data.nr.into()
    }

    pub(super) fn argument(&self, index: usize) -> u64 {
        self.call.data.args[index]
    }

    pub(super) fn int(&self, index: usize) -> i32 {
        self.argument(index) as i32
    }

    /// Fills `buffer` from where an argument points, as far as there is memory.
    fn read(&self, index: usize, buffer: &mut [u8]) -> Result<usize, Errno> {
        let memory = openat(&self.folder, "mem", OFlags::CLOEXEC, Mode::empty())?;
        pread(memory, buffer, self.argument(index)).map_err(|_| Errno::FAULT)
    }

    pub(super) fn read_exact(&self, index: usize, buffer: &mut [u8]) -> Result<(), Errno> {
        (self.read(index, buffer)? == buffer.len()).then_some(()).ok_or(Errno::FAULT)
    }

    pub(super) fn path(&self, index: usize) -> Result<PathBuf, Errno> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        let length = self.read(index, &mut buffer)?;
        let end = memchr::memchr(0, &buffer[..length]).ok_or(Errno::NAMETOOLONG)?;
        Ok(OsStr::from_bytes(&buffer[..end]).into())
    }

    /// The file that one of its descriptors is open on, or for `AT_FDCWD` its working directory.
    pub(super) fn descriptor(&self, number: i32) -> Result<Held, Errno> {
        let link = if number == AT_FDCWD { "cwd".into() } else { format!("fd/{number}") };
        openat(&self.folder, link, HANDLE, Mode::empty()).map(Held).map_err(|_| Errno::BADF)
    }

    /// The file that `path` means to the caller, starting at its descriptor `start`.
    pub(super) fn find(&self, start: i32, path: &Path, follows_link: bool) -> Result<Held, Errno> {
        // C libraries name an open file so. To us these paths would mean our own.
        let own = ["/proc/self/fd", "/dev/fd"]
            .iter()
            .find_map(|it| path.strip_prefix(it).ok()?.to_str()?.parse().ok());
        if let Some(number) = own.filter(|_| follows_link) {
            return self.descriptor(number);
        }
        let start = self.descriptor(if path.is_absolute() { AT_FDCWD } else { start })?;
        let flags = if follows_link { HANDLE } else { HANDLE | OFlags::NOFOLLOW };
        openat2(start.0, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS).map(Held)
    }

    /// A second descriptor for one of its sockets.
    pub(super) fn socket(&self, index: usize) -> Result<OwnedFd, Errno> {
        let mut status = Vec::new();
        let _ = File::from(openat(&self.folder, "status", OFlags::CLOEXEC, Mode::empty())?)
            .read_to_end(&mut status);
        let status = String::from_utf8_lossy(&status);
        let process =
            status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
        let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        self.check_waiting()?;
        pidfd_getfd(process, self.int(index), PidfdGetfdFlags::empty())
    }
}

impl Held {
    /// A path that leads to this very file.
    pub(super) fn link(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }

    pub(super) fn within(self, grants: &[PathBuf]) -> Result<Self, Errno> {
        let place = std::fs::read_link(self.link()).map_err(|_| Errno::ACCESS)?;
        grants.iter().any(|grant| place.starts_with(grant)).then_some(self).ok_or(Errno::ACCESS)
    }
}
