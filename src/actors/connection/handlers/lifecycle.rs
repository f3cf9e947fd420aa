//! The state machine's shell. An event goes to `Lifecycle::step`; if the new state has no use for the transport
//! the actor restarts, and `started` enters whichever state was chosen.

use actix::prelude::*;
use tokio::time::{Instant, sleep_until};

use crate::actors::connection::Connection;
use crate::api::error::Error;
use crate::api::event;
use crate::api::failure::Failure;
use crate::config::Launch;
use crate::lifecycle::state::{Effect, Event, Fault, Moment, State};
use crate::messages::connection::{Call, HealthHandle};
use crate::messages::keepalive::{KeepaliveInit, StopKeepalive};
use crate::messages::registry::{Deregister, StartFailed};
use crate::observe::StateChange;
use crate::render::text::one_line;

impl Connection {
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
            self.report_state(before, event);
        }
        effect
    }

    /// A stateless remote server keeps nothing for the connection, so it loses nothing with it.
    fn outlives_transport(&self) -> bool {
        self.listing.is_stateless() && matches!(self.endpoint.server.launch, Launch::Remote(_))
    }

    fn note_lost_state(&self) {
        if let Some(live) = self.live.as_ref().filter(|_| !self.outlives_transport()) {
            live.instance.mark_lost();
        }
    }

    pub(super) fn apply(&mut self, event: Event, context: &mut Context<Self>) {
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

    pub(super) fn fail(&mut self, failure: Failure, context: &mut Context<Self>) {
        let fault = failure.fault;
        let running = self.live.as_ref().map(|live| live.running(&self.calls)).unwrap_or_default();
        (self.last_failure, self.restart_cause) = (Some(failure.clone()), Some(failure));
        if fault == Fault::TRANSIENT && !running.is_empty() {
            self.crashes.add(&running, Instant::now());
            self.step(Event::Excused);
        }
        self.step(Event::Failed(fault));
        context.stop();
    }

    pub(super) fn enter(&mut self, context: &mut Context<Self>) {
        let state = self.state();
        match state {
            State::Connecting => self.connect(context),
            State::Ready => self.start_keepalive(context),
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
        self.arm_revival(context);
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
    fn start_keepalive(&mut self, context: &mut Context<Self>) {
        let (generation, connection_settings) = (self.generation, self.settings().clone());
        let Some(live) = &mut self.live else { return };
        let connected_at = *live.connected_at.get_or_insert_with(Instant::now);
        let connection = HealthHandle::of(&context.address());
        let init = KeepaliveInit {
            connection,
            generation,
            connection_settings,
            connected_at,
            listing_took: live.listing_took,
        };
        if let Some(old) = live.keepalive.replace((self.deps.keepalive)(init)) {
            old.stop.do_send(StopKeepalive);
        }
    }

    /// Decides on the calls that were on the transport, and lets go of it.
    fn drop_transport(&mut self, cause: &Failure, after_panic: bool) {
        // The calls come first: after a panic in between, none may keep an id that the next transport uses too.
        self.calls.handle_loss_of_tasks(self.outlives_transport(), cause, Instant::now());
        let delivery =
            |receipt| Some(self.live.as_ref().filter(|_| !after_panic)?.transport().delivery(receipt));
        let is_repeatable = |call: &Call| {
            self.listing.is_repeatable(call) && !self.crashes.is_likely_to_recur(&call.suspect())
        };
        self.calls.handle_loss(delivery, is_repeatable, cause, Instant::now());
        let Some(live) = self.live.take() else { return };
        if let Some(keepalive) = &live.keepalive {
            keepalive.stop.do_send(StopKeepalive);
        }
        self.cleanup.set_teardown(live.transport().teardown());
    }

    fn stop_for_good(&mut self) {
        self.pass_on_unsent();
        self.refuse_all(&Error::stopped(self.name()));
        self.sinks.clear();
        self.cleanup.finish();
    }

    fn report_state(&self, before: State, event: Event) {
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
        let is_restart = state == State::Connecting && self.generation.0 > 0;
        let change = StateChange { endpoint: &self.endpoint, state: state.public(), failure, is_restart };
        self.deps.observers.notify(|observer| observer.server_changed(&change));
        let error = || failure.map(Failure::to_string);
        self.emit(|| event::Event::State { server: server.clone(), state: state.public(), error: error() });
    }
}

impl Actor for Connection {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        // A context that is dropped with its runtime is polled once more, when nothing can be spawned.
        if context.state() != ActorState::Running {
            return;
        }

        if let Some(cause) = self.restart_cause.take() {
            self.drop_transport(&cause, false);
        } else if self.live.is_some() || self.state() == State::Connecting {
            let cause = Failure::after_panic();
            self.last_failure = Some(cause.clone());
            self.step(Event::Failed(cause.fault));
            self.drop_transport(&cause, true);
        }
        if self.state() != State::Stopped {
            self.arm_cooldown(context);
        }
        self.expire(context);
        self.enter(context);
    }
}

impl Supervised for Connection {}
