//! A real `Connection` between a mock server, registry and keepalive.

mod approval;
mod blame;
mod breaker;
mod calls;
mod delivery;
mod lifecycle;
mod listing;
mod liveness;
mod masking;
mod questions;
mod revival;
mod roots;
mod sleep;
mod turns;

use std::rc::Rc;

use actix::Addr;
use hermes_mcp::internal::actors::{Connection, ConnectionDeps, ConnectionInit, Keepalive, supervise};
use hermes_mcp::internal::config::Endpoint;
use hermes_mcp::internal::messages::{
    Call, CallId, Cancel, ConnectionId, Deregister, Discover, KeepaliveHandle, Register, Registrar, Report,
    Resume, Step, UseCachedListing,
};
use hermes_mcp::internal::observe::Observers;
use hermes_mcp::internal::policy::{CallInfo, Policies};
use hermes_mcp::internal::protocol::Object;
use hermes_mcp::internal::transport::Teardown;
use hermes_mcp::{Caller, Error, ErrorKind, Json, Question, ServerState, ServerStatus};
use serde_json::{Value, json};
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::time::Instant;

use crate::support::{self, Inbox, MockServers, Plan, Wire, config, servers, settle};

struct Rig {
    actor: Addr<Connection>,
    endpoint: Endpoint,
    mock_servers: Rc<MockServers>,
    gone: Teardown,
    registry: Inbox<String>,
    keepalive: Inbox<&'static str>,
}

fn endpoint(keys: &str) -> Endpoint {
    let config = config(&format!("mcp_servers: {{s: {{command: c, {keys}}}}}"));
    Endpoint::new(&config, &servers(&config)[0])
}

impl Rig {
    /// Not started yet. `keys` are those of its entry in the config.
    fn new(keys: &str) -> Self {
        Self::wired(keys, |_| {})
    }

    fn wired(keys: &str, change: impl FnOnce(&mut ConnectionDeps)) -> Self {
        let (mock_servers, registry, keepalive) = (Rc::<MockServers>::default(), Inbox::new(), Inbox::new());
        let registrar = Registrar {
            register: registry.noting(|Register { listing, .. }| {
                listing.tools.iter().fold("offers".into(), |all, tool| format!("{all} {}", tool.name))
            }),
            deregister: registry.noting(|Deregister { cause, .. }| format!("withdraws: {cause}")),
            start_failed: support::stub(drop),
        };
        let handle =
            KeepaliveHandle { probe_now: keepalive.noting(|_| "probe"), stop: keepalive.noting(|_| "stop") };
        let deps = mock_servers.deps(1);
        let mut deps = ConnectionDeps {
            connector: deps.connector,
            cache: deps.cache,
            advertised: deps.advertised,
            registrar,
            keepalive: Rc::new(move |_| handle.clone()),
            observers: Observers::default(),
            seed: deps.seed,
        };
        change(&mut deps);
        let (endpoint, gone) = (endpoint(keys), Teardown::default());
        let init = ConnectionInit {
            id: ConnectionId(1),
            endpoint: endpoint.clone(),
            predecessor: None,
            gone: gone.clone(),
        };
        Self {
            actor: supervise(Connection::new(init, deps)),
            endpoint,
            mock_servers,
            gone,
            registry,
            keepalive,
        }
    }

    /// With the real keepalive.
    fn watched(keys: &str) -> Self {
        Self::wired(keys, |deps| {
            deps.keepalive = Rc::new(|watch| KeepaliveHandle::of(&supervise(Keepalive::new(watch))));
        })
    }

    fn planned(self, change: impl FnOnce(&mut Plan)) -> Self {
        self.plan(change);
        self
    }

    async fn started(self) -> Self {
        self.send(Discover).await;
        self
    }

    /// Dormant, with tools from the cache.
    async fn with_cached(self, tools: &[&str]) -> Self {
        self.send(UseCachedListing(support::listing(tools))).await;
        self
    }

    async fn ready(keys: &str) -> Self {
        Self::new(keys).started().await
    }

    async fn proven(keys: &str) -> Self {
        let rig = Self::ready(keys).await;
        rig.serves().await;
        rig
    }

    fn plan(&self, change: impl FnOnce(&mut Plan)) {
        self.mock_servers.plan("s", change);
    }

    fn wire(&self) -> Rc<Wire> {
        self.mock_servers.wire("s")
    }

    fn starts(&self) -> usize {
        self.mock_servers.wires("s").len()
    }

    /// The tool of each call that a server has read, on any transport.
    fn ran(&self) -> Vec<String> {
        let calls = self.mock_servers.wires("s").into_iter().flat_map(|wire| wire.calls());
        calls.map(|call| call["params"]["name"].as_str().unwrap().to_owned()).collect()
    }

    fn last_call(&self) -> Rc<Value> {
        self.wire().calls().pop().expect("no call was sent")
    }

    async fn send<M>(&self, message: M)
    where
        M: actix::Message<Result: Send> + Send + 'static,
        Connection: actix::Handler<M>,
    {
        self.actor.do_send(message);
        settle().await;
    }

    async fn status(&self) -> ServerStatus {
        self.actor.send(Report).await.unwrap()
    }

    async fn state(&self) -> ServerState {
        self.status().await.state
    }

    async fn crash(&self) {
        self.wire().crash();
        settle().await;
    }

    async fn answer_last(&self) {
        self.wire().echo(&self.last_call());
        settle().await;
    }

    /// Asserts that a call makes the round trip.
    async fn serves(&self) {
        self.serves_to(Caller::new(), "read").await;
    }

    async fn serves_to(&self, caller: Caller, tool: &str) {
        let mut call = self.call_as(caller, tool).await;
        self.answer_last().await;
        call.result();
    }

    async fn call(&self, tool: &str) -> Pending {
        self.call_as(Caller::new(), tool).await
    }

    async fn call_as(&self, caller: Caller, tool: &str) -> Pending {
        let params = Object::new().with("name", json!(tool)).with("arguments", json!({"tool": tool}));
        self.request(caller, "tools/call", params, Some(tool)).await
    }

    async fn request(&self, caller: Caller, method: &str, params: Object, tool: Option<&str>) -> Pending {
        let (id, (reply, next), server) = (CallId::fresh(), oneshot::channel(), &*self.endpoint.server);
        let permit = Policies::default()
            .check(&CallInfo {
                caller: &caller,
                server,
                method,
                tool,
                rules: &Default::default(),
                params: &params,
            })
            .unwrap();
        let (method, tool, span) = (method.into(), tool.map(Into::into), tracing::Span::none());
        self.send(Call { id, method, params, tool, caller, permit, span, since: Instant::now(), reply })
            .await;
        Pending { id, next }
    }

    async fn cancel(&self, call: &Pending) {
        self.send(Cancel(call.id)).await;
    }

    async fn respond(&self, call: &Pending, question: &Question, action: &str) {
        self.send(Resume { id: call.id, answers: vec![question.answer(json!({"action": action}))] }).await;
    }
}

fn client(number: u64) -> Caller {
    person().conversation(number)
}

/// A caller who can be asked.
fn person() -> Caller {
    Caller::new().capabilities(json!({"elicitation": {}}))
}

/// The caller's end of a call.
struct Pending {
    id: CallId,
    next: oneshot::Receiver<Step>,
}

impl Pending {
    #[track_caller]
    fn assert_waits(&mut self) {
        let step = self.next.try_recv();
        assert!(matches!(step, Err(TryRecvError::Empty)), "it is not waiting: {step:?}");
    }

    #[track_caller]
    fn outcome(&mut self) -> Result<Json, Error> {
        match self.next.try_recv() {
            Ok(Step::Done(outcome)) => outcome,
            other => panic!("it has no answer: {other:?}"),
        }
    }

    #[track_caller]
    fn result(&mut self) -> Value {
        self.outcome().unwrap().deserialize().unwrap()
    }

    /// Gives the error's message and hint.
    #[track_caller]
    fn fails(&mut self, kind: ErrorKind) -> String {
        let error = self.outcome().unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        let is_refusal = matches!(
            kind,
            ErrorKind::Unavailable | ErrorKind::CircuitOpen | ErrorKind::Overloaded | ErrorKind::NotApproved
        );
        assert!(!(is_refusal && error.may_have_run()), "{error}");
        format!("{error}; {}", error.hint().unwrap_or_default())
    }

    #[track_caller]
    fn question(&mut self) -> Question {
        match self.next.try_recv() {
            Ok(Step::Asks { mut questions, next, .. }) if questions.len() == 1 => {
                self.next = next;
                questions.remove(0)
            }
            other => panic!("it was not asked one question: {other:?}"),
        }
    }
}
