//! Files that are their owner's alone, and that no reader ever sees in part. All of it blocks.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Write as _};
#[cfg(feature = "cli")]
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{
    DirBuilderExt as _, MetadataExt as _, OpenOptionsExt as _, PermissionsExt as _, fchown,
};
use std::path::Path;

use tempfile::NamedTempFile;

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
    let mut staged = tempfile::Builder::new().prefix(".hermes-mcp-").tempfile_in(folder)?;
    staged.write_all(bytes)?;
    Ok(staged)
}

/// Puts a staged file in its place, and waits for the disk.
pub fn commit(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    // Not every file system can sync a folder, and the change is made either way.
    let _ = folder_of(path).and_then(File::open).and_then(|folder| folder.sync_all());
    Ok(())
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| io::ErrorKind::InvalidInput.into())
}
