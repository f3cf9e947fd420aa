//! One client of the gateway, in whichever era it speaks and over whichever transport.
//!
//! Each request comes with the outbox for what relates to it: the one stream of stdio, or its own on HTTP.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytestring::ByteString;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::announcements::{self, Interests, MAX_WATCHES};
use super::inventory::Kind;
use super::questions::{Asker, relayable};
use super::relay::{self, Relay};
use super::request::Request;
use super::service::{Change, Company, Service, new_conversation};
use super::{Reply, lock, replies};
use crate::catalog::schema::Provider;
use crate::host::error::Error;
use crate::host::event::{Event, LogLevel};
use crate::hub::Exchange;
use crate::protocol::decode::{Incoming, Unreadable};
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::protocol::{method, off_thread};

const MAX_OPEN_REQUESTS: usize = 16_384;

/// How long a greeting waits for the first listing, so that it can name the servers that are plainly down.
const GREETING_WAIT: Duration = Duration::from_millis(500);

/// How long servers wait to hear what the client can do, before they are told that it may answer anything.
const INTRODUCTION_WAIT: Duration = Duration::from_secs(3);

pub struct Session {
    pub service: Arc<Service>,
    pub conversation: u64,
    pub asker: Asker,
    /// Calls that wait for the first listing. Later ones wait behind them, to keep their order.
    pub early_calls: Arc<tokio::sync::Mutex<()>>,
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
    is_introduced: bool,
    log_level: Option<LogLevel>,
    /// A handshake-era client's. One that has never listed something has nothing to correct.
    interests: Interests,
    open: HashMap<Id, AbortHandle>,
}

/// A request that has been accepted. Dropping it cancels the request.
#[expect(clippy::large_enum_variant, reason = "a plain call is not to cost an allocation")]
pub enum Work {
    Done(Json),
    Call(Relay, Result<Exchange, Error>),
    Later(BoxFuture<'static, Reply>),
}

impl Work {
    pub fn later(work: impl Future<Output = Reply> + Send + 'static) -> Self {
        Self::Later(Box::pin(work))
    }

    pub async fn reply(self) -> Reply {
        match self {
            Self::Done(result) => Ok(result),
            Self::Call(relay, exchange) => relay.finish(exchange).await,
            Self::Later(work) => work.await,
        }
    }
}

impl Session {
    pub fn new(service: Arc<Service>) -> Arc<Self> {
        Arc::new(Self {
            service,
            conversation: new_conversation(),
            asker: Asker::default(),
            early_calls: Arc::default(),
            state: Mutex::default(),
            roots_changed: Notify::new(),
            became_idle: Notify::new(),
        })
    }

    /// Takes one message. `deliver` is given the reply, unless there is to be none.
    pub fn hear(
        self: &Arc<Self>,
        incoming: Incoming,
        outbox: &Arc<Outbox>,
        deliver: impl FnOnce(Frame) + 'static,
    ) {
        match incoming {
            Incoming::Frame(Frame::Request { id, method, params }) => {
                match self.admit(&id).and_then(|()| self.begin(&id, Request::new(method, params), outbox)) {
                    Err(error) => deliver(Frame::response(id, Err(error))),
                    Ok(Work::Done(result)) => deliver(Frame::response(id, Ok(result))),
                    Ok(work) => {
                        let (this, key) = (self.clone(), id.clone());
                        let task = actix_rt::spawn(async move {
                            let reply = work.reply().await;
                            this.forget(&key);
                            deliver(Frame::response(key, reply));
                        });
                        lock(&self.state).open.insert(id, task.abort_handle());
                    }
                }
            }
            Incoming::Frame(Frame::Notification { method, params }) => match &*method {
                method::CANCELLED => {
                    params
                        .get("requestId")
                        .and_then(Id::read)
                        .and_then(|id| self.forget(&id))
                        .inspect(AbortHandle::abort);
                }
                method::INITIALIZED | method::ROOTS_CHANGED => self.roots_changed.notify_one(),
                _ => {}
            },
            Incoming::Frame(Frame::Response { id, outcome }) => self.asker.hear(id.as_ref(), outcome),
            Incoming::Unreadable(Unreadable { id: Some(id), is_request: false, flaw })
                if self.asker.awaits(&id) =>
            {
                let error =
                    RpcError::new(RpcError::INVALID_REQUEST, format!("The client's answer is {flaw}"));
                self.asker.hear(Some(&id), Err(error));
            }
            Incoming::Unreadable(Unreadable { id, flaw, .. }) => {
                let outcome = Err(RpcError::new(RpcError::INVALID_REQUEST, format!("The message is {flaw}")));
                deliver(Frame::Response { id, outcome });
            }
            Incoming::Junk(_) => {
                let outcome = Err(RpcError::new(replies::PARSE_ERROR, "The line is not a JSON-RPC message"));
                deliver(Frame::Response { id: None, outcome });
            }
        }
    }

    /// Accepts a request, for a transport that waits for the reply itself.
    pub fn begin(
        self: &Arc<Self>,
        id: &Id,
        request: Request,
        outbox: &Arc<Outbox>,
    ) -> Result<Work, RpcError> {
        let stateless = request.stateless_revision()?;
        let agreed = self.introduce(&request);
        let revision = stateless.or(agreed).unwrap_or(Revision::HANDSHAKE);
        let (this, done) = (|| self.clone(), Work::Done(Json::EMPTY_OBJECT));
        Ok(match (&*request.method, stateless) {
            (method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE, _) => {
                relay::begin(self, request, revision, outbox)?
            }
            (method::LIST_TOOLS, _) => {
                request.require_first_page()?;
                Work::later(this().list_tools(revision))
            }
            (method::LIST_PROMPTS, _) => self.list(Kind::Prompts, &request, revision)?,
            (method::LIST_RESOURCES, _) => self.list(Kind::Resources, &request, revision)?,
            (method::LIST_TEMPLATES, _) => self.list(Kind::Templates, &request, revision)?,
            (method::COMPLETE, _) => Work::later(relay::complete(this(), request.params, revision)),
            (method::INITIALIZE, _) => {
                let wanted =
                    request.params.text("protocolVersion").and_then(|version| Revision::parse(&version));
                Work::later(
                    this().greet(wanted.filter(|it| !it.is_stateless()).unwrap_or(Revision::HANDSHAKE)),
                )
            }
            (method::DISCOVER, _) => Work::later(this().greet(revision)),
            (method::LISTEN, Some(_)) => {
                let filter = request.params.object("notifications").unwrap_or_default();
                Work::later(announcements::listen(self.service.clone(), id.clone(), filter, outbox.clone()))
            }
            (method::SUBSCRIBE, None) => Work::later(this().subscribe(request.text("uri")?, revision)),
            (method::UNSUBSCRIBE, None) => {
                lock(&self.state).interests.watches.remove(&*request.text("uri")?);
                done
            }
            (method::PING, None) => done,
            (method::SET_LOG_LEVEL, None) => {
                let level = replies::log_level(request.params.get("level").unwrap_or(&Json::EMPTY_OBJECT))?;
                lock(&self.state).log_level = Some(level);
                done
            }
            (method, _) => return Err(RpcError::method_not_found(method)),
        })
    }

    /// What a handshake-era client can answer, and the log level that it has set.
    pub fn preferences(&self) -> (Option<Json>, Option<LogLevel>) {
        let state = lock(&self.state);
        (state.capabilities.clone(), state.log_level)
    }

    /// Tells a handshake-era client of changes from this call on, and of any to the tools that it has missed.
    pub fn announce(self: &Arc<Self>, outbox: Arc<Outbox>) -> impl Future<Output = ()> + Send + use<> {
        let (this, changes) = (self.clone(), self.service.changes());
        let missed = Change::Tools { generation: self.service.hub.tools().generation() };
        async move {
            let notices = |change: &Change| {
                let state = lock(&this.state);
                state.revision.map(|_| state.interests.notices(change, &Object::new())).unwrap_or_default()
            };
            for notice in notices(&missed) {
                outbox.push(&notice);
            }
            announcements::pass_on(&this.service, changes, &outbox, notices).await;
        }
    }

    /// For a client with a scope of its own: keeps the scope's roots the client's, and if the servers are its
    /// own too, passes on their logs.
    pub async fn host(&self, outbox: &Outbox) {
        let hub = &self.service.hub;
        let roots = async {
            loop {
                self.roots_changed.notified().await;
                if self
                    .preferences()
                    .0
                    .and_then(|all| all.to_object())
                    .is_some_and(|all| all.has_key("roots"))
                {
                    let roots = self.asker.request(outbox, method::LIST_ROOTS.into(), Object::new()).await;
                    hub.roots().set(roots.unwrap_or_else(|_| hub.roots().now()));
                }
            }
        };
        if self.service.company == Company::Shared {
            return roots.await;
        }
        let logs = async {
            let mut events = hub.events();
            while let Some(event) = events.next().await {
                let state = lock(&self.state);
                if let (Event::Log(message), Some(_)) = (event, state.revision)
                    && state.log_level.is_none_or(|level| message.level >= level)
                {
                    outbox.offer(&replies::log(&message));
                }
            }
        };
        let silence = async {
            sleep(INTRODUCTION_WAIT).await;
            hub.advertise(Company::capabilities());
        };
        tokio::join!(roots, logs, silence);
    }

    /// Waits until every request has been answered.
    pub async fn idle(&self) {
        while !lock(&self.state).open.is_empty() {
            self.became_idle.notified().await;
        }
    }

    /// Ends the client's subscriptions and whatever is still open. Returns the requests that have no reply.
    pub fn close(&self) -> Vec<Id> {
        let mut state = lock(&self.state);
        state.interests = Interests::default();
        state.open.values().for_each(AbortHandle::abort);
        state.open.drain().map(|(id, _)| id).collect()
    }

    fn admit(&self, id: &Id) -> Result<(), RpcError> {
        let open = &lock(&self.state).open;
        if open.contains_key(id) {
            return Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "The id belongs to a request that is still open",
            ));
        }
        if open.len() >= MAX_OPEN_REQUESTS {
            return Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_OPEN_REQUESTS} requests are open"),
            ));
        }
        Ok(())
    }

    /// The client's first request tells the servers what it can do. Returns the revision agreed on so far.
    fn introduce(&self, Request { method, params, meta }: &Request) -> Option<Revision> {
        let mut state = lock(&self.state);
        let is_first = method != method::PING && !std::mem::replace(&mut state.is_introduced, true);
        if method == method::INITIALIZE {
            let capabilities = state.capabilities.insert(relayable(params.get("capabilities")).into());
            self.service.hub.advertise(capabilities.clone());
        } else if is_first && self.service.company == Company::Alone {
            // A stateless client can be asked only during a call, and roots are wanted at any time.
            let mut capabilities = relayable(meta.get(meta::CAPABILITIES));
            capabilities.remove("roots");
            self.service.hub.advertise(capabilities.into());
        }
        state.revision
    }

    async fn greet(self: Arc<Self>, revision: Revision) -> Reply {
        let _ = timeout(GREETING_WAIT, self.service.hub.ready()).await;
        if !revision.is_stateless() {
            lock(&self.state).revision = Some(revision);
        }
        Ok(replies::greeting(&self.service.hub.snapshot(), revision))
    }

    async fn list_tools(self: Arc<Self>, revision: Revision) -> Reply {
        self.service.hub.ready().await;
        let snapshot = self.service.hub.snapshot();
        lock(&self.state).interests.tools = Some(snapshot.tools.generation());
        let schemas = snapshot.schemas;
        let list = move || replies::tool_list(&snapshot.tools, schemas, revision);
        Ok(if schemas == Provider::Mcp { list() } else { off_thread(list).await })
    }

    fn list(&self, kind: Kind, request: &Request, revision: Revision) -> Result<Work, RpcError> {
        request.require_first_page()?;
        let (interests, service) = (&mut lock(&self.state).interests, self.service.clone());
        match kind {
            Kind::Prompts => interests.prompts = true,
            Kind::Resources | Kind::Templates => interests.resources = true,
        }
        Ok(Work::later(
            async move { Ok(replies::list(kind.key(), service.inventory.list(kind).await, revision)) },
        ))
    }

    async fn subscribe(self: Arc<Self>, uri: ByteString, revision: Revision) -> Reply {
        let watch = announcements::watch(&self.service, &uri, revision).await?;
        let watches = &mut lock(&self.state).interests.watches;
        if watches.len() >= MAX_WATCHES {
            return Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_WATCHES} resources are subscribed to"),
            ));
        }
        watches.insert(uri.into(), watch);
        Ok(Json::EMPTY_OBJECT)
    }

    fn forget(&self, id: &Id) -> Option<AbortHandle> {
        let open = &mut lock(&self.state).open;
        let task = open.remove(id);
        if open.is_empty() {
            self.became_idle.notify_waiters();
        }
        task
    }
}
