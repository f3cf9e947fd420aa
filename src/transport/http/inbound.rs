//! Reading what a server sends, and handing it to the connection.

use std::borrow::Cow;

use bytes::Bytes;
use reqwest::Response;

use super::Link;
use super::verdict::{Consequence, Trouble};
use crate::host::failure::Failure;
use crate::protocol::codec::Line;
use crate::protocol::decode::{Incoming, Unreadable, decode};
use crate::protocol::era::Revision;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::Json;
use crate::transport::TransportEvent;
use crate::web::response::body_within;

const EXPIRY_PHRASES: [&str; 5] =
    ["expired session", "session expired", "session not found", "unknown session", "session terminated"];

/// The request that a response or a stream belongs to.
#[derive(Clone, Copy)]
pub struct Asked {
    pub id: u64,
    pub is_initialize: bool,
}

impl Link {
    /// `None` if it is larger than the limit.
    pub(super) async fn read_body(&self, response: Response) -> Result<Option<Bytes>, Trouble> {
        let url = response.url().clone();
        let broken =
            |error| Trouble { consequence: Consequence::Unknown, ..Trouble::of_network(&error, &url) };
        body_within(response, self.endpoint.max_message_size).await.map_err(broken)
    }

    /// Passes on the messages in a body or an event, and says whether the reply to `asked` was among them.
    pub(super) async fn hear_all(&self, line: Line, asked: Option<Asked>) -> bool {
        let mut was_answered = false;
        for incoming in line.decode().await {
            was_answered |= self.hear(incoming, asked).await;
        }
        was_answered
    }

    pub(super) async fn hear(&self, mut incoming: Incoming, asked: Option<Asked>) -> bool {
        let id = match &mut incoming {
            Incoming::Junk(_) => return false,
            Incoming::Frame(Frame::Response { id, .. })
            | Incoming::Unreadable(Unreadable { id, is_request: false, .. }) => {
                // A reply with a useless id belongs to the POST that it came on.
                let ours = id.as_ref().and_then(Id::as_ours).or(asked.map(|asked| asked.id));
                *id = ours.map(Id::Number);
                ours
            }
            _ => None,
        };
        let is_answer = asked.is_some_and(|asked| id == Some(asked.id));
        let may_be_greeting = asked.map_or(self.is_sse(), |asked| asked.is_initialize);
        if let Incoming::Frame(Frame::Response { outcome, .. }) = &mut incoming {
            match outcome {
                Ok(result) if may_be_greeting && self.revision.get().is_none() => {
                    let named = result
                        .to_object()
                        .and_then(|result| Revision::parse(&result.text("protocolVersion")?));
                    self.revision.set(Some(named.unwrap_or(Revision::HANDSHAKE).min(Revision::HANDSHAKE)));
                }
                Ok(result) => {
                    let has_failed = |result: &Json| {
                        result.to_object().is_some_and(|it| {
                            it.get("isError").is_some_and(|flag| flag.to_bool() != Some(false))
                        })
                    };
                    if let Some(masked) = self.without_token(result).filter(has_failed) {
                        *result = masked;
                    }
                }
                Err(error) => {
                    self.notice_expiry(error);
                    *error = self.without_tokens(error.clone());
                }
            }
        }
        if let Incoming::Frame(Frame::Notification { params, .. }) = &mut incoming
            && let Some(masked) = self.without_token(&params.clone().into()).and_then(|it| it.to_object())
        {
            *params = masked;
        }
        self.report(match asked {
            Some(Asked { id, .. }) => TransportEvent::HeardDuring { id, incoming },
            None => TransportEvent::Heard(incoming),
        })
        .await;
        // A reply that came on another stream ends the wait for it.
        if let Some(task) = id.filter(|_| asked.is_none() && !self.is_sse()).and_then(|id| self.forget(id)) {
            task.abort();
        }
        is_answer
    }

    /// Said inside a reply, expiry proves nothing about the call, which keeps its error. The next one gets a
    /// new session.
    fn notice_expiry(&self, error: &RpcError) {
        let message = error.message.to_lowercase();
        if self.session.borrow().is_some() && EXPIRY_PHRASES.iter().any(|phrase| message.contains(phrase)) {
            self.lose(Failure::transient("it says that the session has expired"));
        }
    }

    /// `None` unless an access token is in it. Only the transport knows those.
    fn without_token(&self, json: &Json) -> Option<Json> {
        match self.dialer.get()?.authorizer.mask(json.as_str()) {
            Cow::Owned(masked) => Json::parse(&masked).ok(),
            Cow::Borrowed(_) => None,
        }
    }

    pub(super) fn without_tokens(&self, error: RpcError) -> RpcError {
        let Some(dialer) = self.dialer.get() else { return error };
        let is_clean = |data: &Json| dialer.authorizer.mask(data.as_str()) == data.as_str();
        let message = dialer.authorizer.mask(&error.message).into_owned();
        RpcError { code: error.code, message, data: error.data.filter(is_clean) }
    }
}

/// The JSON-RPC error in the body of an HTTP error. A REST-style `{"error": "…"}` is not one.
pub fn error_in(body: &Bytes) -> Option<RpcError> {
    memchr::memmem::find(body, br#""jsonrpc""#)?;
    decode(body.clone()).into_iter().find_map(|incoming| match incoming {
        Incoming::Frame(Frame::Response { outcome: Err(error), .. }) => Some(error),
        _ => None,
    })
}
