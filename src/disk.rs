//! Files that are their owner's alone, and that no reader ever sees in part. All of it blocks.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write as _};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes whichever folders on the way are missing.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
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
