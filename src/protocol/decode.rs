//! From the bytes of one line to the messages in it.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use bytestring::ByteString;
use serde_json::value::RawValue;

use super::frame::{Frame, Id, RpcError};
use super::json::{Json, MAX_NESTING, Object};
use super::{check, repair, split};

/// How much of each end of an unreadable message is searched for its id.
pub(crate) const PEEK_BYTES: usize = 1024;

/// How many broken starts are tried in one line, which keeps the work linear.
const MAX_FALSE_STARTS: usize = 8;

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
    let mut envelope = Envelope::default();
    if check::members(&text, MAX_NESTING, |key, value| envelope.add(key, value)).is_some() {
        return vec![envelope.into_incoming(&text)];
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

/// The members at the top of a message, each as it is written. Of two with one name the last counts.
#[derive(Default)]
struct Envelope<'a> {
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Option<&'a str>,
    result: Option<&'a str>,
    error: Option<&'a str>,
    has_version: bool,
    has_other_key: bool,
}

impl<'a> Envelope<'a> {
    /// `key` has its quotes.
    fn add(&mut self, key: &str, value: &'a str) {
        self.set(&split::unquoted(key).unwrap_or_default(), value);
    }

    fn set(&mut self, name: &str, value: &'a str) {
        match name {
            "jsonrpc" => self.has_version = true,
            "id" => self.id = Some(value),
            "method" => self.method = Some(value),
            "params" => self.params = Some(value),
            "result" => self.result = Some(value),
            "error" => self.error = Some(value),
            _ => self.has_other_key = true,
        }
    }

    /// Without `jsonrpc`, one foreign key marks a structured log line, even if it has an `id` and an `error`.
    fn is_message(&self) -> bool {
        self.has_version || !self.has_other_key && self.method.or(self.result).or(self.error).is_some()
    }

    fn is_request(&self) -> bool {
        not_null(self.method).is_some() && not_null(self.result).or(not_null(self.error)).is_none()
    }

    /// The members are parts of `text`.
    fn into_incoming(self, text: &ByteString) -> Incoming {
        if !self.is_message() {
            return Incoming::Junk(text.clone());
        }
        let json = |member| not_null(member).map(|value| Json::part_of(text, value));
        let (id, is_request) = (json(self.id).as_ref().and_then(Id::read), self.is_request());
        let malformed =
            |id| Incoming::Unreadable(Unreadable { id, is_request, decode_error: DecodeError::Malformed });
        if is_request {
            let params = json(self.params).map_or(Some(Object::new()), |params| {
                // PHP and Lua write an empty object as an empty array.
                params.to_object().or_else(|| (params.as_str() == "[]").then(Object::new))
            });
            return match (json(self.method).and_then(|method| method.to_text()), params, id) {
                (Some(method), Some(params), Some(id)) => {
                    Incoming::Frame(Frame::Request { id, method, params })
                }
                (Some(method), Some(params), None) if not_null(self.id).is_none() => {
                    Incoming::Frame(Frame::Notification { method, params })
                }
                (_, _, id) => malformed(id),
            };
        }
        let outcome = match (json(self.error), json(self.result)) {
            (Some(error), _) if error.as_str() != "false" => Err(RpcError::read(&error)),
            (_, Some(result)) => Ok(result),
            _ if self.result.is_some() => Ok(Json::EMPTY_OBJECT),
            _ => return malformed(id),
        };
        Incoming::Frame(Frame::Response { id, outcome })
    }
}

fn not_null(member: Option<&str>) -> Option<&str> {
    member.filter(|value| *value != "null")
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
            let mut envelope = Envelope::default();
            split::members(&text).for_each(|(key, value)| envelope.add(key, value));
            found.push(if envelope.is_message() && split::nests_beyond(&text, MAX_NESTING) {
                let id = envelope.id.and_then(|id| Id::read(&Json::part_of(&text, id)));
                let is_request = envelope.is_request();
                Incoming::Unreadable(Unreadable { id, is_request, decode_error: DecodeError::TooDeep })
            } else {
                envelope.into_incoming(&text)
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
    let mut envelope = Envelope::default();
    opening.iter().for_each(|(name, value)| envelope.set(name, value.as_str()));
    if !envelope.is_message() {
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
            (br#"{"id":2,"\u0069d":1,"result":{}}"#, "{}"),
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
