//! What a server asks in the middle of a request.

use std::sync::Arc;

use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};

pub(crate) const APPROVAL_KEY: &str = "hermes-mcp/approval";

/// The field of an approval that has one, and the value that approves.
pub(crate) const CHOICE: &str = "decision";
pub(crate) const YES: &str = "Allow";

/// One request from a server to the caller, in the same form whichever era the server speaks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Question {
    /// Tells the questions of one round apart.
    pub key: String,
    /// `elicitation/create`, `sampling/createMessage` or `roots/list`.
    pub method: String,
    /// The request's parameters, as the server wrote them.
    pub params: Json,
    pub(crate) origin: Origin,
    /// The tool that is to be approved, by its server's name for it.
    pub(crate) tool: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The server asks for this very call.
    Call,
    /// The server asks for one of several calls of this conversation, and does not say which.
    Conversation,
    /// A stateless server has ended the request with it, and keeps nothing until it is called again.
    Round,
    /// We ask, for a rule or before a write on an untrusted server.
    Approval,
}

impl Question {
    /// Whether the hub asks, for an `ask` rule or before a write on an untrusted server, and not the server itself.
    pub fn is_approval(&self) -> bool {
        self.origin == Origin::Approval
    }

    /// Answers with an MCP result of the kind that the method calls for.
    pub fn answer(&self, result: impl Into<Json>) -> Answer {
        self.reply(Ok(result.into()))
    }

    /// Answers with an error. A stateless server cannot be told one, so its request ends instead.
    pub fn refuse(&self, error: RpcError) -> Answer {
        self.reply(Err(error))
    }

    pub(crate) fn reply(&self, outcome: Result<Json, RpcError>) -> Answer {
        Answer { key: self.key.clone(), outcome, is_approval: self.is_approval() }
    }

    /// Reads the `inputRequests` of an `input_required` result.
    pub(crate) fn read_all(requests: &Object) -> Option<Vec<Self>> {
        let read = |(key, request): (&str, &Json)| {
            let request = request.to_object()?;
            let params = request.get("params").cloned().unwrap_or(Json::EMPTY_OBJECT);
            Some(Self {
                key: key.to_owned(),
                method: request.text("method")?.into(),
                params,
                origin: Origin::Round,
                tool: None,
            })
        };
        requests.iter().map(read).collect()
    }
}

/// The reply to one [`Question`].
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub(crate) key: String,
    pub(crate) outcome: Result<Json, RpcError>,
    /// Not known by its key, which a gateway behind this one uses too.
    is_approval: bool,
}

impl Answer {
    /// Has a connection look at a decision that was made elsewhere.
    pub(crate) fn decided_elsewhere() -> Self {
        Self { key: APPROVAL_KEY.into(), outcome: Ok(Json::EMPTY_OBJECT), is_approval: true }
    }

    pub(crate) fn is_approval(&self) -> bool {
        self.is_approval
    }

    /// `None` unless it is a clear yes or no to an approval. With `needs_choice`, only [`CHOICE`] is clear.
    pub(crate) fn approves(&self, needs_choice: bool) -> Option<bool> {
        let result = self.outcome.as_ref().ok().filter(|_| self.is_approval)?.to_object()?;
        match &*result.text("action")? {
            "accept" if needs_choice => Some(result.object("content")?.text(CHOICE)? == YES),
            _ if needs_choice => None,
            "accept" => Some(true),
            "decline" => Some(false),
            _ => None,
        }
    }
}
