//! Puts a server's questions to a handshake-era client, and words them for either era.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use bytestring::ByteString;
use foldhash::quality::FixedState;
use tokio::sync::oneshot;

use crate::api::question::{Answer, Question};
use crate::catalog::names::Naming;
use crate::gateway::{Reply, replies};
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::protocol::{extension, method, task};
use crate::util::sync::lock;

const URL_ELICITATION_REQUIRED: i64 = -32042;

const MAX_OPEN_URLS: usize = 256;

/// Our requests to a handshake-era client.
#[derive(Default)]
pub(crate) struct ClientRequests {
    sent: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Reply>>>,
    /// The URL elicitations whose end it is to be told, by [`url_key`]. The oldest make room.
    open_urls: Mutex<VecDeque<u64>>,
}

impl ClientRequests {
    /// Dropping the future tells the client that the answer is no longer wanted.
    pub(crate) async fn request(&self, outbox: &Outbox, method: ByteString, params: Object) -> Reply {
        let (id, (waiter, reply)) = (self.sent.fetch_add(1, Ordering::Relaxed) + 1, oneshot::channel());
        let deaf = || Err(RpcError::new(RpcError::REFUSED, "The client is not listening"));
        lock(&self.waiting).insert(id, waiter);
        if !outbox.offer(&Frame::Request { id: Id::Number(id), method, params }) {
            lock(&self.waiting).remove(&id);
            return deaf();
        }
        let _withdraw = Withdraw { client_requests: self, outbox, id };
        tokio::select! {
            reply = reply => reply.unwrap_or_else(|_| deaf()),
            () = outbox.lost() => deaf(),
        }
    }

    /// `params` are the question's, as [`params_for`] words them.
    pub(crate) async fn answer(
        &self,
        outbox: &Outbox,
        server: &str,
        question: Question,
        params: Object,
    ) -> Answer {
        self.note_url(server, &params);
        let outcome = self.request(outbox, question.method.as_str().into(), params).await;
        question.reply(outcome)
    }

    /// For an error that the client is about to get.
    pub(crate) fn note_urls_in(&self, error: &RpcError, server: &str) {
        elicitations_in(error)
            .iter()
            .flat_map(|(_, all)| all)
            .for_each(|params| self.note_url(server, params));
    }

    /// Whether this client was sent to the URL whose elicitation has ended. It says so once.
    pub(crate) fn close_url(&self, server: &str, params: &Object) -> bool {
        let (mut open, key) = (lock(&self.open_urls), url_key(server, params));
        open.iter().position(|it| Some(*it) == key).and_then(|index| open.remove(index)).is_some()
    }

    fn note_url(&self, server: &str, params: &Object) {
        let mut open = lock(&self.open_urls);
        open.extend(url_key(server, params));
        if open.len() > MAX_OPEN_URLS {
            open.pop_front();
        }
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

/// A hash, since the id may be of any length.
fn url_key(server: &str, params: &Object) -> Option<u64> {
    Some(FixedState::default().hash_one((server, &*params.text("elicitationId")?)))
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
    let mut params = task::relate(question.params.to_object().unwrap_or_default(), None);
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
    if let Some((data, questions)) = elicitations_in(&error) {
        let named = questions.into_iter().map(|it| with_asker(it, server).into());
        error.data = Some(data.with("elicitations", Json::array(named)).into());
    }
    error
}

/// The error's data, and the questions in it.
fn elicitations_in(error: &RpcError) -> Option<(Object, Vec<Object>)> {
    let data = error.data.as_ref().filter(|_| error.code == URL_ELICITATION_REQUIRED)?.to_object()?;
    let questions = data.get("elicitations")?.to_array()?.iter().filter_map(Json::to_object).collect();
    Some((data, questions))
}

fn with_asker(params: Object, server: &str) -> Object {
    let message = params.text("message").unwrap_or_default();
    params.with("message", Json::string(&format!("The server '{server}' asks: {message}")))
}

/// Those of a client's capabilities that the gateway can put to use for its servers.
pub(crate) fn relayable(capabilities: Option<&Json>, naming: Naming) -> Object {
    let mut capabilities = capabilities.and_then(Json::to_object).unwrap_or_default();
    capabilities.retain(|name, details| {
        matches!(name, "elicitation" | "sampling" | "roots" | "extensions") && details.is_object()
    });
    retain_extensions(&mut capabilities, naming);
    capabilities
}

/// Nobody knows what merging does to an extension that we only carry, so only a server under its own names hears of one.
/// Tasks is declared by the connection, which follows them.
pub(crate) fn retain_extensions(capabilities: &mut Object, naming: Naming) {
    extension::retain(capabilities, |name| {
        name == extension::APPS || naming == Naming::Own && extension::is_other(name)
    });
}
