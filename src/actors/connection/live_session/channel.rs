//! A transport with request ids, and the requests that the connection makes on its own account.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use bytestring::ByteString;
use reqwest::header::HeaderMap;
use tokio::sync::oneshot;

use crate::api::failure::Failure;
use crate::messages::connection::ProbeKind;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::handshake::{Peer, ServerInfo};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::transport::Transport;

type Reply = Result<Json, RpcError>;

pub(crate) struct RpcChannel {
    transport: Box<dyn Transport>,
    last_id: Cell<u64>,
    last_probe: Cell<u64>,
    /// Our own requests, which never queue behind calls.
    waiting: RefCell<BTreeMap<u64, oneshot::Sender<Reply>>>,
}

impl RpcChannel {
    pub(crate) fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, last_id: Cell::new(0), last_probe: Cell::new(0), waiting: RefCell::default() }
    }

    pub(crate) fn transport(&self) -> &dyn Transport {
        &*self.transport
    }

    /// A small counter, since JavaScript servers lose integers above 2^53.
    pub(crate) fn next_id(&self) -> u64 {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    /// Hands a reply to the request of ours that waits for it, if one does.
    pub(crate) fn deliver(&self, id: u64, reply: Reply) {
        if let Some(waiter) = self.waiting.borrow_mut().remove(&id) {
            let _ = waiter.send(reply);
        }
    }

    /// A request of ours has failed. For a probe, only a refusal is a sign of life: a gateway's error is not.
    pub(crate) fn fail(&self, id: u64, failure: &Failure, may_have_run: bool) {
        if id != self.last_probe.get() || !may_have_run {
            self.deliver(id, Err(RpcError::new(RpcError::INTERNAL, &*failure.message)));
        }
    }

    pub(crate) fn cancel(&self, id: u64, reason: &str) {
        let params = Object::new().with("requestId", Json::number(id)).with("reason", Json::string(reason));
        self.transport.send(Frame::notification(method::CANCELLED, params));
    }

    /// Sends a request whose reply nobody waits for.
    pub(crate) fn tell(&self, method: &'static str, params: Object, headers: Option<Arc<HeaderMap>>) {
        let frame = Frame::Request { id: Id::Number(self.next_id()), method: method.into(), params };
        match headers {
            Some(headers) => self.transport.send_with_headers(frame, headers),
            None => self.transport.send(frame),
        };
    }

    /// Answers the server, unless it keeps asking without reading.
    pub(crate) fn respond(&self, id: Id, reply: Reply) {
        if self.transport.takes_responses() {
            self.transport.send(Frame::response(id, reply));
        }
    }

    /// Sends a probe in place of the previous one.
    pub(crate) fn probe(
        &self,
        kind: ProbeKind,
        server_info: &ServerInfo,
        capabilities: &Json,
    ) -> oneshot::Receiver<Reply> {
        let method = match kind {
            ProbeKind::Ping if server_info.revision.is_stateless() => method::DISCOVER,
            ProbeKind::Ping => method::PING,
            ProbeKind::Listing if server_info.offers("tools") => method::LIST_TOOLS,
            ProbeKind::Listing if server_info.offers("prompts") => method::LIST_PROMPTS,
            ProbeKind::Listing if server_info.offers("resources") => method::LIST_RESOURCES,
            ProbeKind::Listing => method::LIST_TOOLS,
        };
        let reply = self.ask(method, server_info.revision.params(Object::new(), capabilities));
        self.waiting.borrow_mut().remove(&self.last_probe.replace(self.last_id.get()));
        reply
    }

    /// Opens a stateless server's stream of notifications. Gives the request's id, and its eventual reply.
    pub(crate) fn listen(&self, params: Object) -> (u64, oneshot::Receiver<Reply>) {
        let reply = self.ask(method::LISTEN, params);
        (self.last_id.get(), reply)
    }

    /// Cancels a request of ours, unless it has been answered.
    pub(crate) fn withdraw(&self, id: u64) {
        if self.waiting.borrow_mut().remove(&id).is_some() {
            self.cancel(id, "superseded");
        }
    }

    fn ask(&self, method: &'static str, params: Object) -> oneshot::Receiver<Reply> {
        let (id, (waiter, reply)) = (self.next_id(), oneshot::channel());
        let mut waiting = self.waiting.borrow_mut();
        waiting.retain(|_, waiter| !waiter.is_closed());
        waiting.insert(id, waiter);
        self.transport.send(Frame::Request {
            id: Id::Number(id),
            method: ByteString::from_static(method),
            params,
        });
        reply
    }
}

impl Peer for RpcChannel {
    async fn request(&self, method: &'static str, params: Object) -> Reply {
        self.ask(method, params)
            .await
            .unwrap_or_else(|_| Err(RpcError::new(RpcError::INTERNAL, "no reply came")))
    }

    fn notify(&self, method: &'static str) {
        self.transport.send(Frame::notification(method, Object::new()));
    }
}
