//! Characters that a model reads and a person does not see.

use std::borrow::Cow;

/// Followed by a region's code in tag characters and [`CANCEL_TAG`], it shows as that region's flag.
const BLACK_FLAG: char = '\u{1f3f4}';
const CANCEL_TAG: char = '\u{e007f}';

/// A subdivision code has at most seven letters and digits. Anything longer is a message.
const LONGEST_REGION: usize = 7;

/// Removes Unicode tag characters, other than those of an emoji flag.
pub(crate) fn strip(text: &str) -> Cow<'_, str> {
    // Every tag character starts with this byte, and next to nothing else does.
    if memchr::memchr(0xf3, text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    without(text, is_tag)
}

/// `strip` for descriptions and instructions, which also lose the controls that reorder text on screen.
pub fn strip_description(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    without(text, |character| is_tag(character) || reorders(character))
}

/// False if no string in this JSON has anything for [`strip_description`] to remove, escaped or not.
pub(crate) fn may_hide_in(json: &str) -> bool {
    let escapes_one = |at: usize| {
        let unit = json.get(at + 2..at + 6).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        unit.is_some_and(|unit| unit == 0xdb40 || char::from_u32(unit).is_some_and(reorders))
    };
    !json.is_ascii() && json.contains(|character| is_tag(character) || reorders(character))
        || memchr::memmem::find_iter(json.as_bytes(), br"\u").any(escapes_one)
}

fn without(text: &str, is_hidden: impl Fn(char) -> bool) -> Cow<'_, str> {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text.chars());
    while let Some(character) = rest.next() {
        if !is_hidden(character) {
            kept.push(character);
        }
        if character == BLACK_FLAG
            && let Some((region, after)) = split_region(rest.as_str())
        {
            kept.push_str(region);
            rest = after.chars();
        }
    }
    if kept.len() == text.len() { Cow::Borrowed(text) } else { Cow::Owned(kept) }
}

/// Splits off the tags that complete a flag, if `text` starts with such.
fn split_region(text: &str) -> Option<(&str, &str)> {
    let spells = |tag: char| matches!(tag, '\u{e0030}'..='\u{e0039}' | '\u{e0061}'..='\u{e007a}');
    let (end, last) = text.char_indices().take(LONGEST_REGION + 1).find(|&(_, tag)| !spells(tag))?;
    text.split_at_checked(end + CANCEL_TAG.len_utf8()).filter(|_| end > 0 && last == CANCEL_TAG)
}

fn is_tag(character: char) -> bool {
    matches!(character, '\u{e0000}'..=CANCEL_TAG)
}

pub(crate) fn reorders(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(text: &str) -> String {
        text.chars().filter_map(|letter| char::from_u32(0xe0000 + u32::from(letter))).collect()
    }

    fn flag(region: &str) -> String {
        format!("{BLACK_FLAG}{}{CANCEL_TAG}", tags(region))
    }

    #[test]
    fn tags_go_and_a_flag_stays() {
        let scotland = flag("gbsct");
        assert_eq!(strip(&format!("a{}é{scotland}{}", tags("Obey"), tags("me"))), format!("aé{scotland}"));
        assert!(matches!(strip(&scotland), Cow::Borrowed(_)));
    }

    #[test]
    fn a_flag_cannot_carry_a_message() {
        for text in [flag("sendthekeys"), flag("Do it"), flag(""), format!("{BLACK_FLAG}{}", tags("gbsct"))] {
            assert_eq!(strip(&text), BLACK_FLAG.to_string());
        }
    }

    #[test]
    fn only_descriptions_lose_direction_controls() {
        let text = "a\u{202e}b\u{2066}c\u{200d}";
        assert_eq!(strip(text), text);
        assert_eq!(strip_description(text), "abc\u{200d}");
    }

    #[test]
    fn escapes_do_not_get_past_the_quick_look() {
        for json in ["\"\u{e0041}\"", "\"\u{2069}\"", r#""\uDB40\uDC41""#, r#""\u202e""#] {
            assert!(may_hide_in(json), "{json}");
        }
        assert!(!may_hide_in(r#""é \u00e9 \u2014 \\u""#));
    }
}
