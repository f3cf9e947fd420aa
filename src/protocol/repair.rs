//! Repairs the ways in which real peers write almost-JSON.

use std::borrow::Cow;

use memchr::memchr;

use super::check;

/// Replaces unpaired surrogates with U+FFFD, and makes the backslash of an unknown escape literal.
pub(crate) fn escapes(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let (mut repaired, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr(b'\\', rest)) {
        at += found;
        let (length, replacement) = match (bytes.get(at + 1), code_unit(text, at)) {
            (_, Some(0xD800..0xDC00)) if matches!(code_unit(text, at + 6), Some(0xDC00..0xE000)) => {
                (12, None)
            }
            (_, Some(0xD800..0xE000)) => (6, Some("\\ufffd")),
            (_, Some(_)) => (6, None),
            (Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't'), None) => (2, None),
            _ => (1, Some("\\\\")),
        };
        if let Some(replacement) = replacement {
            repaired.push_str(&text[copied..at]);
            repaired.push_str(replacement);
            copied = at + length;
        }
        at += length;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(repaired + &text[copied..]) }
}

fn code_unit(text: &str, at: usize) -> Option<u32> {
    check::code_unit(text.as_bytes().get(at..)?).map(|(unit, _)| unit)
}

/// Escapes control characters inside strings, and turns `NaN` and the infinities into null.
pub(crate) fn tokens(text: &str) -> String {
    let mut repaired = String::with_capacity(text.len());
    let (mut rest, mut in_string, mut escaped) = (text, false, false);
    loop {
        let word = || ["NaN", "-Infinity", "Infinity"].iter().find_map(|word| rest.strip_prefix(word));
        if !in_string && let Some(after) = word() {
            repaired.push_str("null");
            rest = after;
        }
        let mut characters = rest.chars();
        let Some(character) = characters.next() else { return repaired };
        rest = characters.as_str();
        if in_string && character < ' ' {
            repaired.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            repaired.push(if character == '\r' { ' ' } else { character });
        }
        in_string ^= character == '"' && !escaped;
        escaped = in_string && character == '\\' && !escaped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_mended_only_where_they_are_wrong() {
        for (given, wanted) in [
            (r#""\ud83d\ude42 \u00e9 \\ud800 \n""#, r#""\ud83d\ude42 \u00e9 \\ud800 \n""#),
            (r#""\ud83d""#, r#""\ufffd""#),
            (r#""\uDE42\ud83d\ud83d\ude42""#, r#""\ufffd\ufffd\ud83d\ude42""#),
            (r#""C:\dir\user \é""#, r#""C:\\dir\\user \\é""#),
            ("\\", "\\\\"),
        ] {
            assert_eq!(escapes(given), wanted);
        }
    }

    #[test]
    fn words_are_mended_outside_strings_and_control_characters_inside() {
        let given = "[NaN,\r-Infinity,Infinity,\"NaN \\\" NaN\t\\\\\",NaN]";
        assert_eq!(tokens(given), r#"[null, null,null,"NaN \" NaN\u0009\\",null]"#);
    }
}
