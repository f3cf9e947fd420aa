//! One client of the gateway, in whichever era it speaks and over whichever transport.
//!
//! Each request comes with the outbox for what relates to it: the one stream of stdio, or its own on HTTP.

pub(crate) mod completion;
mod extensions;
pub(crate) mod forward;
mod hosting;
pub(crate) mod instructions;
pub(crate) mod known_clients;
mod methods;
pub(crate) mod notifications;
pub(crate) mod restart_note;
mod roots;
pub(crate) mod server_info;
mod tasks;
mod traced;

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use self::instructions::Instructions;
pub(crate) use self::methods::Work;
use self::notifications::Interests;
use super::apps::OpenApps;
use super::calls::questions::ClientRequests;
use super::calls::request::Request;
use super::change::Change;
use super::replies;
use super::service::{ClientMode, Service};
use crate::api::caller::new_conversation;
use crate::api::event::LogLevel;
use crate::api::usage::Usage;
use crate::protocol::decode::{Incoming, Unreadable};
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::protocol::outbox::Outbox;
use crate::util::budget::Reservation;
use crate::util::sync::lock;

const MAX_OPEN_REQUESTS: usize = 16_384;

pub(crate) struct Session {
    pub service: Arc<Service>,
    pub conversation: u64,
    pub client_requests: ClientRequests,
    /// Calls that wait for the first listing. Later ones wait behind them, to keep their order.
    pub early_calls: Arc<tokio::sync::Mutex<()>>,
    pub usage: Arc<Usage>,
    /// Such a client has a scope of its own, whose roots are the client's.
    is_on_stdio: bool,
    open_apps: OpenApps,
    state: Mutex<State>,
    roots_changed: Notify,
    became_idle: Notify,
}

#[derive(Default)]
struct State {
    /// What `initialize` agreed on. A stateless request names its own.
    revision: Option<Revision>,
    /// The questions that a handshake-era client answers.
    capabilities: Option<Json>,
    /// Who sent `initialize`. A stateless request names its own client.
    client_name: Option<Arc<str>>,
    /// What a known client's greeting said.
    instructions: Option<Instructions>,
    /// A handshake-era client has declared `tasks`.
    knows_tasks: bool,
    is_introduced: bool,
    /// It is on stdio, and has sent nothing but `server/discover`.
    is_probing: bool,
    /// A stateless client has answered our question.
    has_given_roots: bool,
    log_level: Option<LogLevel>,
    /// A handshake-era client's. One that has never listed something has nothing to correct.
    interests: Interests,
    /// Each has its task, once it has begun.
    open: HashMap<Id, Option<AbortHandle>>,
}

impl Session {
    pub(crate) fn on_http(service: Arc<Service>) -> Arc<Self> {
        Self::new(service, false)
    }

    pub(crate) fn on_stdio(service: Arc<Service>) -> Arc<Self> {
        Self::new(service, true)
    }

    fn new(service: Arc<Service>, is_on_stdio: bool) -> Arc<Self> {
        Arc::new(Self {
            service,
            conversation: new_conversation(),
            client_requests: ClientRequests::default(),
            early_calls: Arc::default(),
            usage: Arc::default(),
            is_on_stdio,
            open_apps: OpenApps::default(),
            state: Mutex::default(),
            roots_changed: Notify::new(),
            became_idle: Notify::new(),
        })
    }

    /// Takes one message. `deliver` is given the reply, unless there is to be none.
    pub(crate) fn handle(
        self: &Arc<Self>,
        incoming: Incoming,
        reservation: Reservation,
        outbox: &Arc<Outbox>,
        deliver: impl FnOnce(Frame) + 'static,
    ) {
        match incoming {
            Incoming::Frame(Frame::Request { id, method, params }) => match self.admit(&id) {
                Ok(()) => self.serve(id, Request::new(method, params, reservation), outbox, deliver),
                Err(error) => deliver(Frame::response(id, Err(error))),
            },
            Incoming::Frame(Frame::Notification { method, params }) => match &*method {
                method::CANCELLED => {
                    params
                        .get("requestId")
                        .and_then(Id::read)
                        .and_then(|id| self.forget(&id))
                        .inspect(AbortHandle::abort);
                }
                method::INITIALIZED | method::ROOTS_CHANGED => self.roots_changed.notify_one(),
                restart_note::SERVER_LOST if self.is_relayed() => restart_note::handle_lost(self, &params),
                _ => self.notify_server(method, params, reservation),
            },
            Incoming::Frame(Frame::Response { id, outcome }) => {
                self.client_requests.handle(id.as_ref(), outcome)
            }
            Incoming::Unreadable(Unreadable { id: Some(id), is_request: false, decode_error })
                if self.client_requests.awaits(&id) =>
            {
                self.client_requests.handle(Some(&id), Err(replies::unreadable_answer(decode_error)));
            }
            Incoming::Unreadable(Unreadable { id, decode_error, .. }) => {
                deliver(Frame::Response { id, outcome: Err(replies::unreadable(decode_error)) })
            }
            Incoming::Junk(_) => {
                deliver(Frame::Response { id: None, outcome: Err(replies::not_a_message()) })
            }
        }
    }

    fn serve(
        self: &Arc<Self>,
        id: Id,
        request: Request,
        outbox: &Arc<Outbox>,
        deliver: impl FnOnce(Frame) + 'static,
    ) {
        let subscriber = (request.method == method::LISTEN).then(|| outbox.clone());
        let reply = match self.begin(&id, request, outbox) {
            Err(error) => Err(error),
            Ok(Work::Done(result)) => Ok(result),
            Ok(work) => {
                let (this, key) = (self.clone(), id.clone());
                let task = actix_rt::spawn(async move {
                    let reply = work.reply().await;
                    this.forget(&key);
                    // A subscription that we end is both answered and cancelled, as the specification asks.
                    let cancellation =
                        subscriber.filter(|_| reply.is_ok()).map(|outbox| (outbox, replies::cancelled(&key)));
                    deliver(Frame::response(key, reply));
                    cancellation.inspect(|(outbox, notice)| _ = outbox.push(notice));
                });
                return match lock(&self.state).open.get_mut(&id) {
                    Some(place) => *place = Some(task.abort_handle()),
                    // It has been cancelled meanwhile, on another connection's thread.
                    None => task.abort(),
                };
            }
        };
        self.forget(&id);
        deliver(Frame::response(id, reply));
    }

    /// The one that `initialize` has agreed on.
    pub(crate) fn revision(&self) -> Option<Revision> {
        lock(&self.state).revision
    }

    /// Whether this is a client of the shared daemon.
    pub(crate) fn is_relayed(&self) -> bool {
        self.is_on_stdio && self.service.client_mode == ClientMode::Shared
    }

    /// What the client calls itself, in this request's `_meta` or else in its `initialize`.
    pub(crate) fn client_name(&self, meta: &Object) -> Option<Arc<str>> {
        known_clients::name_in(meta.get(meta::CLIENT_INFO)).or_else(|| lock(&self.state).client_name.clone())
    }

    /// What a handshake-era client can answer, and the log level that it has set.
    pub(crate) fn preferences(&self) -> (Option<Json>, Option<LogLevel>) {
        let state = lock(&self.state);
        (state.capabilities.clone(), state.log_level)
    }

    /// Tells a handshake-era client of changes from this call on, and of any to the tools that it has missed.
    pub(crate) fn announce(self: &Arc<Self>, outbox: Arc<Outbox>) -> impl Future<Output = ()> + Send + use<> {
        let (this, changes) = (self.clone(), self.service.changes());
        let missed = Change::Tools { generation: self.service.hub.tools().generation() };
        async move {
            let notices = |change: &Change| {
                if let Change::Task { conversation, params } = change
                    && *conversation == this.conversation
                {
                    return vec![Frame::notification(method::TASK_STATUS, params.clone())];
                }
                let is_greeted = lock(&this.state).revision.is_some();
                if let (Change::Notification { server, method, params }, true) = (change, is_greeted) {
                    return this.notice(server, method, params).into_iter().collect();
                }
                let state = lock(&this.state);
                state.revision.map(|_| state.interests.notices(change, &Object::new())).unwrap_or_default()
            };
            for notice in notices(&missed) {
                outbox.push(&notice);
            }
            notifications::pass_on(&this.service, changes, &outbox, notices).await;
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.state).open.is_empty()
    }

    /// Waits until every request has been answered.
    pub(crate) async fn idle(&self) {
        while !self.is_idle() {
            self.became_idle.notified().await;
        }
    }

    /// Ends the client's subscriptions and whatever is still open. Returns the requests that have no reply.
    pub(crate) fn close(&self) -> Vec<Id> {
        let mut state = lock(&self.state);
        state.interests = Interests::default();
        state.open.values().flatten().for_each(AbortHandle::abort);
        state.open.drain().map(|(id, _)| id).collect()
    }

    fn admit(&self, id: &Id) -> Result<(), RpcError> {
        let open = &mut lock(&self.state).open;
        let is_full = open.len() >= MAX_OPEN_REQUESTS;
        match open.entry(id.clone()) {
            Entry::Occupied(_) => Err(replies::id_in_use()),
            Entry::Vacant(_) if is_full => Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_OPEN_REQUESTS} requests are open"),
            )),
            Entry::Vacant(place) => Ok(_ = place.insert(None)),
        }
    }

    fn forget(&self, id: &Id) -> Option<AbortHandle> {
        let open = &mut lock(&self.state).open;
        let task = open.remove(id).flatten();
        if open.is_empty() {
            self.became_idle.notify_waiters();
        }
        task
    }
}
