//! A file goes back in the encoding that it came in.

use encoding_rs::{UTF_16BE, UTF_16LE};

use crate::config::files::file;

/// What the file's byte order mark says, if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Encoding(Option<&'static encoding_rs::Encoding>);

impl Encoding {
    /// The text comes without its byte order mark.
    pub(crate) fn decode(bytes: &[u8]) -> Option<(Self, String)> {
        let marked = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Some((Self(marked), file::decode(bytes).ok()?))
    }

    /// `encoding_rs` does not write UTF-16.
    pub(crate) fn encode(self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self.0 {
            None => text.into(),
            Some(it) if it == UTF_16LE => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(it) if it == UTF_16BE => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(_) => marked.into(),
        }
    }
}
