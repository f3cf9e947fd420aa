//! Reading a file that the user wrote.

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use super::document::MAX_FILE_MIB;

/// Stops just past the size limit, so that the wrong file cannot fill the memory.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    const LIMIT: usize = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LIMIT {
        let message = format!("it is larger than the limit of {MAX_FILE_MIB} MiB");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}
