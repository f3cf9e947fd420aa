//! One JSON-RPC message.

use std::fmt;

use bytestring::ByteString;

use super::json::{Json, Object, Sink};

/// Ids are kept in tables that are bounded by their number.
const MAX_ID_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Request { id: Id, method: ByteString, params: Object },
    Notification { method: ByteString, params: Object },
    Response { id: Option<Id>, outcome: Result<Json, RpcError> },
}

impl Frame {
    pub fn notification(method: &'static str, params: Object) -> Self {
        Self::Notification { method: ByteString::from_static(method), params }
    }

    pub fn response(id: Id, outcome: Result<Json, RpcError>) -> Self {
        Self::Response { id: Some(id), outcome }
    }

    /// About how many bytes the frame takes when written.
    pub fn size_hint(&self) -> usize {
        const ENVELOPE: usize = 48;
        ENVELOPE
            + match self {
                Self::Request { method, params, .. } | Self::Notification { method, params } => {
                    method.len() + params.size_hint()
                }
                Self::Response { outcome: Ok(result), .. } => result.len(),
                Self::Response { outcome: Err(error), .. } => {
                    error.message.len() + error.data.as_ref().map_or(0, Json::len)
                }
            }
    }

    pub fn write(&self, sink: &mut impl Sink) {
        sink.put(r#"{"jsonrpc":"2.0""#);
        if let Self::Request { id, .. } | Self::Response { id: Some(id), .. } = self {
            sink.put(r#","id":"#);
            match id {
                Id::Number(number) => sink.put(itoa::Buffer::new().format(*number)),
                Id::Other(json) => sink.put_json(json),
            }
        }
        match self {
            Self::Request { method, params, .. } | Self::Notification { method, params } => {
                sink.put(r#","method":"#);
                sink.put_string(method);
                // Some servers want `params` on every request, and none minds an empty one.
                if !params.is_empty() || matches!(self, Self::Request { .. }) {
                    sink.put(r#","params":"#);
                    params.write(sink);
                }
            }
            Self::Response { outcome: Ok(result), .. } => {
                sink.put(r#","result":"#);
                sink.put_json(result);
            }
            Self::Response { outcome: Err(error), .. } => {
                sink.put(r#","error":"#);
                error.to_object().write(sink);
            }
        }
        sink.put("}");
    }
}

/// A request's id or a progress token. It is written back exactly as it was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Number(u64),
    Other(Json),
}

impl Id {
    /// `None` for what cannot be an id.
    pub fn read(json: &Json) -> Option<Self> {
        match json.as_str().parse() {
            Ok(number) => Some(Self::Number(number)),
            Err(_) if json.len() > MAX_ID_BYTES => None,
            // A copy, so that a kept id does not pin the whole frame in memory.
            Err(_) if json.is_string() || json.is_number() => {
                Json::parse(json.as_str()).ok().map(Self::Other)
            }
            Err(_) => None,
        }
    }

    /// The number that we sent, even if the peer turned `3` into `"3"` or `3.0`.
    pub fn as_ours(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Other(json) => {
                let text = json.to_plain_text();
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
                fraction.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
            }
        }
    }
}

#[doc(hidden)]
impl From<&Id> for Json {
    fn from(id: &Id) -> Self {
        match id {
            Id::Number(number) => Self::number(*number),
            Id::Other(json) => json.clone(),
        }
    }
}

/// A JSON-RPC error, as a server sent it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RpcError {
    /// The error's code.
    pub code: i64,
    /// What went wrong. Never empty.
    pub message: String,
    /// Whatever else the sender attached.
    pub data: Option<Json>,
}

impl RpcError {
    pub(crate) const PARSE_ERROR: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL: i64 = -32603;
    /// What a client answers when it will not do what a server asks.
    pub(crate) const REFUSED: i64 = -1;

    /// An error without data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub(crate) fn method_not_found(method: &str) -> Self {
        Self::new(Self::METHOD_NOT_FOUND, format!("Method not found: {method:.100}"))
    }

    /// Makes a valid error of whatever stood under `error`.
    pub(crate) fn read(json: &Json) -> Self {
        let object = json.to_object().unwrap_or_default();
        let code = object.get("code").and_then(|code| code.to_plain_text().parse().ok());
        let message = object.get("message").map(Json::to_plain_text).filter(|message| !message.is_empty());
        Self {
            code: code.unwrap_or(Self::INTERNAL),
            message: message.unwrap_or_else(|| json.to_plain_text()).into(),
            data: object.get("data").cloned(),
        }
    }

    /// Whether the peer says, by code or in words, that it does not know the method.
    pub(crate) fn is_unknown_method(&self) -> bool {
        const PHRASES: [&str; 5] =
            ["-32601", "method not found", "unknown method", "not found: ping", "method not supported"];
        let message = self.message.to_lowercase();
        self.code == Self::METHOD_NOT_FOUND || PHRASES.iter().any(|phrase| message.contains(phrase))
    }

    fn to_object(&self) -> Object {
        let mut object = Object::new()
            .with("code", serde_json::json!(self.code))
            .with("message", Json::string(&self.message));
        if let Some(data) = &self.data {
            object.set("data", data.clone());
        }
        object
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (code {})", self.message, self.code)
    }
}

impl std::error::Error for RpcError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> Option<Id> {
        Id::read(&Json::parse(text).unwrap())
    }

    #[test]
    fn an_id_is_echoed_exactly() {
        for text in ["3", r#""3""#, "-1", "3.0", "99999999999999999999999", r#""\u0061""#] {
            let mut written = String::new();
            Frame::response(id(text).unwrap(), Ok(Json::EMPTY_OBJECT)).write(&mut written);
            assert_eq!(written, format!(r#"{{"jsonrpc":"2.0","id":{text},"result":{{}}}}"#));
        }
        assert_eq!(id("[3]"), None);
    }

    #[test]
    fn our_id_is_recognised_in_another_type() {
        for (text, ours) in
            [("3", Some(3)), (r#""3""#, Some(3)), ("3.0", Some(3)), ("3.5", None), (r#""x""#, None)]
        {
            assert_eq!(id(text).unwrap().as_ours(), ours, "{text}");
        }
    }

    #[test]
    fn any_error_value_becomes_a_valid_error() {
        for (given, code, message) in [
            (r#""boom""#, -32603, "boom"),
            (r#"{"code":"-32602","message":"bad"}"#, -32602, "bad"),
            (r#"{"code":"E_IO","message":null}"#, -32603, r#"{"code":"E_IO","message":null}"#),
        ] {
            assert_eq!(RpcError::read(&Json::parse(given).unwrap()), RpcError::new(code, message));
        }
    }
}
