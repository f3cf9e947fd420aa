//! Files that are their owner's alone, and that no reader ever sees in part. All of it blocks.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read as _, Write as _};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::system::files;
#[cfg(feature = "oauth")]
pub use super::system::files::identity;
pub use super::system::files::{append_private, create_folder, create_private, legal_name};
#[cfg(feature = "cli")]
pub use super::system::files::{claim_folder, how_to_restrict, inherit_access, mode};
use crate::util::slug::safe_stem;

const STAGED_PREFIX: &str = ".hermes-mcp-";
const STAGED_SUFFIX: &str = ".staged";

/// A staged file of this age was left by a process that was killed.
const LONGEST_STAGING: Duration = Duration::from_secs(600);

/// A server's name as the start of a file's.
pub(crate) fn file_stem(server: &str) -> String {
    legal_name(safe_stem(server))
}

/// The start of a file that a server may have written, and so may be huge, or no file at all. Empty if there is none.
pub(crate) fn read_start(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    let _ = path.is_file().then(|| File::open(path)?.take(limit).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()
}

/// Replaces a file whose content must survive a power cut.
pub fn store(path: &Path, bytes: &[u8]) -> io::Result<()> {
    commit(stage(path, bytes)?, path)
}

/// Replaces a file that can be made again, unless it is the same already. It does not wait for the disk.
pub fn refresh(path: &Path, text: &str) -> io::Result<()> {
    if !fs::read_to_string(path).is_ok_and(|old| old == text) {
        files::replace(stage(path, text.as_bytes())?, path)?;
    }
    Ok(())
}

/// A file beside `path`, ready to take its place.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = folder_of(path)?;
    create_folder(folder)?;
    let mut staged = tempfile::Builder::new()
        .prefix(STAGED_PREFIX)
        .suffix(STAGED_SUFFIX)
        .make_in(folder, create_private)?;
    staged.write_all(bytes)?;
    Ok(staged)
}

/// Puts a staged file in its place, and waits for the disk. It clears away what killed processes left there.
pub fn commit(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    staged.as_file().sync_all()?;
    files::replace(staged, path)?;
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
    let mut waited = Duration::ZERO;
    loop {
        if let Some(lock) = files::try_lock_folder(folder)? {
            return Ok(lock);
        }
        if waited >= wait {
            return Err(io::Error::new(
                io::ErrorKind::WouldBlock,
                "another process keeps its directory locked",
            ));
        }
        std::thread::sleep(PAUSE);
        waited += PAUSE;
    }
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| io::ErrorKind::InvalidInput.into())
}
