//! Other people's text, made safe to show.

use std::borrow::Cow;

use super::invisible::reorders;

pub(crate) const CUT: &str = "… [cut]";

/// At most `limit` characters, with a mark where the rest was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => Cow::Owned(format!("{}{CUT}", &text[..cut])),
        None => Cow::Borrowed(text),
    }
}

/// Removes whatever could control a terminal. Newlines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(controls_terminal) {
        return Cow::Borrowed(text);
    }
    let (mut kept, mut characters) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(character) = characters.next() {
        if character == '\x1b' && characters.next_if_eq(&'[').is_some() {
            // Colours are so common in logs that their parameters go too.
            while characters.next_if(|next| (' '..='?').contains(next)).is_some() {}
            characters.next_if(|next| ('@'..='~').contains(next));
        } else if !controls_terminal(character) {
            kept.push(character);
        }
    }
    Cow::Owned(kept)
}

/// [`printable`], on one line.
pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same JSON value, with whatever could control a terminal written as an escape.
pub fn printable_json(json: &str) -> String {
    let escape = |character| {
        if controls_terminal(character) {
            format!("\\u{:04x}", u32::from(character))
        } else {
            character.into()
        }
    };
    json.chars().map(escape).collect()
}

fn controls_terminal(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t') || reorders(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_removed() {
        assert_eq!(
            printable("\x1b[1;31mred\x1b[0m\r\n\ttab\x1b]0;title\x07\u{9b}\u{202e}"),
            "red\n\ttab]0;title"
        );
    }

    #[test]
    fn a_cut_counts_characters() {
        assert_eq!(shorten("日本語", 3), "日本語");
        assert_eq!(shorten("日本語", 2), "日本… [cut]");
    }
}
