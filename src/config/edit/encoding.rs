//! A file goes back in the encoding that it came in.

use crate::config::file;

const MARK: char = '\u{feff}';

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    MarkedUtf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The text comes without its byte order mark.
    pub fn decode(bytes: &[u8]) -> Option<(Self, String)> {
        let encoding = match bytes {
            [0xef, 0xbb, 0xbf, ..] => Self::MarkedUtf8,
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        };
        Some((encoding, file::decode(bytes).ok()?.into_owned()))
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let marked = format!("{MARK}{text}");
        match self {
            Self::Utf8 => text.into(),
            Self::MarkedUtf8 => marked.into(),
            Self::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}
