//! Reading a file that the user wrote.

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

/// The largest config or dotenv file, in MiB. Claude Code keeps its history in the same file as its servers.
pub(crate) fn limit(path: Option<&Path>) -> usize {
    if path.is_some_and(|path| path.ends_with(".claude.json")) { 64 } else { 4 }
}

/// Stops just past the size limit, so that the wrong file cannot fill the memory.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mebibytes = limit(Some(path));
    let mut bytes = Vec::new();
    File::open(path)?.take((mebibytes << 20) as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > mebibytes << 20 {
        let message = format!("it is larger than the limit of {mebibytes} MiB");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 with the byte order mark that Windows gives it. The error is the first line that is not text.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_not_text =
        |line: &str| line.contains('\0') || is_malformed && line.contains(char::REPLACEMENT_CHARACTER);
    match text.lines().position(is_not_text) {
        Some(index) => Err(index + 1),
        None => Ok(text.trim_start_matches('\u{feff}').to_owned()),
    }
}

/// For a file that cannot be parsed: whether `hermes_mcp` may have this key in it.
pub(crate) fn may_have_setting(path: &Path, key: &str) -> bool {
    let Ok(bytes) = read(path) else { return true };
    let text = encoding_rs::UTF_8.decode(&bytes).0.to_lowercase();
    let lines = || text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let is_key = |key| {
        lines()
            .flat_map(|line| line.split(key).skip(1))
            .any(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
    };
    is_key("hermes_mcp") && is_key(key)
}
