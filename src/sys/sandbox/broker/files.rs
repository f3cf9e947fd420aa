//! Changes to files that Landlock does not judge: to modes, owners and times, and in its first versions to lengths.
//! Its very first refuses every move to another folder, so those are made here too.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, RenameFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::caller::{Caller, Held};
use crate::sys::sandbox::rules::Rules;

/// `libc` does not name it for every target.
pub(crate) const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

pub(super) fn change(caller: &Caller<'_>, rules: &Rules) -> Result<(), Errno> {
    let (call, int) = (Call { caller, rules }, |index| caller.int(index));
    match caller.number() {
        libc::SYS_fchmod => call.set_mode(call.open_file()?, 1),
        libc::SYS_fchmodat => call.set_mode(call.file(int(0), 1, 0)?, 2),
        libc::SYS_fchown => call.set_owner(call.open_file()?, 1),
        libc::SYS_fchownat => call.set_owner(call.file(int(0), 1, int(4))?, 2),
        libc::SYS_utimensat if caller.argument(1) == 0 => call.set_times(call.open_file()?),
        libc::SYS_utimensat => call.set_times(call.file(int(0), 1, int(3))?),
        libc::SYS_truncate => call.set_length(call.file(AT_FDCWD, 0, 0)?),
        SYS_RENAMEAT => rename(call.name(int(0), 1)?, call.name(int(2), 3)?, 0),
        libc::SYS_renameat2 => rename(call.name(int(0), 1)?, call.name(int(2), 3)?, int(4)),
        libc::SYS_linkat => {
            let link_itself = if int(4) & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
            link(call.file(int(0), 1, link_itself | int(4) & AT_EMPTY_PATH)?, call.name(int(2), 3)?)
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => call.set_mode(call.file(AT_FDCWD, 0, 0)?, 1),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => call.set_owner(call.file(AT_FDCWD, 0, 0)?, 1),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => call.set_owner(call.file(AT_FDCWD, 0, AT_SYMLINK_NOFOLLOW)?, 1),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => rename(call.name(AT_FDCWD, 0)?, call.name(AT_FDCWD, 1)?, 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => link(call.file(AT_FDCWD, 0, AT_SYMLINK_NOFOLLOW)?, call.name(AT_FDCWD, 1)?),
        _ => Err(Errno::NOSYS),
    }
}

/// It finds only what the caller may write. Each `index` is that of an argument.
struct Call<'a> {
    caller: &'a Caller<'a>,
    rules: &'a Rules,
}

/// A name in a folder.
struct Name(Held, OsString);

impl Call<'_> {
    fn open_file(&self) -> Result<Held, Errno> {
        self.caller.descriptor(self.caller.int(0))?.within(&self.rules.files.write)
    }

    fn file(&self, start: i32, index: usize, flags: i32) -> Result<Held, Errno> {
        let path = self.caller.path(index)?;
        let file = match path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 {
            true => self.caller.descriptor(start),
            false => self.caller.find(start, &path, flags & AT_SYMLINK_NOFOLLOW == 0),
        };
        file?.within(&self.rules.files.write)
    }

    fn name(&self, start: i32, index: usize) -> Result<Name, Errno> {
        let path = self.caller.path(index)?;
        let path = path.as_os_str().as_bytes();
        // As the kernel splits it: a final `.` or `/` belongs to the name.
        let end = path.iter().rposition(|&byte| byte != b'/').ok_or(Errno::NOENT)?;
        let (folder, name) = path.split_at(memchr::memrchr(b'/', &path[..end]).map_or(0, |slash| slash + 1));
        let folder = self.caller.find(start, &Path::new(".").join(OsStr::from_bytes(folder)), true)?;
        Ok(Name(folder.within(&self.rules.files.write)?, OsStr::from_bytes(name).into()))
    }

    fn set_mode(&self, file: Held, index: usize) -> Result<(), Errno> {
        fs::chmod(file.link(), Mode::from_bits_truncate(self.caller.argument(index) as u32))
    }

    fn set_owner(&self, file: Held, index: usize) -> Result<(), Errno> {
        let id = |index| Some(self.caller.argument(index) as u32).filter(|&id| id != u32::MAX);
        fs::chownat(
            file.0,
            "",
            id(index).map(Uid::from_raw),
            id(index + 1).map(Gid::from_raw),
            AtFlags::EMPTY_PATH,
        )
    }

    fn set_times(&self, file: Held) -> Result<(), Errno> {
        let mut words = [0, libc::UTIME_NOW, 0, libc::UTIME_NOW].map(i64::to_ne_bytes);
        if self.caller.argument(2) != 0 {
            self.caller.read_exact(2, words.as_flattened_mut())?;
        }
        let [last_access, last_modification] = [0, 2].map(|at| Timespec {
            tv_sec: i64::from_ne_bytes(words[at]),
            tv_nsec: i64::from_ne_bytes(words[at + 1]),
        });
        fs::utimensat(CWD, file.link(), &Timestamps { last_access, last_modification }, AtFlags::empty())
    }

    fn set_length(&self, file: Held) -> Result<(), Errno> {
        // A named pipe must not hold the broker up.
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        fs::ftruncate(fs::open(file.link(), flags, Mode::empty())?, self.caller.argument(1))
    }
}

fn rename(Name(from, old): Name, Name(to, new): Name, flags: i32) -> Result<(), Errno> {
    fs::renameat_with(from.0, old, to.0, new, RenameFlags::from_bits_retain(flags.cast_unsigned()))
}

fn link(file: Held, Name(folder, name): Name) -> Result<(), Errno> {
    fs::linkat(CWD, file.link(), folder.0, name, AtFlags::SYMLINK_FOLLOW)
}
