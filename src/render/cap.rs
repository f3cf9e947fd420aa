//! The limit on how much of a result a model is shown.

use std::borrow::Cow;

/// Keeps `limit` characters, two fifths from the start and the rest from the end, and marks the gap.
pub(crate) fn cap(text: &str, limit: usize) -> Cow<'_, str> {
    let total = if text.len() <= limit { 0 } else { text.chars().count() };
    if total <= limit {
        return Cow::Borrowed(text);
    }
    let (head, omitted) = (limit * 2 / 5, total - limit);
    let offset = |characters| text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset);
    let (head, tail) = (&text[..offset(head)], &text[offset(head + omitted)..]);
    let (omitted, total) = (with_commas(omitted), with_commas(total));
    format!(
        "{head}\n\n... [MCP RESULT TRUNCATED - {omitted} chars omitted out of {total} total] ...\n\n{tail}"
    )
    .into()
}

fn with_commas(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_counts_characters_and_keeps_both_ends() {
        assert_eq!(cap("日本語", 3), "日本語");
        assert_eq!(
            cap(&format!("日本{}a語b", "-".repeat(1_000_005)), 5),
            "日本\n\n... [MCP RESULT TRUNCATED - 1,000,005 chars omitted out of 1,000,010 total] ...\n\na語b"
        );
    }
}
