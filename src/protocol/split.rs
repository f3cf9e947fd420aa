//! Finds the parts of JSON that has already been checked, at the speed of a search for quotes.
//!
//! Other text gives meaningless parts, but never a panic.

use std::borrow::Cow;

use memchr::memchr;

/// The items of an array, or the keys and values of an object in turn, each as it is written.
pub(crate) fn parts(container: &str) -> impl Iterator<Item = &str> {
    let mut rest = container.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let start = rest.bytes().position(|byte| !separates(byte))?;
        let (part, after) = first(rest.get(start..)?)?;
        rest = after;
        Some(part)
    })
}

/// The value that `text` starts with, and what follows it.
pub(crate) fn first(text: &str) -> Option<(&str, &str)> {
    let length = text.len() - after_value(text.as_bytes()).len();
    text.split_at_checked(length).filter(|_| length > 0)
}

/// The keys and values of an object, each as it is written.
pub(crate) fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = parts(object);
    std::iter::from_fn(move || parts.next().zip(parts.next()))
}

/// The content of a string. `None` for any other value.
pub(crate) fn unquoted(value: &str) -> Option<Cow<'_, str>> {
    let inside = value.strip_prefix('"')?.strip_suffix('"')?;
    // Without an early exit, the loop is vectorised.
    match inside.bytes().fold(false, |any, byte| any | (byte == b'\\')) {
        true => serde_json::from_str(value).ok().map(Cow::Owned),
        false => Some(Cow::Borrowed(inside)),
    }
}

/// Whether arrays and objects nest more than `limit` deep.
pub(crate) fn nests_beyond(text: &str, limit: usize) -> bool {
    // Counting is vectorised, and settles nearly every case.
    text.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() > limit
        && after_container(text.as_bytes(), limit).is_none()
}

fn separates(byte: u8) -> bool {
    matches!(byte, b',' | b':' | ..=b' ')
}

fn after_value(text: &[u8]) -> &[u8] {
    match text {
        [b'"', inside @ ..] => after_string(inside),
        [b'[' | b'{', ..] => after_container(text, usize::MAX).unwrap_or_default(),
        _ => {
            let end = text.iter().position(|&byte| separates(byte) || matches!(byte, b']' | b'}'));
            end.and_then(|end| text.get(end..)).unwrap_or_default()
        }
    }
}

/// `None` if it nests beyond `limit`.
fn after_container(mut rest: &[u8], limit: usize) -> Option<&[u8]> {
    let mut depth = 0_usize;
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'[' | b'{' if depth == limit => return None,
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth <= 1 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    Some(rest)
}

/// `rest` starts after the opening quote.
fn after_string(mut rest: &[u8]) -> &[u8] {
    loop {
        let Some((inside, [_, after @ ..])) = memchr(b'"', rest).and_then(|at| rest.split_at_checked(at))
        else {
            return &[];
        };
        if inside.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return after;
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_their_bytes() {
        let long = format!(r#""{}\"]\\""#, "é".repeat(40));
        let wanted = [r#""a\"""#, "-1.0e+3", r#""\\""#, r#"[ {"}": "["}, [] ]"#, &long, "null"];
        for separator in [",", " :\t"] {
            for (open, close) in [("[", "]"), ("{ ", " }")] {
                let text = format!("{open}{}{close}", wanted.join(separator));
                assert_eq!(parts(&text).collect::<Vec<_>>(), wanted, "{text}");
            }
        }
        assert_eq!(parts("[ ]").count(), 0);
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        assert!(!nests_beyond(r#"[["[[[\"[[[", {}], []]"#, 3));
        assert!(nests_beyond(r#"[["\\", {"a": []}]]"#, 3));
    }
}
