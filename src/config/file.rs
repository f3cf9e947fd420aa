//! Reading a file that the user wrote.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

/// The largest config or dotenv file, in MiB. Claude Code keeps its history in the same file as its servers.
pub(super) fn limit(path: Option<&Path>) -> usize {
    if path.is_some_and(|path| path.ends_with(".claude.json")) { 64 } else { 4 }
}

/// Stops just past the size limit, so that the wrong file cannot fill the memory.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mebibytes = limit(Some(path));
    let mut bytes = Vec::new();
    File::open(path)?.take((mebibytes << 20) as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > mebibytes << 20 {
        let message = format!("it is larger than the limit of {mebibytes} MiB");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 with the byte order mark that Windows gives it. The error is the line that is neither.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => {
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().or(Err(1))
        }
        _ => Err(1),
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // UTF-16 without the mark is valid UTF-8, but means nothing as such.
        [0, ..] | [_, 0, ..] => Err(1),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
            Err(error) => {
                Err(bytes.iter().take(error.valid_up_to()).filter(|&&byte| byte == b'\n').count() + 1)
            }
        },
    }
}
