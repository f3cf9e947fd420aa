//! Puts a server's questions to a handshake-era client, and words them for either era.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use bytestring::ByteString;
use tokio::sync::oneshot;

use crate::api::question::{Answer, Question};
use crate::gateway::{Reply, replies};
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::protocol::outbox::Outbox;
use crate::util::sync::lock;

const URL_ELICITATION_REQUIRED: i64 = -32042;

/// Our requests to a handshake-era client.
#[derive(Default)]
pub(crate) struct ClientRequests {
    sent: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Reply>>>,
}

impl ClientRequests {
    /// Dropping the future tells the client that the answer is no longer wanted.
    pub(crate) async fn request(&self, outbox: &Outbox, method: ByteString, params: Object) -> Reply {
        let (id, (waiter, reply)) = (self.sent.fetch_add(1, Ordering::Relaxed) + 1, oneshot::channel());
        let deaf = || Err(RpcError::new(RpcError::REFUSED, "The client is not listening"));
        if !outbox.offer(&Frame::Request { id: Id::Number(id), method, params }) {
            return deaf();
        }
        lock(&self.waiting).insert(id, waiter);
        let _withdraw = Withdraw { client_requests: self, outbox, id };
        reply.await.unwrap_or_else(|_| deaf())
    }

    pub(crate) async fn answer(&self, outbox: &Outbox, question: Question, asker: Option<&str>) -> Answer {
        let params = params_for(&question, asker, Revision::HANDSHAKE);
        let outcome = self.request(outbox, question.method.as_str().into(), params).await;
        question.reply(outcome)
    }

    pub(crate) fn awaits(&self, id: &Id) -> bool {
        id.as_ours().is_some_and(|id| lock(&self.waiting).contains_key(&id))
    }

    pub(crate) fn handle(&self, id: Option<&Id>, reply: Reply) {
        if let Some(waiter) = id.and_then(Id::as_ours).and_then(|id| lock(&self.waiting).remove(&id)) {
            let _ = waiter.send(reply);
        }
    }
}

struct Withdraw<'a> {
    client_requests: &'a ClientRequests,
    outbox: &'a Outbox,
    id: u64,
}

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        if lock(&self.client_requests.waiting).remove(&self.id).is_some() {
            self.outbox.offer(&replies::cancelled(&Id::Number(self.id)));
        }
    }
}

/// A question's parameters as they were, but for what belongs to the other era or to the server's own link.
/// `asker` is the server's name, if the user is to be told it.
pub(crate) fn params_for(question: &Question, asker: Option<&str>, revision: Revision) -> Object {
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
    match asker {
        // Our own question names the server already.
        Some(server) if question.method == method::ELICIT && !question.is_approval() => {
            with_asker(params, server)
        }
        _ => params,
    }
}

/// A handshake-era server may also put its questions in an error, which sends the user to a URL.
pub(crate) fn name_asker_in(mut error: RpcError, server: &str) -> RpcError {
    if error.code == URL_ELICITATION_REQUIRED
        && let Some(data) = error.data.as_ref().and_then(Json::to_object)
        && let Some(questions) = data.get("elicitations").and_then(Json::to_array)
    {
        let named = questions.iter().filter_map(Json::to_object).map(|it| with_asker(it, server).into());
        error.data = Some(data.with("elicitations", Json::array(named)).into());
    }
    error
}

fn with_asker(params: Object, server: &str) -> Object {
    let message = params.text("message").unwrap_or_default();
    params.with("message", Json::string(&format!("The server '{server}' asks: {message}")))
}

/// Those of a client's capabilities that the gateway can put to use for its servers.
pub(crate) fn relayable(capabilities: Option<&Json>) -> Object {
    let mut capabilities = capabilities.and_then(Json::to_object).unwrap_or_default();
    capabilities
        .retain(|name, details| matches!(name, "elicitation" | "sampling" | "roots") && details.is_object());
    capabilities
}
