//! Recognises, in one pass, the JSON that needs no repair. Nearly every message is such.
//!
//! It is stricter than serde_json: it refuses line breaks, unpaired surrogates and deep nesting. What it
//! refuses takes the slow path, which decides.
//!
//! Each function is given the text from where its item starts, and returns what follows that item.

/// A string that has had no escape for this many bytes is likely to go on so, as base64 does.
const LONG_RUN: usize = 128;

/// The keys and values of `text`, if it is one sound object that nests at most `depth` levels deep.
pub(crate) fn members<'a>(text: &'a str, depth: usize, mut each: impl FnMut(&'a str, &'a str)) -> Option<()> {
    let part = |from: &[u8], to: &[u8]| text.get(text.len() - from.len()..text.len() - to.len());
    let depth = depth.checked_sub(1)?;
    let rest = sequence(text.as_bytes().strip_prefix(b"{")?, b'}', |start| {
        let after_key = string(start.strip_prefix(b"\"")?)?;
        let before_value = colon(after_key)?;
        let after_value = value(before_value, depth)?;
        each(part(start, after_key)?, part(before_value, after_value)?);
        Some(after_value)
    })?;
    rest.is_empty().then_some(())
}

fn value(text: &[u8], depth: usize) -> Option<&[u8]> {
    match text {
        [b'"', rest @ ..] => string(rest),
        [b'{', rest @ ..] => {
            let depth = depth.checked_sub(1)?;
            sequence(rest, b'}', |member| value(colon(string(member.strip_prefix(b"\"")?)?)?, depth))
        }
        [b'[', rest @ ..] => {
            let depth = depth.checked_sub(1)?;
            sequence(rest, b']', |item| value(item, depth))
        }
        [b't', b'r', b'u', b'e', rest @ ..]
        | [b'f', b'a', b'l', b's', b'e', rest @ ..]
        | [b'n', b'u', b'l', b'l', rest @ ..] => Some(rest),
        [b'-', rest @ ..] | rest => number(rest),
    }
}

/// Items with commas between them, from after the opening bracket.
fn sequence<'a>(
    text: &'a [u8],
    close: u8,
    mut item: impl FnMut(&'a [u8]) -> Option<&'a [u8]>,
) -> Option<&'a [u8]> {
    let mut rest = spaces(text);
    if let Some(after) = rest.strip_prefix(&[close]) {
        return Some(after);
    }
    loop {
        match spaces(item(rest)?) {
            [b',', after @ ..] => rest = spaces(after),
            end => return end.strip_prefix(&[close]),
        }
    }
}

fn colon(text: &[u8]) -> Option<&[u8]> {
    spaces(text).strip_prefix(b":").map(spaces)
}

fn spaces(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] = text {
        text = rest;
    }
    text
}

fn number(text: &[u8]) -> Option<&[u8]> {
    let mut rest = text.strip_prefix(b"0").or_else(|| digits(text))?;
    if let [b'.', fraction @ ..] = rest {
        rest = digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => digits(exponent),
        _ => Some(rest),
    }
}

fn digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.get(count..).filter(|_| count > 0)
}

/// From after the opening quote.
fn string(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        rest = match ordinary(rest) {
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
            escape => match code_unit(escape)? {
                (0xD800..0xDC00, after) => {
                    code_unit(after).filter(|(low, _)| (0xDC00..0xE000).contains(low))?.1
                }
                (0xDC00..0xE000, _) => return None,
                (_, after) => after,
            },
        };
    }
}

/// Bytes that stand for themselves in a string: no quote, backslash or control character.
fn ordinary(mut rest: &[u8]) -> &[u8] {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest byte of `word` that is below `limit` gets its top bit set, and none before it does.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let start = rest.len();
    while let Some((word, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        match below(word, b' ') | equal(word, b'"') | equal(word, b'\\') {
            0 if start - after.len() == LONG_RUN => rest = ordinary_blocks(after),
            0 => rest = after,
            marks => return rest.get(marks.trailing_zeros() as usize / 8..).unwrap_or_default(),
        }
    }
    while let [b' ' | b'!' | b'#'..=b'[' | b']'.., after @ ..] = rest {
        rest = after;
    }
    rest
}

fn ordinary_blocks(mut rest: &[u8]) -> &[u8] {
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    // Without an early exit, the loop over a block is vectorised.
    while let Some((block, after)) = rest.split_first_chunk::<LONG_RUN>()
        && block.iter().fold(0, |marks, &byte| marks | u8::from(is_special(byte))) == 0
    {
        rest = after;
    }
    rest
}

/// A `\uXXXX` escape, and its value.
pub(crate) fn code_unit(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
    let unit = digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))?;
    Some((unit, rest))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const SOUND: &str = r#"{ "a\n" :	[-0.5e+3, 10, 0E2, true, false, null, {}, [ ]], "é\u00e9\ud83d\ude42":{"":"a longer \" \\ text/"}}"#;

    fn is_sound(text: &str) -> bool {
        members(text, 3, |_, _| {}).is_some()
    }

    #[test]
    fn members_come_as_they_are_written() {
        let mut found = Vec::new();
        members(r#"{"a" : [1, 2] ,"\"":"}"}"#, 2, |key, value| found.push((key, value))).unwrap();
        assert_eq!(found, [(r#""a""#, "[1, 2]"), (r#""\"""#, r#""}""#)]);
    }

    #[test]
    fn it_agrees_with_serde_json_on_each_change_of_one_character() {
        assert!(is_sound(SOUND));
        let characters = [
            "", "\"", "\\", ",", ":", "{", "}", "[", "]", "0", "-", ".", "e", "u", " ", "\u{1}", "\u{7f}",
            "ü",
        ];
        for (at, old) in SOUND.char_indices() {
            for new in characters {
                for kept in [at, at + old.len_utf8()] {
                    let text = [&SOUND[..at], new, &SOUND[kept..]].concat();
                    let value = serde_json::from_str::<Value>(&text);
                    let is_valid = value.is_ok_and(|value| value.is_object()) && text.starts_with('{');
                    assert_eq!(is_sound(&text), is_valid, "{text}");
                }
            }
        }
    }

    #[test]
    fn a_fault_is_found_anywhere_in_a_long_string() {
        let text =
            |at: usize, piece: &str| format!(r#"{{"a":"{}{piece}{}"}}"#, "x".repeat(at), "x".repeat(300));
        for at in 0..4 * LONG_RUN {
            assert!(is_sound(&text(at, "é\\n")), "{at}");
            assert!(["\"", "\\", "\u{1f}"].iter().all(|fault| !is_sound(&text(at, fault))), "{at}");
        }
    }

    #[test]
    fn line_breaks_and_deep_nesting_are_left_to_the_slow_path() {
        assert!(is_sound(r#"{"a":[[1]]}"#));
        for text in [r#"{"a":[[[1]]]}"#, "{\"a\":\n1}", "{\"a\":\r1}"] {
            assert!(!is_sound(text), "{text}");
        }
    }
}
