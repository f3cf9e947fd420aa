//! A call's arguments, for the person who is to approve it.
//!
//! Whoever wrote them may want something to go unseen. So a long value cannot crowd out the others, a mask
//! covers no more than a credential could, and a cut is always announced.

use std::collections::BTreeMap;

use super::json::reveal;
use super::redact::{MASK, Redactor};
use super::text::{printable_json, shorten};
use crate::protocol::json::Json;

/// In characters. The marks of cuts come on top, up to [`LONGEST`].
const ROOM: usize = 1200;
const LONGEST: usize = 2000;

/// Less than this says nothing about a value.
const SMALLEST_SHARE: usize = 40;

const MAX_DEPTH: usize = 8;

/// How much of each end of a string is searched for secrets, which is far more than is shown.
const SEARCHED: usize = 8000;

/// A bare `key` is not among them: it usually names the very thing that the call is about.
const SECRET_ENDINGS: [&str; 8] =
    ["apikey", "accesskey", "privatekey", "secretkey", "token", "password", "secret", "authorization"];

pub fn for_approval(arguments: &Json, redactor: &Redactor) -> String {
    let mut summary = Summary { redactor, is_cut: false };
    let text = summary.value(arguments, ROOM, 0);
    let shown = shorten(&text, LONGEST);
    if summary.is_cut || shown != text {
        format!("{shown}\nThat is only a part of the arguments, which have {} bytes.", arguments.len())
    } else {
        text
    }
}

struct Summary<'a> {
    redactor: &'a Redactor,
    is_cut: bool,
}

/// A member of an object, or an item of an array.
type Part<'a> = (Option<&'a str>, &'a Json);

impl Summary<'_> {
    fn value(&mut self, value: &Json, room: usize, depth: usize) -> String {
        if let Some(text) = value.to_text() {
            self.string(&text, room)
        } else if depth >= MAX_DEPTH {
            self.string(value.as_str(), room)
        } else if let Some(object) = value.to_object() {
            let members: Vec<_> = object.iter().map(|(name, value)| (Some(name), value)).collect();
            format!("{{{}}}", self.parts(&members, room, depth))
        } else if let Some(array) = value.to_array() {
            let items: Vec<_> = array.iter().map(|item| (None, item)).collect();
            format!("[{}]", self.parts(&items, room, depth))
        } else {
            self.ends(&self.redactor.mask_known(value.as_str()), room)
        }
    }

    /// Each part gets an equal share of the room, and the small ones leave the rest of theirs to the large.
    fn parts(&mut self, parts: &[Part<'_>], mut room: usize, depth: usize) -> String {
        let size = |(name, value): &Part<'_>| name.map_or(0, |name| name.len() + 3) + value.len() + 1;
        let all_fit = parts.iter().map(size).sum::<usize>() <= room;
        let most = if all_fit { parts.len() } else { (room / SMALLEST_SHARE).max(1) };
        let mut waiting: Vec<_> = parts.iter().take(most).enumerate().collect();
        waiting.sort_by_key(|(_, part)| std::cmp::Reverse(size(part)));

        let mut shown = BTreeMap::new();
        while let Some((place, part)) = waiting.pop() {
            let share = if all_fit { ROOM } else { room / (waiting.len() + 1) };
            let text = self.part(*part, share, depth);
            room = room.saturating_sub(text.chars().count() + 1);
            shown.insert(place, text);
        }
        if parts.len() > most {
            self.is_cut = true;
            shown.insert(most, format!("… [{} more]", parts.len() - most));
        }
        shown.into_values().collect::<Vec<_>>().join(",")
    }

    fn part(&mut self, (name, value): Part<'_>, room: usize, depth: usize) -> String {
        let Some(name) = name else { return self.value(value, room, depth + 1) };
        let label = self.string(name, room / 2);
        if value.is_string() && names_a_secret(name) {
            return format!(r#"{label}:"{MASK}""#);
        }
        let room = room.saturating_sub(label.chars().count() + 1);
        format!("{label}:{}", self.value(value, room, depth + 1))
    }

    fn string(&mut self, text: &str, room: usize) -> String {
        let text = self.ends(text, 2 * SEARCHED);
        let masked = masked(&text, self.redactor);
        self.ends(&printable_json(&reveal(&Json::string(&masked))), room)
    }

    /// The start and the end of a text that is too long.
    fn ends(&mut self, text: &str, room: usize) -> String {
        let half = room.max(SMALLEST_SHARE) / 2;
        let offsets = || text.char_indices().map(|(offset, _)| offset);
        match (offsets().nth(half), offsets().nth_back(half)) {
            (Some(head), Some(tail)) if head < tail => {
                self.is_cut = true;
                format!("{}… [cut] …{}", &text[..head], &text[tail..])
            }
            _ => text.to_owned(),
        }
    }
}

pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A guess at a credential ends at any character that could begin a command, as in `token=$(…)`.
fn masked(text: &str, redactor: &Redactor) -> String {
    let ends_guess =
        |character: char| !character.is_ascii_alphanumeric() && !" _-.=+/:@~%".contains(character);
    let mut masked = String::with_capacity(text.len());
    for piece in redactor.mask_known(text).split_inclusive(ends_guess) {
        let (plain, end) = piece.split_at(piece.trim_end_matches(ends_guess).len());
        masked.extend([&*redactor.redact(plain), end]);
    }
    masked
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const WARNING: &str = "only a part of the arguments";

    fn shown(arguments: Value) -> String {
        for_approval(&arguments.into(), &Redactor::new(["hunter2"]))
    }

    #[test]
    fn what_fits_is_shown_whole() {
        let arguments =
            json!({"key": "PROJ-1", "n": vec![1; 200], "o": {"text": "é\n".repeat(100), "x": null}});
        assert_eq!(shown(arguments.clone()), arguments.to_string());
    }

    #[test]
    fn padding_crowds_out_nothing() {
        let long = "x".repeat(100_000);
        for arguments in [
            json!({"a": long, "run": "rm -r"}),
            json!({"run": format!("{long}; rm -r")}),
            json!({"a": vec![0; 5000], "o": {"b": long, "run": "rm -r", "c": long}}),
            json!({long.clone(): 1, "run": "rm -r"}),
        ] {
            let shown = shown(arguments);
            assert!(shown.contains("rm -r") && shown.contains(WARNING), "{shown}");
            assert!(shown.chars().count() < 1400, "{shown}");
        }
        let spaced = Json::parse(&format!(r#"{{"a":1,{}"run":"rm -r"}}"#, " ".repeat(5000))).unwrap();
        assert_eq!(for_approval(&spaced, &Redactor::default()), r#"{"a":1,"run":"rm -r"}"#);
    }

    #[test]
    fn what_cannot_be_shown_is_announced() {
        let wide: Value = (0..5000).map(|number| (format!("k{number}"), json!(1))).collect();
        let deep = (0..100).fold(json!("x".repeat(5000)), |inner, _| json!([inner]));
        for arguments in [wide, json!({"a": deep})] {
            let shown = shown(arguments);
            assert!(shown.contains(WARNING) && shown.chars().count() < LONGEST + 100, "{shown}");
        }
    }

    #[test]
    fn a_mask_covers_a_secret_and_no_more() {
        for (given, wanted) in [
            (json!({"API-Key": "a b", "x": "hunter2"}), json!({"API-Key": "[REDACTED]", "x": "[REDACTED]"})),
            (json!({"x": "-H 'Bearer a.b' ?token=c&d"}), json!({"x": "-H '[REDACTED]' ?[REDACTED]&d"})),
            (json!({"a": "token='", "run": "rm -r"}), json!({"a": "token='", "run": "rm -r"})),
            (json!({"run": "token=$(reboot)"}), json!({"run": "token=$(reboot)"})),
        ] {
            assert_eq!(shown(given), wanted.to_string());
        }
    }

    #[test]
    fn invisible_characters_are_spelled_out() {
        assert_eq!(shown(json!({"x": "a\u{e0041}\u{202e}\u{9b}"})), r#"{"x":"a\udb40\udc41\u202e\u009b"}"#);
    }
}
