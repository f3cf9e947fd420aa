//! All that commands print goes through here, where it loses the power to steer a terminal.

use std::io::{self, Write};

use hermes_mcp::render::text::{printable, printable_json};
use serde::Serialize;

/// Data, for stdout.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text.strip_suffix('\n').unwrap_or(text)))
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(&serde_json::to_string_pretty(value)?))
}

/// One record of a stream.
pub fn json_line(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(&serde_json::to_string(value)?))
}

/// A remark, for stderr.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn complain(message: &str, hint: Option<&str>) {
    note(&format!("error: {message}"));
    if let Some(hint) = hint {
        note(&format!("hint: {hint}"));
    }
}

/// `1 tool`, `2 tools`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
