//! Passes a server's questions to the client, in the client's era, and the answers back.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use bytestring::ByteString;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::replies;
use crate::host::error::Error;
use crate::host::question::{Answer, Question};
use crate::hub::{InputRequired, Outcome};
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::protocol::{method, result};

const MAX_PAUSED_CALLS: usize = 1024;

type Reply = Result<Json, RpcError>;

/// Our requests to a handshake-era client.
pub struct Asker {
    outbox: Arc<Outbox>,
    last_id: Cell<u64>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Reply>>>,
}

impl Asker {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, last_id: Cell::new(0), waiting: RefCell::default() }
    }

    /// Dropping the future tells the client that the answer is no longer wanted.
    pub async fn request(&self, method: ByteString, params: Object) -> Reply {
        let (id, (waiter, reply)) = (self.last_id.get() + 1, oneshot::channel());
        self.last_id.set(id);
        self.waiting.borrow_mut().insert(id, waiter);
        let _withdraw = Withdraw(self, id);
        self.outbox.push(&Frame::Request { id: Id::Number(id), method, params });
        reply.await.unwrap_or_else(|_| Err(RpcError::new(RpcError::REFUSED, "The client has left")))
    }

    pub async fn answer(&self, question: Question) -> Answer {
        let outcome =
            self.request(question.method.as_str().into(), params_for(&question, Revision::HANDSHAKE)).await;
        Answer { key: question.key, outcome }
    }

    pub fn awaits(&self, id: &Id) -> bool {
        id.as_ours().is_some_and(|id| self.waiting.borrow().contains_key(&id))
    }

    pub fn hear(&self, id: Option<&Id>, reply: Reply) {
        if let Some(waiter) = id.and_then(Id::as_ours).and_then(|id| self.waiting.borrow_mut().remove(&id)) {
            let _ = waiter.send(reply);
        }
    }
}

struct Withdraw<'a>(&'a Asker, u64);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        let Self(asker, id) = *self;
        if asker.waiting.borrow_mut().remove(&id).is_some() {
            asker.outbox.push(&Frame::notification(
                method::CANCELLED,
                Object::new().with("requestId", Json::number(id)),
            ));
        }
    }
}

/// Calls that a stateless client has been asked about, until it calls again with the answers.
#[derive(Default)]
pub struct Continuations(RefCell<HashMap<String, Paused>>);

struct Paused {
    input: InputRequired,
    tool: ByteString,
    expires: Option<Instant>,
}

impl Continuations {
    /// Keeps the call, and makes the `input_required` result that asks for it.
    pub fn pause(&self, tool: ByteString, input: InputRequired) -> Reply {
        let (mut paused, now) = (self.0.borrow_mut(), Instant::now());
        paused.retain(|_, call| call.expires.is_none_or(|expires| now < expires));
        if paused.len() >= MAX_PAUSED_CALLS {
            return Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_PAUSED_CALLS} calls wait for input"),
            ));
        }
        // It only has to be unique: nobody but this client can reach this table.
        let state = format!("{:032x}", fastrand::u128(..));
        let ask = |question: &Question| {
            let request = Object::new().with("method", Json::string(&question.method));
            (
                question.key.clone().into(),
                request.with("params", params_for(question, Revision::STATELESS)).into(),
            )
        };
        let (requests, mut result): (Object, _) =
            (input.questions().iter().map(ask).collect(), Object::new());
        result::stamp(&mut result, Revision::STATELESS);
        result.set("resultType", json!("input_required"));
        if !requests.is_empty() {
            result.set("inputRequests", requests);
        }
        result.set("requestState", Json::string(&state));
        paused
            .insert(state, Paused { expires: input.patience().map(|patience| now + patience), input, tool });
        Ok(result.into())
    }

    /// The call that these parameters continue, if they continue one.
    pub fn resume(
        &self,
        tool: &str,
        params: &Object,
    ) -> Result<Option<impl Future<Output = Result<Outcome, Error>> + use<>>, RpcError> {
        let Some(state) = params.get("requestState").map(Json::to_prose) else { return Ok(None) };
        let mut paused = self.0.borrow_mut();
        let is_for_tool = paused.get(&*state).is_some_and(|call| call.tool == tool);
        let call = is_for_tool.then(|| paused.remove(&*state)).flatten();
        let Paused { input, .. } =
            call.ok_or_else(|| replies::invalid_params("The `requestState` is unknown, used or expired"))?;
        let responses = params.object("inputResponses").unwrap_or_default();
        let answer = |question: &Question| {
            Some(question.answer(responses.get(&question.key).filter(|it| it.is_object())?.clone()))
        };
        let answers: Option<Vec<_>> = input.questions().iter().map(answer).collect();
        Ok(Some(async move {
            match answers {
                Some(answers) => input.resume(answers).await,
                // What is missing is asked for again.
                None => Ok(Outcome::InputRequired(input)),
            }
        }))
    }
}

/// A question's parameters as they were, but for what belongs to the other era or to the server's own link.
fn params_for(question: &Question, revision: Revision) -> Object {
    let mut params = question.params.to_object().unwrap_or_default();
    params.retain(|key, value| {
        !value.is_null() && key != "task" && !(key == "elicitationId" && revision.is_stateless())
    });
    if let Some(mut meta) = params.object("_meta") {
        meta.remove(meta::PROGRESS_TOKEN);
        params.set("_meta", meta);
    }
    let wants_url = params.text("mode").is_some_and(|mode| mode == "url");
    if wants_url && !revision.is_stateless() && params.get("elicitationId").is_none() {
        params.set("elicitationId", Json::string(&format!("{:032x}", fastrand::u128(..))));
    }
    params
}

/// Those of a client's capabilities that the gateway can put to use for its servers.
pub fn relayable(capabilities: Option<&Json>) -> Object {
    let mut capabilities = capabilities.and_then(Json::to_object).unwrap_or_default();
    capabilities
        .retain(|name, details| matches!(name, "elicitation" | "sampling" | "roots") && details.is_object());
    capabilities
}
