//! Hands what a server sends to the connection, without any access token in it.

use std::borrow::Cow;
use std::rc::Rc;

use super::Parts;
use crate::api::failure::Failure;
use crate::protocol::codec::Line;
use crate::protocol::decode::{Incoming, Unreadable};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::Json;
use crate::transport::TransportEvent;

const EXPIRY_PHRASES: [&str; 5] =
    ["expired session", "session expired", "session not found", "unknown session", "session terminated"];

/// The request that a response or a stream belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Pending {
    pub id: u64,
    pub is_initialize: bool,
}

#[derive(Clone)]
pub(crate) struct Inbound {
    pub parts: Rc<Parts>,
}

impl Inbound {
    pub(crate) fn new(parts: Rc<Parts>) -> Self {
        Self { parts }
    }

    /// Passes on the messages in a body or an event, and says whether the reply to `pending` was among them.
    pub(crate) async fn receive_all(&self, line: Line, pending: Option<Pending>) -> bool {
        let mut was_answered = false;
        for incoming in line.decode().await {
            was_answered |= self.receive(incoming, pending).await;
        }
        was_answered
    }

    pub(crate) async fn receive(&self, mut incoming: Incoming, pending: Option<Pending>) -> bool {
        let Parts { session, in_flight, tasks, .. } = &*self.parts;
        let id = match &mut incoming {
            Incoming::Junk(_) => return false,
            Incoming::Frame(Frame::Response { id, .. })
            | Incoming::Unreadable(Unreadable { id, is_request: false, .. }) => {
                // A reply with a useless id belongs to the POST that it came on.
                let ours = id.as_ref().and_then(Id::as_ours).or(pending.map(|pending| pending.id));
                *id = ours.map(Id::Number);
                ours
            }
            _ => None,
        };
        let is_answer = pending.is_some_and(|pending| id == Some(pending.id));
        let may_be_initialize = pending.map_or(session.is_sse(), |pending| pending.is_initialize);
        if let Incoming::Frame(Frame::Response { outcome, .. }) = &mut incoming {
            match outcome {
                Ok(result) if may_be_initialize && !session.has_handshake() => session.agree(result),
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
        tasks
            .report(match pending {
                Some(Pending { id, .. }) => TransportEvent::ReceivedDuring { id, incoming },
                None => TransportEvent::Received(incoming),
            })
            .await;
        // A reply that came on another stream ends the wait for it.
        if let Some(task) =
            id.filter(|_| pending.is_none() && !session.is_sse()).and_then(|id| in_flight.remove_request(id))
        {
            task.abort();
        }
        is_answer
    }

    /// Said inside a reply, expiry proves nothing about the call, which keeps its error. The next one gets a
    /// new session.
    fn notice_expiry(&self, error: &RpcError) {
        let message = error.message.to_lowercase();
        if self.parts.session.has_id() && EXPIRY_PHRASES.iter().any(|phrase| message.contains(phrase)) {
            self.parts.tasks.lose(Failure::transient("it says that the session has expired"));
        }
    }

    /// `None` unless an access token is in it.
    fn without_token(&self, json: &Json) -> Option<Json> {
        match self.parts.sender.mask_tokens(json.as_str()) {
            Cow::Owned(masked) => Json::parse(&masked).ok(),
            Cow::Borrowed(_) => None,
        }
    }

    pub(crate) fn without_tokens(&self, error: RpcError) -> RpcError {
        let sender = &self.parts.sender;
        let is_clean = |data: &Json| sender.mask_tokens(data.as_str()) == data.as_str();
        let message = sender.mask_tokens(&error.message).into_owned();
        RpcError { code: error.code, message, data: error.data.filter(is_clean) }
    }
}
