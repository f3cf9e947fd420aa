//! New YAML, as a person would write it, and with the same meaning in YAML 1.1, which Hermes Agent reads.

use serde_json::Value;

/// A list that is longer than this gets a line for each item.
const LONGEST_INLINE_LIST: usize = 80;

/// What follows `key:` in a block mapping: the rest of that line, and the lines below it, each of which starts
/// with a line break. The key is indented by `indent`, and each level below by `step` more.
pub(crate) fn block(value: &Value, indent: usize, step: usize) -> (String, String) {
    let margin = format!("\n{}", " ".repeat(indent + step));
    let below = match value {
        Value::Object(fields) if !fields.is_empty() => fields
            .iter()
            .map(|(key, value)| margin.clone() + &entry(key, value, indent + step, step))
            .collect(),
        Value::Array(list) if flow(value).len() > LONGEST_INLINE_LIST => items(list, indent + step),
        _ => return (format!(" {}", inline(value)), String::new()),
    };
    (String::new(), below)
}

/// A line with a dash for each, which starts with a line break.
pub(crate) fn items(items: &[Value], indent: usize) -> String {
    items.iter().map(|item| format!("\n{}- {}", " ".repeat(indent), inline(item))).collect()
}

/// `key: value` in a block mapping, without the indentation of its first line.
pub(crate) fn entry(key: &str, value: &Value, indent: usize, step: usize) -> String {
    let (beside, below) = block(value, indent, step);
    format!("{}:{beside}{below}", string(key, ""))
}

pub(crate) fn flow_entry(key: &str, value: &Value) -> String {
    format!("{}: {}", string(key, ""), flow(value))
}

pub(crate) fn flow(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::String(text) => string(text, ""),
        Value::Array(items) => format!("[{}]", join(items.iter().map(flow).collect())),
        Value::Object(fields) => {
            format!("{{{}}}", join(fields.iter().map(|(key, value)| flow_entry(key, value)).collect()))
        }
        _ => value.to_string(),
    }
}

/// Outside brackets, more can go without quotes.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) if !text.ends_with([':', ' ']) && !text.contains(": ") => string(text, " :${}?&"),
        _ => flow(value),
    }
}

fn string(text: &str, also_plain: &str) -> String {
    const WORDS: &[&str] = &["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./@=+".contains(it) || also_plain.contains(it);
    let word = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or(text);
    if word.starts_with(|first: char| first.is_ascii_alphabetic() || "/$".contains(first))
        && text.chars().all(is_plain)
        && !WORDS.contains(&text.to_lowercase().as_str())
    {
        return text.into();
    }
    // JSON's escapes are YAML's too, but YAML needs a few more.
    let escape = |it: char| match it {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(it))
        }
        _ => it.into(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
