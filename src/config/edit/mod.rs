//! Changing a file that the user wrote, and nothing in it but what was asked for.
//!
//! A [`Draft`] of a YAML, JSON or TOML file takes changes by key path. Each is made in the text, which is then
//! parsed again and compared with what was meant. `dotenv` does the same for `.env`, and [`rewrite`]
//! is the locked, atomic write under both. All of it blocks.

mod dotenv;
mod draft;
mod emit;
mod encoding;
mod error;
mod json;
mod outline;
mod servers;
mod store;
#[cfg(test)]
mod tests;
mod toml;
mod yaml;

use std::ops::Range;

use serde_json::{Map, Value};

pub use draft::Draft;
pub use error::EditError;
pub use servers::Servers;
pub use store::{Access, LOCK_WAIT, read, rewrite};

/// The lines that differ, as the hunks of a unified diff. They may hold secrets: redact them before showing.
pub fn diff(before: &str, after: &str) -> String {
    let diff = similar::TextDiff::from_lines(before, after);
    diff.unified_diff().context_radius(1).missing_newline_hint(false).to_string()
}

/// `key: value` as YAML, laid out as it would be in a file.
pub fn to_yaml(key: &str, value: &Value) -> String {
    emit::entry(key, value, 0, yaml::USUAL_STEP)
}

/// `value` under the keys of `path`.
fn nested(path: &[&str], value: &Value) -> Value {
    path.iter().rfold(value.clone(), |inner, &key| Map::from_iter([(key.into(), inner)]).into())
}

/// How to turn the list `old` into `new` and keep the items at both ends, with their comments: the range of
/// `old` that goes, and what comes in its place.
fn splice<'a>(old: &[Value], new: &'a [Value]) -> (Range<usize>, &'a [Value]) {
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    (head..old.len(), &new[head..])
}

fn line_ending(text: &str) -> &'static str {
    if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}
