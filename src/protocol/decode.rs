//! From the bytes of one line to the messages in it.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use bytestring::ByteString;
use serde_json::value::RawValue;

use super::frame::{Frame, Id, RpcError};
use super::json::{Json, MAX_NESTING, Object};
use super::{repair, split};

/// How much of each end of an unreadable message is searched for its id.
pub(crate) const PEEK_BYTES: usize = 1024;

/// How many broken starts are tried in one line, which keeps the work linear.
const MAX_FALSE_STARTS: usize = 8;

const ENVELOPE_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

#[derive(Clone, Debug, PartialEq)]
pub enum Incoming {
    Frame(Frame),
    /// A message that cannot be used. Whoever waits for it should be told.
    Unreadable(Unreadable),
    /// Not a message at all: a banner or a log line.
    Junk(ByteString),
}

impl Incoming {
    /// About how many bytes it holds.
    pub(crate) fn size_hint(&self) -> usize {
        if let Self::Frame(frame) = self { frame.size_hint() } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub id: Option<Id>,
    pub is_request: bool,
    pub decode_error: DecodeError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    TooLarge {
        limit: usize,
    },
    /// It has waited too long for room in the memory budget.
    NoRoom,
    TooDeep,
    Malformed,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge { limit } => write!(f, "larger than max_message_size ({limit} bytes)"),
            Self::NoRoom => f.write_str("more than memory_budget has room for now"),
            Self::TooDeep => write!(f, "nested more than {MAX_NESTING} levels deep"),
            Self::Malformed => f.write_str("not valid JSON-RPC"),
        }
    }
}

/// Reads one line. A blank one yields nothing; a batch or a run of messages yields each.
pub fn decode(line: Bytes) -> Vec<Incoming> {
    let text = ByteString::try_from(line.clone())
        .unwrap_or_else(|_| String::from_utf8_lossy(&line).into_owned().into());
    let trimmed = text.trim_matches(is_padding);
    let text = if trimmed.len() == text.len() { text } else { text.slice_ref(trimmed) };
    if let Some(object) = Object::read_sound(&text, MAX_NESTING) {
        return vec![classify(&object, &text)];
    }
    let text = match repair::escapes(&text) {
        Cow::Borrowed("") => return Vec::new(),
        Cow::Borrowed(_) => text,
        Cow::Owned(repaired) => repaired.into(),
    };
    let found = salvage(&text);
    if found.iter().all(|incoming| matches!(incoming, Incoming::Junk(_))) {
        return vec![Incoming::Junk(text)];
    }
    found
}

fn is_padding(character: char) -> bool {
    character.is_ascii_whitespace() || matches!(character, '\u{feff}' | '\0')
}

fn classify(object: &Object, text: &ByteString) -> Incoming {
    if !is_message(object) {
        return Incoming::Junk(text.clone());
    }
    let id = object.get("id").and_then(Id::read);
    let is_request = is_request(object);
    let unreadable = |id, decode_error| Incoming::Unreadable(Unreadable { id, is_request, decode_error });
    if is_request {
        let params = object.get("params").map_or(Some(Object::new()), |params| {
            // PHP and Lua write an empty object as an empty array.
            params.to_object().or_else(|| (params.as_str() == "[]").then(Object::new))
        });
        return match (object.text("method"), params, id) {
            (Some(method), Some(params), Some(id)) => Incoming::Frame(Frame::Request { id, method, params }),
            (Some(method), Some(params), None) if object.get("id").is_none() => {
                Incoming::Frame(Frame::Notification { method, params })
            }
            (_, _, id) => unreadable(id, DecodeError::Malformed),
        };
    }
    let outcome = match (object.get("error"), object.get("result")) {
        (Some(error), _) if error.as_str() != "false" => Err(RpcError::read(error)),
        (_, Some(result)) => Ok(result.clone()),
        _ if object.has_key("result") => Ok(Json::EMPTY_OBJECT),
        _ => return unreadable(id, DecodeError::Malformed),
    };
    Incoming::Frame(Frame::Response { id, outcome })
}

fn is_request(object: &Object) -> bool {
    object.get("method").is_some() && object.get("result").or(object.get("error")).is_none()
}

/// Without `jsonrpc`, one foreign key marks a structured log line, even if it has an `id` and an `error`.
fn is_message(object: &Object) -> bool {
    object.has_key("jsonrpc")
        || object.keys().all(|key| ENVELOPE_KEYS.contains(&key))
            && ["method", "result", "error"].iter().any(|key| object.has_key(key))
}

/// The slow path: finds the objects among other text, repairing those that need it.
fn salvage(line: &ByteString) -> Vec<Incoming> {
    let (mut found, mut rest, mut false_starts) = (Vec::new(), line.clone(), 0);
    let mut repaired = false;
    while let Some(start) = object_start(&rest).filter(|_| false_starts < MAX_FALSE_STARTS) {
        rest = rest.slice_ref(&rest[start..]);
        let first = serde_json::Deserializer::from_str(&rest).into_iter::<&RawValue>().next();
        if let Some(Ok(raw)) = first {
            // An HTTP body may be pretty-printed, but what is passed on has to fit on a line.
            let text = ByteString::from(raw.get().replace(['\r', '\n'], " "));
            let (object, _) = Object::read_prefix(&text);
            found.push(if is_message(&object) && split::nests_beyond(&text, MAX_NESTING) {
                let (id, is_request) = (object.get("id").and_then(Id::read), is_request(&object));
                Incoming::Unreadable(Unreadable { id, is_request, decode_error: DecodeError::TooDeep })
            } else {
                classify(&object, &text)
            });
            rest = rest.slice_ref(&rest[text.len()..]);
        } else if !repaired {
            (rest, repaired) = (repair::tokens(&rest).into(), true);
        } else {
            // After other text, a broken message is more likely a shortened copy in a log line.
            let opens_line = false_starts == 0 && found.is_empty() && line.starts_with('{');
            if opens_line
                && let Some(unreadable) = identify(rest.as_bytes(), rest.as_bytes(), DecodeError::Malformed)
            {
                return vec![Incoming::Unreadable(unreadable)];
            }
            false_starts += 1;
            (rest, repaired) = (rest.slice_ref(&rest[1..]), false);
        }
    }
    found
}

fn object_start(text: &str) -> Option<usize> {
    memchr::memchr_iter(b'{', text.as_bytes()).find(|at| text[at + 1..].trim_start().starts_with('"'))
}

/// What is known of a message that was not kept.
pub(crate) fn skipped(head: &[u8], tail: &[u8], decode_error: DecodeError) -> Unreadable {
    identify(head, tail, decode_error).unwrap_or(Unreadable { id: None, is_request: false, decode_error })
}

/// Works out, from the two ends of a message that cannot be read, whose it is.
fn identify(head: &[u8], tail: &[u8], decode_error: DecodeError) -> Option<Unreadable> {
    let head = String::from_utf8_lossy(head.get(..PEEK_BYTES).unwrap_or(head));
    let tail = String::from_utf8_lossy(&tail[tail.len().saturating_sub(PEEK_BYTES)..]);
    let (opening, _) = Object::read_prefix(&head.trim_start_matches(is_padding).into());
    if !is_message(&opening) {
        return None;
    }
    // The TypeScript SDK writes the id last. A nested `id` is told apart by the `jsonrpc` beside it.
    let closing = || {
        tail.match_indices(r#""jsonrpc""#).chain(tail.match_indices(r#""id""#)).find_map(|(at, _)| {
            let (closing, whole) = Object::read_prefix(&format!("{{{}", &tail[at..]).into());
            let enveloped = whole && (opening.has_key("jsonrpc") || closing.has_key("jsonrpc"));
            closing.get("id").filter(|_| enveloped).and_then(Id::read)
        })
    };
    let id = opening.get("id").and_then(Id::read).or_else(closing);
    Some(Unreadable { id, is_request: opening.has_key("method") || opening.has_key("params"), decode_error })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: impl AsRef<[u8]>) -> Vec<Incoming> {
        decode(Bytes::copy_from_slice(line.as_ref()))
    }

    fn reply(id: u64, result: &str) -> Incoming {
        Incoming::Frame(Frame::response(Id::Number(id), Ok(Json::parse(result).unwrap())))
    }

    fn unreadable(id: u64, decode_error: DecodeError) -> Incoming {
        Incoming::Unreadable(Unreadable { id: Some(Id::Number(id)), is_request: false, decode_error })
    }

    #[test]
    fn bent_replies_are_read() {
        for (line, result) in [
            (&b"\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\r"[..], "{}"),
            (br#"{"id":1,"result":{}}"#, "{}"),
            (br#"{"jsonrpc":"2.0","id":1,"result":null}"#, "{}"),
            (br#"{"jsonrpc":"2.0","id":1,"result":{},"error":null,"method":"tools/call"}"#, "{}"),
            (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"\x92\"}", "\"\u{fffd}\""),
            (br#"{"jsonrpc":"2.0","id":1,"result":"\ud83d"}"#, r#""\ufffd""#),
            (br#"{"jsonrpc":"2.0","id":1,"result":[NaN]}"#, "[null]"),
            (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[1,\r\"a\tb\"]}", r#"[1, "a\u0009b"]"#),
            (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[1,\r2]}", "[1, 2]"),
            (b"\x1b[0m 5\" {a} {\"b {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[NaN]} done", "[null]"),
        ] {
            assert_eq!(read(line), [reply(1, result)], "{}", line.escape_ascii());
        }
    }

    #[test]
    fn batches_and_runs_yield_each_message() {
        let (one, two) = (r#"{"jsonrpc":"2.0","id":1,"result":1}"#, r#"{"jsonrpc":"2.0","id":2,"result":2}"#);
        for line in [format!("[{one}, {two}]"), format!("{one}{two}"), format!("{one}\r{two}")] {
            assert_eq!(read(line), [reply(1, "1"), reply(2, "2")]);
        }
    }

    #[test]
    fn log_lines_are_junk() {
        for line in [
            "server v1.2 ready",
            "42",
            "{}",
            r#"{"level":"error","id":1,"error":"boom"}"#,
            r#"{"level":"debug","sent":{"jsonrpc":"2.0","id":1,"result":{}}}"#,
            r#"sending {"jsonrpc":"2.0","id":1,"result":{"conte..."#,
        ] {
            assert_eq!(read(line), [Incoming::Junk(line.into())]);
        }
        assert_eq!(read(" \r"), []);
    }

    #[test]
    fn an_error_beats_a_result() {
        let outcome = Err(RpcError::new(1, "no"));
        assert_eq!(
            read(r#"{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1,"message":"no"}}"#),
            [Incoming::Frame(Frame::response(Id::Number(1), outcome))]
        );
    }

    #[test]
    fn a_hopeless_reply_still_gives_up_its_id() {
        for line in [
            r#"{"jsonrpc":"2.0","id":7,"result":{"text":"say "hi""}}"#,
            r#"{"result":{"id":1,"text":undefined},"jsonrpc":"2.0","id":7}"#,
            r#"{"result":{"text":undefined},"id":7,"jsonrpc":"2.0"}"#,
            r#"{"jsonrpc":"2.0","id":7}"#,
        ] {
            assert_eq!(read(line), [unreadable(7, DecodeError::Malformed)], "{line}");
        }
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let line = |depth| format!(r#"{{"jsonrpc":"2.0","id":7,"result":{}}}"#, nested(depth));
        assert_eq!(read(line(MAX_NESTING - 1)), [reply(7, &nested(MAX_NESTING - 1))]);
        assert_eq!(read(line(MAX_NESTING)), [unreadable(7, DecodeError::TooDeep)]);
    }
}
