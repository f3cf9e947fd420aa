//! A file goes back in the encoding that it came in.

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
        let utf8 = |bytes: &[u8]| String::from_utf8(bytes.into()).ok().filter(|text| !text.contains('\0'));
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect(),
            _ => None,
        };
        Some(match bytes {
            [0xef, 0xbb, 0xbf, rest @ ..] => (Self::MarkedUtf8, utf8(rest)?),
            [0xff, 0xfe, rest @ ..] => (Self::Utf16Le, utf16(rest, u16::from_le_bytes)?),
            [0xfe, 0xff, rest @ ..] => (Self::Utf16Be, utf16(rest, u16::from_be_bytes)?),
            _ => (Self::Utf8, utf8(bytes)?),
        })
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
