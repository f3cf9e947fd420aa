//! Locked, atomic writes.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Read as _, Write as _};
use std::os::unix::fs::{DirBuilderExt as _, MetadataExt as _, PermissionsExt as _, fchown};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::EditError;

/// Claude Code keeps its history in the same file as its servers.
const MAX_FILE_MIB: u64 = 64;
const MAX_LINKS: usize = 40;
const LOCK_ATTEMPTS: usize = 1500;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// Who may use a file after it is written. A new file is always its owner's alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Keep,
    OwnerOnly,
}

/// `None` if there is no such file.
pub fn read(file: &Path) -> Result<Option<Vec<u8>>, EditError> {
    let mut bytes = Vec::new();
    let cause = match File::open(file).and_then(|it| it.take(MAX_FILE_MIB << 20).read_to_end(&mut bytes)) {
        Ok(length) if (length as u64) < MAX_FILE_MIB << 20 => return Ok(Some(bytes)),
        Ok(_) => io::Error::other(format!("it is larger than the limit of {MAX_FILE_MIB} MiB")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => error,
    };
    Err(EditError::Io { file: file.into(), cause })
}

/// Replaces a file's bytes with what `change` makes of them, with other `hermes-mcp` processes kept out.
/// Readers see the old file or the new one. A symlink stays, and its target is replaced.
pub fn rewrite(
    file: &Path,
    access: Access,
    change: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>, EditError>,
) -> Result<(), EditError> {
    let failed = |cause| EditError::Io { file: file.into(), cause };
    let target = follow_links(file).map_err(failed)?;
    let directory = target.parent().unwrap_or(&target);
    let lock = lock(directory).map_err(failed)?;
    let bytes = change(read(&target)?.as_deref())?;
    replace(&target, directory, &bytes, access).map_err(failed)?;
    // Not every file system can sync a directory, and the change is made either way.
    let _ = lock.sync_all();
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(file: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(file)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// The lock is on the directory, since the file is about to be replaced and a lock file would be litter.
fn lock(directory: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let handle = File::open(directory)?;
    for _ in 0..LOCK_ATTEMPTS {
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            // Some network file systems have no such locks.
            Ok(()) | Err(TryLockError::Error(_)) => return Ok(handle),
        }
    }
    Err(io::Error::other("another process keeps its directory locked"))
}

fn replace(target: &Path, directory: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    let old = fs::metadata(target).ok();
    // A rename would take no notice of either.
    match &old {
        Some(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Some(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        _ => {}
    }
    let mut new = tempfile::Builder::new().prefix(".hermes-mcp-").tempfile_in(directory)?;
    new.write_all(bytes)?;
    if let Some(old) = old {
        // The old group's rights must not pass to another group.
        let keeps_owners = fchown(new.as_file(), Some(old.uid()), Some(old.gid())).is_ok();
        let mask = match access {
            Access::OwnerOnly => 0o700,
            Access::Keep if keeps_owners => 0o777,
            Access::Keep => 0o707,
        };
        new.as_file().set_permissions(Permissions::from_mode(old.mode() & mask))?;
    }
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}
