//! How values read on a page.

use std::fmt::{self, Write};

use askama::filters::Html;
use hermes_mcp::internal::render::{printable, shorten};
use hermes_mcp::internal::util::digest;
use hermes_mcp::{Json, ServerState};
use jiff::{Timestamp, ZonedDateTime};

use crate::support::time;

/// The most characters of one result or schema that a page has.
const LONGEST: usize = 100_000;

/// Every value in a template passes through it: see `askama.toml`. Beyond markup, it takes the power to reorder the
/// text around it.
#[derive(Clone, Copy)]
pub struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: Write>(&self, destination: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(destination, &printable(text))
    }
}

/// Any name, as part of an element's id.
pub fn key(name: &str) -> String {
    format!("{:.12}", digest(name))
}

/// `12,345`.
pub fn number(count: &usize) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub fn counted(count: &usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if *count == 1 { "" } else { "s" })
}

pub fn bytes(count: &u32) -> String {
    counted(&(*count as usize), "byte")
}

pub fn duration(milliseconds: Option<f64>) -> String {
    milliseconds.map_or("–".into(), time::duration)
}

/// With the day, unless that is today.
pub fn clock(time: &Timestamp) -> String {
    let now = ZonedDateTime::now();
    let time = time.to_zoned_datetime(now.time_zone().clone());
    time.strftime(if time.date() == now.date() { "%H:%M:%S" } else { "%b %-d, %H:%M:%S" }).to_string()
}

/// Messages are written for a terminal, where they follow `error:`.
pub fn sentence(message: &str) -> String {
    let mut characters = message.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

pub fn first_line_and_rest(message: &str) -> (&str, &str) {
    message.split_once('\n').unwrap_or((message, ""))
}

pub fn bounded(text: &str) -> String {
    shorten(text, LONGEST).into_owned()
}

/// Indented, with every number and key as it was written. A string is given as its text.
pub fn pretty(json: &Json) -> String {
    if let Ok(text) = json.deserialize::<String>() {
        return bounded(&text);
    }
    let (mut laid_out, mut depth) = (String::new(), 0_usize);
    let (mut is_in_string, mut is_escaped, mut previous) = (false, false, ' ');
    for character in json.as_str().chars() {
        if laid_out.len() > 4 * LONGEST {
            break;
        } else if is_in_string {
            (is_in_string, is_escaped) = (is_escaped || character != '"', !is_escaped && character == '\\');
        } else if character.is_whitespace() {
            continue;
        } else {
            let (has_opened, closes) = ("{[".contains(previous), "}]".contains(character));
            depth = (depth + usize::from(has_opened)).saturating_sub(closes.into());
            if has_opened != closes || previous == ',' {
                laid_out += &format!("\n{}", "  ".repeat(depth));
            } else if previous == ':' {
                laid_out.push(' ');
            }
            (is_in_string, previous) = (character == '"', character);
        }
        laid_out.push(character);
    }
    bounded(&laid_out)
}

/// A word, and the class that colours it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Badge {
    pub label: &'static str,
    pub tone: &'static str,
}

impl Badge {
    /// `None` if no gateway has the server.
    pub fn of(state: Option<ServerState>) -> Self {
        let (label, tone) = match state {
            Some(ServerState::Ready) => ("ready", "good"),
            Some(ServerState::Dormant) => ("dormant", "calm"),
            Some(ServerState::Connecting) => ("connecting", "busy"),
            Some(ServerState::Draining) => ("draining", "busy"),
            Some(ServerState::Backoff) => ("backoff", "warn"),
            Some(ServerState::Parked) => ("parked", "bad"),
            Some(ServerState::Blocked) => ("blocked", "bad"),
            Some(ServerState::Disabled) => ("disabled", "off"),
            _ => ("not running", "off"),
        };
        Self { label, tone }
    }

    pub fn is_down(self) -> bool {
        ["warn", "bad"].contains(&self.tone)
    }
}

pub fn tone_of_outcome(outcome: &str) -> &'static str {
    match outcome {
        "ok" => "good",
        "cancelled" => "off",
        "tool_error" => "warn",
        _ => "bad",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_indented_and_otherwise_left_as_it_is() {
        let json =
            Json::parse(r#"{"a" :[1e400,{},[ ]],"a":"\"{,:\\","b":{"c":18446744073709551617}}"#).unwrap();
        let wanted = r#"{
  "a": [
    1e400,
    {},
    []
  ],
  "a": "\"{,:\\",
  "b": {
    "c": 18446744073709551617
  }
}"#;
        assert_eq!(pretty(&json), wanted);
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 12_345_678].map(|it| number(&it)), ["0", "999", "1,000", "12,345,678"]);
    }
}
