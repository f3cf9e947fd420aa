//! Files that are their owner's alone, and that no reader ever sees in part. All of it blocks.

use std::fs::{self, DirBuilder, DirEntry, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write as _};
#[cfg(feature = "cli")]
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{
    DirBuilderExt as _, MetadataExt as _, OpenOptionsExt as _, PermissionsExt as _, fchown,
};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

const STAGED_PREFIX: &str = ".hermes-mcp-";
const STAGED_SUFFIX: &str = ".staged";

/// A staged file of this age was left by a process that was killed.
const LONGEST_STAGING: Duration = Duration::from_secs(600);

/// Makes whichever folders on the way are missing.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Makes a folder that only our user can enter, or fails if it is somebody else's.
pub fn claim_folder(folder: &Path) -> io::Result<()> {
    let attempt = || {
        create_folder(folder)?;
        if folder.symlink_metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        fs::set_permissions(folder, Permissions::from_mode(0o700))
    };
    attempt().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", folder.display())))
}

/// A file that these options create is its owner's alone.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// Who may read and write a file, as in `chmod`.
pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o777
}

/// Differs once another file has been renamed over this one.
pub fn identity(file: &Metadata) -> u64 {
    file.ino()
}

/// Gives a file the owners and the rights of the one that it replaces, or with `is_secret` only the owner's rights.
pub fn inherit_access(new: &File, old: &Metadata, is_secret: bool) -> io::Result<()> {
    // The old group's rights must not pass to another group.
    let keeps_owners = fchown(new, Some(old.uid()), Some(old.gid())).is_ok();
    let mask = match (is_secret, keeps_owners) {
        (true, _) => 0o700,
        (false, true) => 0o777,
        (false, false) => 0o707,
    };
    new.set_permissions(Permissions::from_mode(mode(old) & mask))
}

/// Replaces a file whose content must survive a power cut.
pub fn store(path: &Path, bytes: &[u8]) -> io::Result<()> {
    commit(stage(path, bytes)?, path)
}

/// Replaces a file that can be made again, unless it is the same already. It does not wait for the disk.
pub fn refresh(path: &Path, text: &str) -> io::Result<()> {
    if !fs::read_to_string(path).is_ok_and(|old| old == text) {
        stage(path, text.as_bytes())?.persist(path)?;
    }
    Ok(())
}

/// A file beside `path`, ready to take its place.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = folder_of(path)?;
    create_folder(folder)?;
    let mut staged =
        tempfile::Builder::new().prefix(STAGED_PREFIX).suffix(STAGED_SUFFIX).tempfile_in(folder)?;
    staged.write_all(bytes)?;
    Ok(staged)
}

/// Puts a staged file in its place, and waits for the disk. It clears away what killed processes left there.
pub fn commit(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    // Not every file system can sync a folder, and the change is made either way.
    let _ = folder_of(path).and_then(File::open).and_then(|folder| folder.sync_all());
    fs::read_dir(folder_of(path)?)
        .into_iter()
        .flatten()
        .flatten()
        .for_each(|file| remove_if_left_staged(&file));
    Ok(())
}

/// Such a file may hold a copy of the user's secrets.
pub(crate) fn remove_if_left_staged(file: &DirEntry) {
    let is_staged = |name: &str| name.starts_with(STAGED_PREFIX) && name.ends_with(STAGED_SUFFIX);
    let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
    if file.file_name().to_str().is_some_and(is_staged) && age().is_some_and(|age| age > LONGEST_STAGING) {
        let _ = fs::remove_file(file.path());
    }
}

/// Keeps other processes out of a folder until the result is dropped. It fails as `WouldBlock` after `wait`.
pub fn lock_folder(folder: &Path, wait: Duration) -> io::Result<File> {
    const PAUSE: Duration = Duration::from_millis(20);
    create_folder(folder)?;
    let (handle, mut waited) = (File::open(folder)?, Duration::ZERO);
    // Any other error is a network file system that has no such locks.
    while let Err(TryLockError::WouldBlock) = handle.try_lock() {
        if waited >= wait {
            return Err(io::Error::new(
                io::ErrorKind::WouldBlock,
                "another process keeps its directory locked",
            ));
        }
        std::thread::sleep(PAUSE);
        waited += PAUSE;
    }
    Ok(handle)
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| io::ErrorKind::InvalidInput.into())
}
