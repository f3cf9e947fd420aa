//! Mock servers behind mock transports, and a cache in memory.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use hermes_mcp::internal::actors::SystemDeps;
use hermes_mcp::internal::api::Failure;
use hermes_mcp::internal::catalog::{Listing, ListingCache};
use hermes_mcp::internal::config::Endpoint;
use hermes_mcp::internal::protocol::{Frame, Receipt, decode};
use hermes_mcp::internal::transport::{Connector, Delivery, Teardown, Transport, TransportEvent};
use hermes_mcp::{Json, RpcError};
use serde_json::{Value, json};
use tokio::sync::{SetOnce, mpsc};
use tokio::time::{Instant, sleep};

use super::{blow_up, tool};

/// How a server behaves. It answers everything by itself but calls, which are left to the test.
#[derive(Clone, Default)]
pub struct Plan {
    /// `None` gives `read`, `put` and `write`.
    pub tools: Option<Vec<&'static str>>,
    pub is_stateless: bool,
    pub fails_to_start: Option<Failure>,
    pub ignores: Vec<&'static str>,
    pub refuses: Vec<&'static str>,
    pub listing_takes: Duration,
    pub teardown_takes: Duration,
    /// The method of [`Connector`] or [`Transport`] that panics the next time that it is called.
    pub panics_in: Option<&'static str>,
}

#[derive(Default)]
pub struct MockServers {
    plans: RefCell<HashMap<String, Rc<RefCell<Plan>>>>,
    wires: RefCell<Vec<Rc<Wire>>>,
    pub cached: RefCell<HashMap<String, Listing>>,
    pub has_slow_cache: Cell<bool>,
}

impl MockServers {
    pub fn plan(&self, server: &str, change: impl FnOnce(&mut Plan)) {
        change(&mut self.plan_of(server).borrow_mut());
    }

    fn plan_of(&self, server: &str) -> Rc<RefCell<Plan>> {
        self.plans.borrow_mut().entry(server.into()).or_default().clone()
    }

    /// Every transport that was made for the server, oldest first.
    pub fn wires(&self, server: &str) -> Vec<Rc<Wire>> {
        self.wires.borrow().iter().filter(|wire| &*wire.server == server).cloned().collect()
    }

    /// The transports of all servers, but for the first `skipped`.
    pub fn wires_from(&self, skipped: usize) -> Vec<Rc<Wire>> {
        self.wires.borrow()[skipped..].to_vec()
    }

    #[track_caller]
    pub fn wire(&self, server: &str) -> Rc<Wire> {
        self.wires(server).pop().expect("the server was never started")
    }

    pub fn deps(self: &Rc<Self>, seed: u64) -> SystemDeps {
        SystemDeps {
            connector: self.clone(),
            cache: self.clone(),
            locker: Rc::new(|_| Box::pin(async { None })),
            advertised: Arc::new(SetOnce::from(Json::from(json!({"elicitation": {}})))),
            seed,
            is_probed: Default::default(),
            budget: Default::default(),
        }
    }
}

impl Connector for MockServers {
    fn connect(&self, endpoint: &Endpoint, events: mpsc::Sender<TransportEvent>) -> Box<dyn Transport> {
        let plan = self.plan_of(&endpoint.server.name);
        trip(plan.borrow_mut(), "connect");
        let (output, mut written) = mpsc::unbounded_channel();
        actix_rt::spawn(async move {
            while let Some(event) = written.recv().await {
                let _ = events.send(event).await;
            }
        });
        let wire = Rc::new(Wire {
            server: endpoint.server.name.clone(),
            opened: Instant::now(),
            teardown: Teardown::default(),
            plan: plan.clone(),
            output,
            input: RefCell::default(),
            read: Cell::new(0),
            condition: Cell::new(Condition::Running),
            is_full: Cell::new(false),
            is_dropped: Cell::new(false),
        });
        if let Some(failure) = &plan.borrow().fails_to_start {
            wire.close(failure.clone());
        }
        self.wires.borrow_mut().push(wire.clone());
        Box::new(MockTransport(wire))
    }
}

impl ListingCache for MockServers {
    fn load(&self, endpoints: &[Endpoint], _: &Json) -> LocalBoxFuture<'static, Vec<Option<Listing>>> {
        let found = endpoints.iter().map(|it| self.cached.borrow().get(&*it.server.name).cloned()).collect();
        let is_slow = self.has_slow_cache.get();
        Box::pin(async move {
            if is_slow {
                sleep(Duration::from_secs(1)).await;
            }
            found
        })
    }

    fn store(&self, endpoint: &Endpoint, _: &Json, listing: Arc<Listing>) -> LocalBoxFuture<'static, ()> {
        self.cached.borrow_mut().insert(endpoint.server.name.to_string(), Listing::clone(&listing));
        Box::pin(async {})
    }
}

fn trip(mut plan: RefMut<'_, Plan>, method: &str) {
    if plan.panics_in.take_if(|planned| *planned == method).is_some() {
        blow_up();
    }
}

/// The server's end of one transport.
pub struct Wire {
    pub server: Arc<str>,
    pub opened: Instant,
    pub teardown: Teardown,
    plan: Rc<RefCell<Plan>>,
    output: mpsc::UnboundedSender<TransportEvent>,
    input: RefCell<Vec<Rc<Value>>>,
    /// How much of the input the server has read.
    read: Cell<usize>,
    condition: Cell<Condition>,
    is_full: Cell<bool>,
    is_dropped: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Running,
    Frozen,
    Dead,
}

impl Wire {
    /// The frames that the server has read.
    pub fn frames(&self) -> Vec<Rc<Value>> {
        self.frames_from(0)
    }

    pub fn frames_from(&self, skipped: usize) -> Vec<Rc<Value>> {
        self.input.borrow()[skipped..self.read.get()].to_vec()
    }

    pub fn received(&self, method: &str) -> Vec<Rc<Value>> {
        self.frames().into_iter().filter(|frame| frame["method"] == method).collect()
    }

    pub fn calls(&self) -> Vec<Rc<Value>> {
        self.received("tools/call")
    }

    pub fn is_dropped(&self) -> bool {
        self.is_dropped.get()
    }

    pub fn is_running(&self) -> bool {
        self.condition.get() == Condition::Running && !self.is_dropped()
    }

    pub fn say(&self, frame: Value) {
        self.write(frame.to_string());
    }

    fn write(&self, line: String) {
        for incoming in decode(line.into()) {
            let _ = self.output.send(incoming.into());
        }
    }

    pub fn reply(&self, request: &Value, result: impl Display) {
        self.write(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request["id"]));
    }

    pub fn reject(&self, request: &Value, code: i64) {
        self.say(json!({"id": request["id"], "error": {"code": code, "message": "no"}}));
    }

    /// As a remote server whose session has ended answers, under the request's own id.
    pub fn refuse(&self, request: &Value) {
        let (id, answer) = (request["id"].as_u64().unwrap(), Err(RpcError::new(-32001, "no session")));
        let _ = self.output.send(TransportEvent::Refused {
            id,
            answer,
            failure: Failure::transient("it forgot").into(),
        });
    }

    /// Answers a call with its own arguments.
    pub fn echo(&self, call: &Value) {
        self.reply(call, json!({"content": [], "structuredContent": call["params"]["arguments"]}));
    }

    pub fn progress(&self, call: &Value) {
        let params = json!({"progressToken": call["params"]["_meta"]["progressToken"], "progress": 1});
        self.say(json!({"method": "notifications/progress", "params": params}));
    }

    /// Asks the user something in the middle of a call, in the way of the server's era.
    pub fn ask(&self, call: &Value, label: &str) {
        let mut question = json!({"method": "elicitation/create", "params": {"message": label}});
        if self.plan.borrow().is_stateless {
            let asks = json!({"q": question});
            self.reply(
                call,
                json!({"resultType": "input_required", "inputRequests": asks, "requestState": label}),
            );
        } else {
            question["id"] = label.into();
            self.say(question);
        }
    }

    pub fn announce_change(&self) {
        self.say(json!({"method": "notifications/tools/list_changed"}));
    }

    pub fn crash(&self) {
        self.close(Failure::transient("it crashed"));
    }

    pub fn close(&self, why: Failure) {
        if self.condition.replace(Condition::Dead) != Condition::Dead {
            let _ = self.output.send(TransportEvent::Closed(why));
        }
    }

    /// Stops reading.
    pub fn freeze(&self) {
        if self.condition.get() == Condition::Running {
            self.condition.set(Condition::Frozen);
        }
    }

    pub fn thaw(self: &Rc<Self>) {
        if self.condition.get() == Condition::Frozen {
            self.condition.set(Condition::Running);
            self.read_on();
        }
    }

    pub fn set_full(&self, is_full: bool) {
        if self.is_full.replace(is_full) && !is_full {
            let _ = self.output.send(TransportEvent::Room);
        }
    }

    fn read_on(self: &Rc<Self>) {
        if self.condition.get() == Condition::Running {
            let input = self.input.borrow();
            input[self.read.replace(input.len())..].iter().for_each(|frame| self.serve(frame));
        }
    }

    fn serve(self: &Rc<Self>, request: &Rc<Value>) {
        let plan = self.plan.borrow();
        let Some(method) = request["method"].as_str().filter(|_| !request["id"].is_null()) else { return };
        let capabilities = json!({"tools": {}});
        match method {
            _ if plan.ignores.contains(&method) => {}
            _ if plan.refuses.contains(&method) => self.reject(request, -32000),
            "initialize" if plan.is_stateless => self.reject(request, -32601),
            "initialize" => self.reply(request, json!({"capabilities": capabilities})),
            "server/discover" if plan.is_stateless => {
                self.reply(
                    request,
                    json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}),
                );
            }
            "server/discover" => self.reject(request, -32601),
            "ping" => self.reply(request, json!({})),
            "tools/list" => {
                let tools = plan.tools.as_deref().unwrap_or(&["read", "put", "write"]);
                let tools: Vec<_> = tools.iter().map(|name| tool(name)).collect();
                let page = format!(r#"{{"tools":[{}]}}"#, tools.join(","));
                let (wire, request) = (self.clone(), request.clone());
                after(plan.listing_takes, move || wire.reply(&request, page));
            }
            _ => {}
        }
    }
}

fn after(delay: Duration, act: impl FnOnce() + 'static) {
    if delay.is_zero() {
        return act();
    }
    actix_rt::spawn(async move {
        sleep(delay).await;
        act();
    });
}

/// The connection's end.
struct MockTransport(Rc<Wire>);

impl Transport for MockTransport {
    fn send(&self, frame: Frame) -> Receipt {
        let mut text = String::new();
        frame.write(&mut text);
        self.0.input.borrow_mut().push(Rc::new(serde_json::from_str(&text).unwrap()));
        self.0.read_on();
        trip(self.0.plan.borrow_mut(), "send");
        Receipt(self.0.input.borrow().len() as u64)
    }

    fn has_room(&self) -> bool {
        trip(self.0.plan.borrow_mut(), "has_room");
        !self.0.is_full.get()
    }

    fn delivery(&self, Receipt(position): Receipt) -> Delivery {
        trip(self.0.plan.borrow_mut(), "delivery");
        match self.0.condition.get() {
            _ if position <= self.0.read.get() as u64 => Delivery::Read,
            Condition::Dead => Delivery::Never,
            Condition::Running | Condition::Frozen => Delivery::Unread,
        }
    }

    fn abort(&self, why: Failure) {
        self.0.close(why);
    }

    fn teardown(&self) -> Teardown {
        self.0.teardown.clone()
    }
}

impl Drop for MockTransport {
    fn drop(&mut self) {
        let wire = &self.0;
        wire.is_dropped.set(true);
        // The worst case: a frozen server wakes and reads all that it was sent.
        if wire.condition.get() == Condition::Frozen {
            wire.read.set(wire.input.borrow().len());
        }
        let running = wire.teardown.guard();
        // A transport that is dropped with its runtime can spawn nothing.
        if tokio::runtime::Handle::try_current().is_ok() {
            after(wire.plan.borrow().teardown_takes, move || drop(running));
        }
    }
}
