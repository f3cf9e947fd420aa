//! What a relay remembers of a session, so that it can go on with another daemon. No I/O.

use std::collections::HashMap;

use bytestring::ByteString;
use indexmap::{IndexMap, IndexSet};

use crate::api::error::{Error, ErrorKind};
use crate::gateway::replies;
use crate::gateway::session::restart_note::{SERVER_LOST, SERVER_USED};
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::protocol::outbox::{Outbox, Receipt};

/// More than a daemon keeps for one client.
const MAX_SUBSCRIPTIONS: usize = 32_768;

/// Each list, the filter that asks for its changes, and the notification of one.
const LISTS: [(&str, &str, &str); 3] = [
    (method::LIST_TOOLS, "toolsListChanged", method::TOOLS_CHANGED),
    (method::LIST_PROMPTS, "promptsListChanged", method::PROMPTS_CHANGED),
    (method::LIST_RESOURCES, "resourcesListChanged", method::RESOURCES_CHANGED),
];

struct Open {
    method: ByteString,
    params: Object,
    receipt: Receipt,
    is_resent: bool,
    /// For a subscription: the client has had its acknowledgement.
    is_acknowledged: bool,
}

#[derive(Default)]
pub(crate) struct Journal {
    /// The parameters of the `initialize` that succeeded.
    handshake: Option<Object>,
    is_initialized: bool,
    /// Requests that succeeded and whose effect lasts, by method and URI.
    subscriptions: IndexMap<(String, String), Object>,
    open: HashMap<Id, Open>,
    /// Our repetitions of standing requests, with the notification that the client is due after each.
    replayed: HashMap<Id, Option<Frame>>,
    /// The daemon's id of each open question, by the id that the client sees. Each daemon counts from one, and
    /// a late answer to a dead one's question must not pass for the answer to another.
    questions: HashMap<u64, Id>,
    last_id: u64,
    /// The servers whose state the client loses with the daemon.
    used_servers: IndexSet<Json>,
    /// The client has closed its input.
    pub is_leaving: bool,
}

impl Journal {
    /// Whether the client has no more use for a daemon.
    pub(crate) fn is_finished(&self) -> bool {
        self.is_leaving && self.open.is_empty()
    }

    /// A subscription is open for good, and is no reason to expect anything.
    pub(crate) fn awaits_daemon(&self) -> bool {
        self.is_leaving || self.open.values().any(|open| !open.is_acknowledged)
    }

    pub(crate) fn handshake(&self) -> Option<Frame> {
        let method = ByteString::from_static(method::INITIALIZE);
        Some(Frame::Request { id: Id::Number(0), method, params: self.handshake.clone()? })
    }

    pub(crate) fn awaits_answer(&self, id: &Id) -> bool {
        id.as_ours().is_some_and(|id| self.questions.contains_key(&id))
    }

    pub(crate) fn handle_client(&mut self, frame: Frame, daemon: &Outbox, client: &Outbox) {
        match frame {
            Frame::Request { id, .. } if self.open.contains_key(&id) => {
                client.push(&Frame::response(id, Err(replies::id_in_use())));
            }
            Frame::Request { id, method, params } => {
                let receipt = daemon.push(&request(&id, &method, &params));
                self.open
                    .insert(id, Open { method, params, receipt, is_resent: false, is_acknowledged: false });
            }
            Frame::Notification { ref method, ref params } => {
                self.is_initialized |= method == method::INITIALIZED;
                if let Some(id) = cancelled_id(method, params) {
                    self.open.remove(&id);
                }
                daemon.push(&frame);
            }
            Frame::Response { id, outcome } => {
                if let Some(id) = id.and_then(|id| self.questions.remove(&id.as_ours()?)) {
                    daemon.push(&Frame::response(id, outcome));
                }
            }
        }
    }

    pub(crate) fn handle_daemon(&mut self, frame: Frame, client: &Outbox) {
        if self.ends_wanted_subscription(&frame) {
            return;
        }
        let frame = match frame {
            Frame::Response { id: Some(ref id), ref outcome } => match self.replayed.remove(id) {
                Some(Some(change)) => change,
                Some(None) => return,
                None => {
                    if let Some(open) = self.open.remove(id).filter(|_| outcome.is_ok()) {
                        self.remember(open);
                    }
                    frame
                }
            },
            Frame::Request { id, method, params } => {
                self.last_id += 1;
                self.questions.insert(self.last_id, id);
                Frame::Request { id: Id::Number(self.last_id), method, params }
            }
            Frame::Notification { ref method, ref params } if method == SERVER_USED => {
                return self.used_servers.extend(params.get("server").cloned());
            }
            Frame::Notification { ref method, ref params } => {
                if method == method::LISTENING && self.is_renewal(params) {
                    return announce_changes(params, client);
                }
                let withdrawn = cancelled_id(method, params)
                    .and_then(|id| self.questions.extract_if(|_, theirs| *theirs == id).next());
                withdrawn.map_or(frame, |(ours, _)| replies::cancelled(&Id::Number(ours)))
            }
            Frame::Response { id: None, .. } => frame,
        };
        client.push(&frame);
    }

    /// The daemon is gone, having been sent `written` bytes. Answers what may have run, and queues for its
    /// successor what that needs to know after the handshake.
    pub(crate) fn recover(&mut self, written: u64, successor: &Outbox, client: &Outbox) {
        self.withdraw_questions(client);
        self.replayed.clear();
        if self.is_initialized {
            successor.push(&Frame::notification(method::INITIALIZED, Object::new()));
        }
        for server in &self.used_servers {
            successor.push(&Frame::notification(SERVER_LOST, Object::new().with("server", server.clone())));
        }
        for ((method, _), params) in &self.subscriptions {
            self.last_id += 1;
            let id = Id::Other(Json::string(&format!("hermes-mcp/replay/{}", self.last_id)));
            successor.push(&request(&id, &method.as_str().into(), params));
            self.replayed.insert(id, change_after(method, params));
        }

        let mut open: Vec<_> = self.open.drain().collect();
        open.sort_by_key(|(_, open)| open.receipt);
        for (id, open) in open {
            let is_unsent = open.receipt.0 > written;
            // Only once, in case it is this request that daemons die of.
            if is_unsent || open.method == method::LISTEN || is_harmless(&open.method) && !open.is_resent {
                let receipt = successor.push(&request(&id, &open.method, &open.params));
                self.open.insert(id, Open { receipt, is_resent: open.is_resent || !is_unsent, ..open });
            } else {
                client.push(&self.failure(id, &open, true));
            }
        }
    }

    /// There will be no other daemon. Answers all that is open.
    pub(crate) fn give_up(&mut self, written: u64, client: &Outbox) {
        self.withdraw_questions(client);
        for (id, open) in std::mem::take(&mut self.open) {
            client.push(&self.failure(id, &open, open.receipt.0 <= written));
        }
    }

    fn remember(&mut self, Open { method, params, .. }: Open) {
        let uri = || params.text("uri").unwrap_or_default().to_string();
        match &*method {
            method::INITIALIZE => self.handshake = Some(params),
            _ if self.handshake.is_none() => {}
            method::UNSUBSCRIBE => {
                drop(self.subscriptions.shift_remove(&(method::SUBSCRIBE.to_owned(), uri())))
            }
            method::SUBSCRIBE | method::SET_LOG_LEVEL if self.subscriptions.len() < MAX_SUBSCRIPTIONS => {
                self.subscriptions.insert((method.to_string(), uri()), params);
            }
            // A daemon announces changes only to a list that it has given out.
            _ if LISTS.iter().any(|(list, ..)| *list == &*method) => {
                self.subscriptions.insert((method.to_string(), String::new()), Object::new());
            }
            _ => {}
        }
    }

    /// A daemon that is told to stop ends its subscriptions, but they go on with its successor.
    fn ends_wanted_subscription(&self, frame: &Frame) -> bool {
        let is_wanted =
            |id: &Id| !self.is_leaving && self.open.get(id).is_some_and(|open| open.is_acknowledged);
        match frame {
            Frame::Response { id, .. } => id.as_ref().is_some_and(is_wanted),
            Frame::Notification { method, params } => {
                cancelled_id(method, params).is_some_and(|id| is_wanted(&id))
            }
            Frame::Request { .. } => false,
        }
    }

    fn is_renewal(&mut self, acknowledgement: &Object) -> bool {
        let id = acknowledgement.object("_meta").and_then(|meta| Id::read(meta.get(meta::SUBSCRIPTION)?));
        let open = id.and_then(|id| self.open.get_mut(&id));
        open.is_some_and(|open| std::mem::replace(&mut open.is_acknowledged, true))
    }

    fn withdraw_questions(&mut self, client: &Outbox) {
        for (id, _) in self.questions.drain() {
            client.push(&replies::cancelled(&Id::Number(id)));
        }
    }

    fn failure(&self, id: Id, Open { method, params, .. }: &Open, may_have_run: bool) -> Frame {
        let error = if may_have_run {
            let message = "the shared hermes-mcp daemon was lost during the call, so the outcome is unknown";
            Error::new(ErrorKind::OutcomeUnknown, message)
                .with_hint("the call may have taken effect and was not repeated; check before calling again")
        } else {
            Error::new(
                ErrorKind::Unavailable,
                "the shared hermes-mcp daemon is gone, and the call was not run",
            )
        };
        if method != method::CALL_TOOL {
            return Frame::response(id, Err(RpcError::new(RpcError::INTERNAL, error.to_string())));
        }
        let version = params.object("_meta").and_then(|meta| meta.text(meta::VERSION));
        let revision = version.and_then(|version| Revision::parse(&version)).unwrap_or(Revision::HANDSHAKE);
        Frame::response(id, replies::failed_call(&error, revision))
    }
}

fn request(id: &Id, method: &ByteString, params: &Object) -> Frame {
    Frame::Request { id: id.clone(), method: method.clone(), params: params.clone() }
}

/// Whether the request does nothing that a second time could make worse.
fn is_harmless(method: &str) -> bool {
    let others = [method::INITIALIZE, method::DISCOVER, method::PING, method::SET_LOG_LEVEL];
    method.ends_with("/list")
        || others.contains(&method)
        || [method::SUBSCRIBE, method::UNSUBSCRIBE].contains(&method)
}

fn cancelled_id(method: &str, params: &Object) -> Option<Id> {
    Id::read(params.get("requestId").filter(|_| method == method::CANCELLED)?)
}

/// What may have changed while a standing request was not in force.
fn change_after(method: &str, params: &Object) -> Option<Frame> {
    if method == method::SUBSCRIBE {
        return Some(Frame::notification(
            method::RESOURCE_UPDATED,
            Object::new().with("uri", params.get("uri")?.clone()),
        ));
    }
    LISTS
        .iter()
        .find(|(list, ..)| *list == method)
        .map(|(.., change)| Frame::notification(change, Object::new()))
}

/// A renewed subscription may have missed changes.
fn announce_changes(acknowledgement: &Object, client: &Outbox) {
    let granted = acknowledgement.object("notifications").unwrap_or_default();
    let subscription = Object::new().with("_meta", acknowledgement.object("_meta").unwrap_or_default());
    for (_, filter, change) in LISTS {
        if granted.get(filter).and_then(Json::to_bool) == Some(true) {
            client.push(&Frame::notification(change, subscription.clone()));
        }
    }
    for uri in granted.get("resourceSubscriptions").and_then(Json::to_array).unwrap_or_default() {
        client.push(&Frame::notification(method::RESOURCE_UPDATED, subscription.clone().with("uri", uri)));
    }
}
