//! One server's transport, calls, lifecycle state and breaker.
//!
//! This file is the state machine's shell. An event goes to [`Lifecycle::step`]; if the new state has no
//! use for the transport the actor restarts, and `started` enters whichever state was chosen.

mod abandoned;
mod approval;
mod calls;
mod channel;
mod control;
mod deadlines;
mod inbound;
mod ledger;
mod listing;
mod opening;
mod questions;
mod repeats;
mod roots;
mod subscriptions;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use self::channel::RpcChannel;
use self::ledger::CallTable;
use self::listing::Refresh;
use super::Advertised;
use crate::api::error::Error;
use crate::api::event::{self, ScopeSink};
use crate::api::failure::Failure;
use crate::api::usage::Instance;
use crate::catalog::cache::ListingCache;
use crate::catalog::definition::Hints;
use crate::catalog::listing::Listing;
use crate::config::{ConnectionSettings, Endpoint, Launch};
use crate::lifecycle::breaker::Breaker;
use crate::lifecycle::state::{Effect, Event, Fault, Lifecycle, Moment, State};
use crate::messages::connection::{CallHandle, Generation, HealthHandle};
use crate::messages::keepalive::{KeepaliveHandle, KeepaliveInit, StopKeepalive};
use crate::messages::registry::{ConnectionId, Deregister, Registrar, StartFailed};
use crate::protocol::era::Revision;
use crate::render::text::one_line;
use crate::transport::{Connector, Teardown};

/// A connection's neighbours.
#[derive(Clone)]
pub struct ConnectionDeps {
    pub connector: Rc<dyn Connector>,
    pub cache: Rc<dyn ListingCache>,
    pub advertised: Advertised,
    pub registrar: Registrar,
    pub keepalive: Rc<dyn Fn(KeepaliveInit) -> KeepaliveHandle>,
    pub seed: u64,
}

/// What the supervisor gives a new connection.
pub struct ConnectionInit {
    pub id: ConnectionId,
    pub endpoint: Endpoint,
    /// The connection that this one replaces, whose processes must be gone first.
    pub predecessor: Option<Teardown>,
    /// To be completed when this one has stopped for good.
    pub gone: Teardown,
}

pub struct Connection {
    id: ConnectionId,
    endpoint: Endpoint,
    deps: ConnectionDeps,
    sinks: Vec<ScopeSink>,
    jitter: fastrand::Rng,

    lifecycle: Lifecycle,
    breaker: Breaker,
    ledger: CallTable,
    /// The latest listing, live or cached, and its hints by raw tool name.
    listing: Option<Arc<Listing>>,
    hints: HashMap<Arc<str>, Hints>,
    /// The revision to open the next transport with, if not the usual one.
    next_revision: Option<Revision>,
    last_failure: Option<Failure>,

    generation: Generation,
    /// Everything that a restart ends.
    live: Option<LiveSession>,
    /// When the timer for the ledger's deadlines fires. Dropping the sender stops it: `cancel_future` would
    /// outlast a restart, and hit whichever future is given the same handle afterwards.
    alarm: Option<(Instant, oneshot::Sender<()>)>,
    /// Set by a restart that was asked for: why the transport is being dropped.
    restart_cause: Option<Failure>,
    /// The previous transport, which the next one waits for.
    teardown: Option<Teardown>,
    cache_write: Option<JoinHandle<()>>,

    /// Discovery passes that wait until the server is ready or parked.
    passes: Vec<oneshot::Sender<()>>,
    successor: Option<CallHandle>,
    gone: Option<Box<dyn std::any::Any>>,
    call_count: u64,
}

/// One transport, and what belongs to it.
struct LiveSession {
    channel: Rc<RpcChannel>,
    keepalive: Option<KeepaliveHandle>,
    connected_at: Option<Instant>,
    /// Shows other launches that the first start is still under way.
    unlisted_mark: Option<Box<dyn std::any::Any + Send>>,
    listing_took: std::time::Duration,
    last_received: Instant,
    refresh: Refresh,
    questions: Vec<questions::Open>,
    subscriptions: subscriptions::Subscriptions,
    /// The last error that came without an id, which may explain a timeout.
    stray_error: Option<String>,
    abandoned: abandoned::Abandoned,
    roots: roots::ServerRoots,
    instance: Instance,
}

impl Connection {
    pub fn new(
        ConnectionInit { id, endpoint, predecessor, gone }: ConnectionInit,
        deps: ConnectionDeps,
    ) -> Self {
        Self {
            id,
            endpoint,
            jitter: fastrand::Rng::with_seed(deps.seed ^ id.0),
            deps,
            sinks: Vec::new(),
            lifecycle: Lifecycle::default(),
            breaker: Breaker::default(),
            ledger: CallTable::default(),
            listing: None,
            hints: HashMap::new(),
            next_revision: None,
            last_failure: None,
            generation: Generation::default(),
            live: None,
            alarm: None,
            restart_cause: None,
            teardown: predecessor,
            cache_write: None,
            passes: Vec::new(),
            successor: None,
            gone: Some(Box::new(gone.guard())),
            call_count: 0,
        }
    }

    fn name(&self) -> &Arc<str> {
        &self.endpoint.server.name
    }

    fn connection_settings(&self) -> &ConnectionSettings {
        &self.endpoint.server.connection_settings
    }

    fn state(&self) -> State {
        self.lifecycle.state()
    }

    fn step(&mut self, event: Event) -> Effect {
        let (before, at) = (self.state(), Moment { now: Instant::now(), chance: self.jitter.f64() });
        let was_on_probation = self.lifecycle.is_on_probation();
        let effect = self.lifecycle.step(event, at, &self.endpoint.server.connection_settings);
        if event == Event::Proven && was_on_probation {
            tracing::warn!("server '{}' has revived", self.name());
        }
        match (before, event) {
            (State::Connecting, Event::Failed(_)) => {
                self.deps.registrar.start_failed.do_send(StartFailed(self.id))
            }
            (State::Ready, Event::Failed(_)) => self.note_lost_state(),
            _ => {}
        }
        if effect != Effect::Nothing {
            self.announce(before, event);
        }
        effect
    }

    /// A stateless remote server keeps nothing for the connection, so it loses nothing with it.
    fn note_lost_state(&self) {
        let is_stateless =
            self.listing.as_ref().is_some_and(|listing| listing.server_info.revision.is_stateless());
        let is_remote = matches!(self.endpoint.server.launch, Launch::Remote(_));
        if let Some(live) = self.live.as_ref().filter(|_| !(is_stateless && is_remote)) {
            live.instance.mark_lost();
        }
    }

    fn apply(&mut self, event: Event, context: &mut Context<Self>) {
        match self.step(event) {
            Effect::Nothing => {}
            Effect::Enter => self.enter(context),
            Effect::Restart => {
                self.restart_cause
                    .get_or_insert_with(|| Failure::transient("it was stopped or restarted on request"));
                context.stop();
            }
        }
    }

    fn fail(&mut self, failure: Failure, context: &mut Context<Self>) {
        let fault = failure.fault;
        (self.last_failure, self.restart_cause) = (Some(failure.clone()), Some(failure));
        self.step(Event::Failed(fault));
        context.stop();
    }

    fn enter(&mut self, context: &mut Context<Self>) {
        let state = self.state();
        match state {
            State::Connecting => self.connect(context),
            State::Ready => self.watch(context),
            State::Dormant | State::Backoff { .. } | State::Draining { .. } => {}
            State::Parked { .. } => {
                let cause = self.last_failure.clone().unwrap_or_else(|| Failure::transient("it is parked"));
                self.refuse_all(&Error::unavailable(self.name(), &cause));
                if cause.fault == Fault::Auth {
                    let login = self.deps.connector.login(&self.endpoint, &cause).into_actor(self);
                    let revive = Event::Reconnect { aborts_calls: false };
                    context.spawn(login.map(move |(), this, context| this.apply(revive, context)));
                }
                self.deps.registrar.deregister.do_send(Deregister { connection: self.id, cause });
            }
            State::Stopped => self.stop_for_good(),
        }
        if let Some(when) = state.timer() {
            let timer = async move { sleep_until(when).await }.into_actor(self);
            context.spawn(timer.map(|(), this, context| this.apply(Event::Timer, context)));
        }
        if !matches!(state, State::Connecting | State::Backoff { .. }) {
            self.passes.clear();
        }
        self.advance(context);
    }

    /// Gives the transport a keepalive, in place of any that it had.
    fn watch(&mut self, context: &mut Context<Self>) {
        let (generation, connection_settings) = (self.generation, self.connection_settings().clone());
        let Some(live) = &mut self.live else { return };
        let connected_at = *live.connected_at.get_or_insert_with(Instant::now);
        let connection = HealthHandle::of(&context.address());
        let watch = KeepaliveInit {
            connection,
            generation,
            connection_settings,
            connected_at,
            listing_took: live.listing_took,
        };
        if let Some(old) = live.keepalive.replace((self.deps.keepalive)(watch)) {
            old.stop.do_send(StopKeepalive);
        }
    }

    /// Settles the calls that were on the transport, and lets go of it.
    fn drop_transport(&mut self, cause: &Failure, after_panic: bool) {
        // Settled first: after a panic in between, no call may keep an id that the next transport uses too.
        let channel = self.live.as_ref().filter(|_| !after_panic).map(|live| live.channel.clone());
        self.settle_written(channel.as_deref().map(RpcChannel::transport), cause);
        let Some(live) = self.live.take() else { return };
        if let Some(keepalive) = &live.keepalive {
            keepalive.stop.do_send(StopKeepalive);
        }
        self.teardown = Some(live.channel.transport().teardown());
    }

    fn stop_for_good(&mut self) {
        self.pass_on_held();
        self.refuse_all(&Error::stopped(self.name()));
        self.sinks.clear();
        let (teardown, cache_write, gone) = (self.teardown.take(), self.cache_write.take(), self.gone.take());
        actix_rt::spawn(async move {
            if let Some(teardown) = teardown {
                teardown.complete().await;
            }
            if let Some(cache_write) = cache_write {
                let _ = cache_write.await;
            }
            drop(gone);
        });
    }

    fn announce(&self, before: State, event: Event) {
        let (server, state) = (self.name(), self.state());
        let failure = self.last_failure.as_ref().filter(|_| matches!(event, Event::Failed(_)));
        let why = || failure.map(|failure| one_line(&failure.message)).unwrap_or_default();
        match (before, state) {
            (_, State::Parked { .. }) if !self.lifecycle.is_on_probation() => {
                tracing::warn!("server '{server}' is parked: {}", why());
            }
            (State::Ready, _) if failure.is_some() => tracing::warn!("server '{server}' was lost: {}", why()),
            (_, State::Ready | State::Dormant) => tracing::info!("server '{server}' is {}", state.public()),
            _ => tracing::debug!("server '{server}' is now {} {}", state.public(), why()),
        }
        let error = || failure.map(Failure::to_string);
        self.emit(|| event::Event::State { server: server.clone(), state: state.public(), error: error() });
    }

    fn emit(&self, event: impl Fn() -> event::Event) {
        for sink in &self.sinks {
            sink.emit(&event);
        }
    }
}

impl Actor for Connection {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        // A context that is dropped with its runtime is polled once more, when nothing can be spawned.
        if context.state() != ActorState::Running {
            return;
        }
        self.alarm = None;
        if let Some(cause) = self.restart_cause.take() {
            self.drop_transport(&cause, false);
        } else if self.live.is_some() || self.state() == State::Connecting {
            let cause = Failure::after_panic();
            self.last_failure = Some(cause.clone());
            self.step(Event::Failed(cause.fault));
            self.drop_transport(&cause, true);
        }
        self.expire(context);
        self.enter(context);
    }
}

impl Supervised for Connection {}
