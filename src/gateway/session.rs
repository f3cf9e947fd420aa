//! One client of the gateway, in whichever era it speaks.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytestring::ByteString;
use serde_json::json;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::questions::{Asker, Continuations, relayable};
use super::replies;
use crate::catalog::schema::Provider;
use crate::host::caller::Caller;
use crate::host::error::Error;
use crate::host::event::{Event, LogLevel};
use crate::hub::{Detour, Exchange, Hub, Outcome};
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

type Reply = Result<Json, RpcError>;

/// Whether a client has its servers to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    /// Servers are told what this client can do, and it hears all that they log.
    Alone,
    /// It hears only what servers log during its own requests.
    Shared,
}

impl Company {
    /// What servers are told when their client could be anybody.
    pub fn capabilities() -> Json {
        json!({"elicitation": {}, "sampling": {}}).into()
    }
}

pub struct Session {
    hub: Hub,
    company: Company,
    conversation: u64,
    outbox: Arc<Outbox>,
    /// What `initialize` agreed on. A stateless request names its own.
    revision: Cell<Option<Revision>>,
    /// The questions that a handshake-era client answers.
    capabilities: RefCell<Option<Json>>,
    is_introduced: Cell<bool>,
    asker: Asker,
    continuations: Continuations,
    roots_changed: Notify,
    log_level: Cell<Option<LogLevel>>,
    /// The generation of the tools that the client last listed or was told of.
    known_tools: Cell<Option<u64>>,
    /// A stateless client's subscriptions, and whether each wants changes to the tools.
    subscriptions: RefCell<HashMap<Id, bool>>,
    open: RefCell<HashMap<Id, AbortHandle>>,
    /// Calls that wait for the first listing. Later ones wait behind them, to keep their order.
    early_calls: Rc<tokio::sync::Mutex<()>>,
    became_idle: Notify,
}

impl Session {
    pub fn new(hub: Hub, company: Company, outbox: Arc<Outbox>) -> Rc<Self> {
        static CONVERSATIONS: AtomicU64 = AtomicU64::new(1);
        if company == Company::Shared {
            hub.advertise(Company::capabilities());
        }
        Rc::new(Self {
            hub,
            company,
            conversation: CONVERSATIONS.fetch_add(1, Ordering::Relaxed),
            asker: Asker::new(outbox.clone()),
            outbox,
            revision: Cell::new(None),
            capabilities: RefCell::new(None),
            is_introduced: Cell::new(false),
            continuations: Continuations::default(),
            roots_changed: Notify::new(),
            log_level: Cell::new(None),
            known_tools: Cell::new(None),
            subscriptions: RefCell::default(),
            open: RefCell::default(),
            early_calls: Rc::default(),
            became_idle: Notify::new(),
        })
    }

    pub fn hear(self: &Rc<Self>, incoming: Incoming) {
        match incoming {
            Incoming::Frame(Frame::Request { id, method, params }) => {
                if let Err(error) = self.serve(&id, &method, params) {
                    self.reply(id, Err(error));
                }
            }
            Incoming::Frame(Frame::Notification { method, params }) => match &*method {
                method::CANCELLED => {
                    params.get("requestId").and_then(Id::read).iter().for_each(|id| self.cancel(id))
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
                self.outbox.push(&Frame::Response { id, outcome });
            }
            Incoming::Junk(_) => {
                let outcome = Err(RpcError::new(replies::PARSE_ERROR, "The line is not a JSON-RPC message"));
                self.outbox.push(&Frame::Response { id: None, outcome });
            }
        }
    }

    /// Passes on what happens outside any request, for as long as the hub runs.
    pub async fn announce(&self) {
        let tools = async {
            let mut seen = self.hub.tools();
            while let Some(tools) = self.hub.tools_changed(&seen).await {
                self.outbox.room().await;
                self.announce_tools(tools.generation());
                seen = tools;
            }
        };
        let logs = async {
            if self.company == Company::Shared {
                return;
            }
            let mut events = self.hub.events();
            while let Some(event) = events.next().await {
                if let (Event::Log(message), Some(_)) = (event, self.revision.get())
                    && self.log_level.get().is_none_or(|level| message.level >= level)
                {
                    notify(&self.outbox, replies::log(&message));
                }
            }
        };
        let silence = async {
            tokio::time::sleep(INTRODUCTION_WAIT).await;
            self.hub.advertise(Company::capabilities());
        };
        tokio::join!(tools, logs, silence, self.follow_roots());
    }

    /// Keeps the hub's roots those of the client, so that servers can have them at any time.
    async fn follow_roots(&self) {
        loop {
            self.roots_changed.notified().await;
            if self
                .capabilities
                .borrow()
                .as_ref()
                .and_then(Json::to_object)
                .is_some_and(|all| all.has_key("roots"))
            {
                let roots =
                    self.asker.request(ByteString::from_static(method::LIST_ROOTS), Object::new()).await;
                self.hub.roots().set(roots.unwrap_or_else(|_| self.hub.roots().now()));
            }
        }
    }

    /// The client's first request tells the servers what it can do.
    fn introduce(&self, method: &str, params: &Object, meta: &Object) {
        if method == method::INITIALIZE {
            let capabilities = Json::from(relayable(params.get("capabilities")));
            self.hub.advertise(capabilities.clone());
            self.capabilities.replace(Some(capabilities));
        } else if method != method::PING && !self.is_introduced.replace(true) {
            // A stateless client can be asked only during a call, and roots are wanted at any time.
            let mut capabilities = relayable(meta.get(meta::CAPABILITIES));
            capabilities.remove("roots");
            self.hub.advertise(capabilities.into());
        }
    }

    /// Waits until every request has been answered.
    pub async fn idle(&self) {
        while !self.open.borrow().is_empty() {
            self.became_idle.notified().await;
        }
    }

    /// Ends whatever is still open, with an answer to each.
    pub fn close(&self) {
        for (id, task) in self.open.take() {
            task.abort();
            let error = "hermes-mcp is shutting down; the request may or may not have taken effect";
            self.reply(id, Err(RpcError::new(RpcError::INTERNAL, error)));
        }
        for id in self.subscriptions.take().into_keys() {
            let result = replies::finish(replies::for_subscription(&id), Revision::STATELESS);
            self.reply(id, Ok(result));
        }
    }

    fn serve(self: &Rc<Self>, id: &Id, method: &str, params: Object) -> Result<(), RpcError> {
        if self.open.borrow().contains_key(id) || self.subscriptions.borrow().contains_key(id) {
            return Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "The id belongs to a request that is still open",
            ));
        }
        if self.open.borrow().len() + self.subscriptions.borrow().len() >= MAX_OPEN_REQUESTS {
            return Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_OPEN_REQUESTS} requests are open"),
            ));
        }
        let meta = params.object("_meta").unwrap_or_default();
        let stateless = replies::stateless_revision(&meta, method)?;
        self.introduce(method, &params, &meta);
        let revision = stateless.or(self.revision.get()).unwrap_or(Revision::HANDSHAKE);
        match (method, stateless) {
            (method::CALL_TOOL, _) => self.call_tool(id, params, &meta, revision)?,
            (method::LIST_TOOLS, _) => self.list_tools(id, &params, revision)?,
            (method::INITIALIZE, _) => {
                let wanted = params.text("protocolVersion").and_then(|version| Revision::parse(&version));
                let revision = wanted.filter(|it| !it.is_stateless()).unwrap_or(Revision::HANDSHAKE);
                self.greet(id, revision);
            }
            (method::DISCOVER, _) => self.greet(id, revision),
            (method::LISTEN, Some(_)) => self.subscribe(id, &params),
            (method::PING, None) => self.reply(id.clone(), Ok(Json::EMPTY_OBJECT)),
            (method::SET_LOG_LEVEL, None) => {
                self.log_level
                    .set(Some(replies::log_level(params.get("level").unwrap_or(&Json::EMPTY_OBJECT))?));
                self.reply(id.clone(), Ok(Json::EMPTY_OBJECT));
            }
            _ => return Err(RpcError::method_not_found(method)),
        }
        Ok(())
    }

    fn greet(self: &Rc<Self>, id: &Id, revision: Revision) {
        let this = self.clone();
        self.answer_later(id, async move {
            let _ = timeout(GREETING_WAIT, this.hub.ready()).await;
            if !revision.is_stateless() {
                this.revision.set(Some(revision));
            }
            Ok(replies::greeting(&this.hub.snapshot(), revision))
        });
    }

    fn list_tools(self: &Rc<Self>, id: &Id, params: &Object, revision: Revision) -> Result<(), RpcError> {
        if params.get("cursor").is_some_and(|cursor| cursor.as_str() != r#""""#) {
            return Err(replies::invalid_params("Unknown cursor: the list has one page"));
        }
        let this = self.clone();
        self.answer_later(id, async move {
            this.hub.ready().await;
            let snapshot = this.hub.snapshot();
            this.known_tools.set(Some(snapshot.tools.generation()));
            let schemas = snapshot.schemas;
            let list = move || replies::tool_list(&snapshot.tools, schemas, revision);
            Ok(if schemas == Provider::Mcp { list() } else { off_thread(list).await })
        });
        Ok(())
    }

    fn call_tool(
        self: &Rc<Self>,
        id: &Id,
        mut params: Object,
        meta: &Object,
        revision: Revision,
    ) -> Result<(), RpcError> {
        let name = params.text("name").ok_or_else(|| replies::invalid_params("`name` must be a string"))?;
        let this = self.clone();
        if let Some(resumed) = self.continuations.resume(&name, &params)? {
            self.answer_later(id, async move { this.conclude(resumed.await, name, revision).await });
            return Ok(());
        }
        let caller = self.caller(meta, revision)?;
        // Tasks are not offered, and such a request is then served as an ordinary one.
        params.retain(|key, value| key != "task" && !value.is_null());
        let target = match self.hub.detour(&name, &mut params) {
            None => name.clone(),
            Some(Detour::Tool(inner)) => inner.into(),
            Some(Detour::Hub(lookup)) => {
                self.answer_later(id, async move {
                    this.conclude(this.hub.look_up(lookup).await.map(Outcome::Complete), name, revision).await
                });
                return Ok(());
            }
        };
        if self.hub.knows(&target) && Rc::strong_count(&self.early_calls) == 1 {
            let exchange = self.hub.begin_call(&target, params, caller);
            self.answer_later(
                id,
                async move { this.conclude(outcome(exchange).await, name, revision).await },
            );
        } else {
            let queue = self.early_calls.clone();
            self.answer_later(id, async move {
                let place = queue.lock().await;
                this.hub.await_route(&target).await;
                let exchange = this.hub.begin_call(&target, params, caller);
                drop(place);
                drop(queue);
                this.conclude(outcome(exchange).await, name, revision).await
            });
        }
        Ok(())
    }

    /// A handshake-era client is asked while the call stays open, and a stateless one by the call's result.
    async fn conclude(
        &self,
        mut outcome: Result<Outcome, Error>,
        tool: ByteString,
        revision: Revision,
    ) -> Reply {
        loop {
            outcome = match outcome {
                Ok(Outcome::Complete(raw)) => {
                    return Ok(replies::tool_result(&self.hub, &tool, raw, revision).await);
                }
                Ok(Outcome::InputRequired(input)) if revision.is_stateless() => {
                    return self.continuations.pause(tool, input);
                }
                Ok(Outcome::InputRequired(input)) => {
                    Box::pin(input.answer_with(|question| self.asker.answer(question))).await
                }
                Err(error) => return replies::failed_call(&error, revision),
            };
        }
    }

    fn caller(&self, meta: &Object, revision: Revision) -> Result<Caller, RpcError> {
        let mut caller = Caller::new().conversation(self.conversation);
        caller.capabilities = if revision.is_stateless() {
            meta.get(meta::CAPABILITIES).cloned()
        } else {
            self.capabilities.borrow().clone()
        };
        if let Some(token) = meta.get(meta::PROGRESS_TOKEN).and_then(Id::read) {
            let outbox = self.outbox.clone();
            caller = caller.on_progress(move |progress| {
                let params = progress.params.clone().with(meta::PROGRESS_TOKEN, &token);
                notify(&outbox, Frame::notification(method::PROGRESS, params));
            });
        }
        let level = match (revision.is_stateless(), self.company) {
            (true, _) => meta.get(meta::LOG_LEVEL).map(replies::log_level).transpose()?,
            (false, Company::Shared) => self.log_level.get().or(Some(LogLevel::Info)),
            (false, Company::Alone) => {
                // This client hears all logs as events. The level is for stateless servers, which need one.
                caller.log_level = self.log_level.get();
                None
            }
        };
        if let Some(level) = level {
            let outbox = self.outbox.clone();
            caller = caller.on_log(level, move |message| notify(&outbox, replies::log(message)));
        }
        Ok(caller)
    }

    fn subscribe(&self, id: &Id, params: &Object) {
        let filter = params.object("notifications").unwrap_or_default();
        let wants_tools = filter.get("toolsListChanged").and_then(Json::to_bool) == Some(true);
        let granted = if wants_tools { json!({"toolsListChanged": true}) } else { json!({}) };
        let params = replies::for_subscription(id).with("notifications", granted);
        self.outbox.push(&Frame::notification(method::LISTENING, params));
        self.subscriptions.borrow_mut().insert(id.clone(), wants_tools);
    }

    /// A client that has never listed the tools has nothing to correct.
    fn announce_tools(&self, generation: u64) {
        if self.known_tools.get().is_some_and(|known| known >= generation) || !self.hub.snapshot().is_settled
        {
            return;
        }
        if self.revision.get().is_some() && self.known_tools.get().is_some() {
            self.outbox.push(&Frame::notification(method::TOOLS_CHANGED, Object::new()));
        }
        for (id, _) in self.subscriptions.borrow().iter().filter(|(_, wants_tools)| **wants_tools) {
            self.outbox.push(&Frame::notification(method::TOOLS_CHANGED, replies::for_subscription(id)));
        }
    }

    fn answer_later(self: &Rc<Self>, id: &Id, work: impl Future<Output = Reply> + 'static) {
        let (this, key) = (self.clone(), id.clone());
        let task = actix_rt::spawn(async move {
            let reply = work.await;
            this.forget(&key);
            this.reply(key, reply);
        });
        self.open.borrow_mut().insert(id.clone(), task.abort_handle());
    }

    fn cancel(&self, id: &Id) {
        self.subscriptions.borrow_mut().remove(id);
        self.forget(id).inspect(AbortHandle::abort);
    }

    fn forget(&self, id: &Id) -> Option<AbortHandle> {
        let mut open = self.open.borrow_mut();
        let task = open.remove(id);
        if open.is_empty() {
            self.became_idle.notify_waiters();
        }
        task
    }

    fn reply(&self, id: Id, reply: Reply) {
        self.outbox.push(&Frame::response(id, reply));
    }
}

async fn outcome(exchange: Result<Exchange, Error>) -> Result<Outcome, Error> {
    exchange?.outcome().await
}

/// A client that is behind with its reading misses notifications, never replies.
fn notify(outbox: &Outbox, notification: Frame) {
    if outbox.has_room() {
        outbox.push(&notification);
    }
}
