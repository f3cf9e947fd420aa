//! The usual result of a tool, recognised in one pass: one text block, and nothing that could need repairing.

use crate::protocol::era::Revision;
use crate::protocol::json::Json;
use crate::protocol::split;

const OPENING: &str = r#"{"content":[{"type":"text","text":"#;

pub(crate) struct Plain<'a> {
    /// As a JSON string.
    text: &'a str,
    pub is_error: bool,
    has_structure: bool,
}

impl<'a> Plain<'a> {
    /// `None` for any other result, valid or not.
    pub(crate) fn read(result: &'a Json) -> Option<Self> {
        let (text, rest) = split::first(result.as_str().strip_prefix(OPENING)?)?;
        let others = rest.strip_prefix("}]").filter(|_| text.starts_with('"'))?;
        let mut plain = Self { text, is_error: false, has_structure: false };
        for member in split::members(others) {
            match member {
                (r#""isError""#, flag @ ("true" | "false")) => plain.is_error = flag == "true",
                (r#""structuredContent""#, value) if value.starts_with('{') => plain.has_structure = true,
                _ => return None,
            }
        }
        Some(plain)
    }

    /// Whether a client takes it as it is.
    pub(crate) fn is_valid_in(&self, revision: Revision, needs_structure: bool) -> bool {
        !revision.is_stateless() && (self.has_structure || !needs_structure)
    }

    pub(crate) fn text(&self) -> String {
        serde_json::from_str(self.text).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rest: &str) -> Option<(String, bool)> {
        let result = Json::parse(&format!("{OPENING}{rest}")).unwrap();
        Plain::read(&result).map(|plain| (plain.text(), plain.is_error))
    }

    #[test]
    fn text_and_flag_are_read() {
        assert_eq!(read(r#""a\"}]}"}]}"#), Some((r#"a"}]}"#.into(), false)));
        assert_eq!(read(r#""a"}] , "structuredContent":{},"isError":true}"#), Some(("a".into(), true)));
        assert_eq!(read(r#""a"}],"isError":true,"isError":false}"#), Some(("a".into(), false)));
    }

    #[test]
    fn anything_more_is_not_plain() {
        for rest in [
            r#"7}]}"#,
            r#""a","annotations":null}]}"#,
            r#""a"},{"type":"text","text":"b"}]}"#,
            r#""a"}],"isError":"true"}"#,
            r#""a"}],"structuredContent":null}"#,
            r#""a"}],"content":null}"#,
            r#""a"}],"resultType":"complete"}"#,
        ] {
            assert_eq!(read(rest), None, "{rest}");
        }
    }
}
