//! The breaker's states, as ways of treating a `Call`.

use std::time::Duration;

use actix::prelude::*;
use tokio::time::Instant;

use crate::actors::connection::Connection;
use crate::api::error::Error;
use crate::api::event::Event;
use crate::lifecycle::breaker::{Breaker, BreakerEvent};
use crate::lifecycle::state::State;
use crate::messages::connection::{Call, CallId, CooldownEnded};
use crate::messages::keepalive::ProbeNow;

impl Handler<CooldownEnded> for Connection {
    type Result = ();

    fn handle(&mut self, _: CooldownEnded, _: &mut Context<Self>) {
        self.step_breaker(BreakerEvent::CooldownEnded, Instant::now());
    }
}

impl Connection {
    /// The breaker judges a live transport. While there is none a call is queued, as the next one closes it.
    pub(super) fn breaker_refusal(&self, call: &Call) -> Option<Error> {
        let (failures, retry_in) = match self.breaker {
            _ if call.tool.is_none() || self.state() != State::Ready => return None,
            Breaker::Closed { .. } => return None,
            _ if !self.suspects.include(&call.suspect()) => return None,
            Breaker::HalfOpen { .. } if self.calls.trial.is_none() => return None,
            Breaker::HalfOpen { failures } => (failures, Duration::ZERO),
            Breaker::Open { failures, until } => (failures, until.saturating_duration_since(Instant::now())),
        };
        Some(Error::circuit_open(self.name(), failures, retry_in))
    }

    /// The refusal of a call like those that keep bringing the server down. A new transport does not end it.
    pub(super) fn crash_refusal(&self, call: &Call) -> Option<Error> {
        let suspect = (!self.crashes.is_empty()).then(|| call.suspect())?;
        let (count, retry_in) = self.crashes.pause(&suspect, Instant::now(), self.settings())?;
        Some(Error::crashes(self.name(), &suspect.tool, count, retry_in))
    }

    /// Counts a tool call's failure against the server. It takes no message, so that no queued call slips past.
    pub(super) fn record_failure(&mut self, id: CallId, now: Instant, context: &mut Context<Self>) {
        let Some(pending) = self.calls.get(id).filter(|pending| pending.call.tool.is_some()) else { return };
        if !pending.has_slept {
            self.suspects.add(pending.call.suspect());
            self.step_breaker(BreakerEvent::CallFailed, now);
            self.arm_cooldown(context);
        }
        let keepalive = self.live.as_ref().and_then(|live| live.keepalive.as_ref());
        keepalive.inspect(|keepalive| keepalive.probe_now.do_send(ProbeNow));
    }

    pub(super) fn step_breaker(&mut self, event: BreakerEvent, now: Instant) {
        if event == BreakerEvent::ServerAnswered {
            self.suspects.clear();
        }
        let Some(state) = self.breaker.step(event, now, &self.endpoint.server.connection_settings) else {
            return;
        };
        let server = &self.endpoint.server.name;
        match self.breaker {
            Breaker::Open { failures, .. } => {
                tracing::warn!("server '{server}' failed {failures} calls in a row, so its breaker is open");
            }
            Breaker::HalfOpen { .. } => tracing::info!("the breaker of server '{server}' is half open"),
            Breaker::Closed { .. } => tracing::info!("the breaker of server '{server}' is closed"),
        }
        self.calls.trial = None;
        self.deps.observers.notify(|observer| observer.breaker_changed(server, state));
        self.emit(|| Event::Breaker { server: server.clone(), state });
    }

    /// A later failure moves the cooldown's end, and the breaker then ignores the earlier message.
    pub(super) fn arm_cooldown(&self, context: &mut Context<Self>) {
        if let Breaker::Open { until, .. } = self.breaker {
            context.notify_later(CooldownEnded, until.saturating_duration_since(Instant::now()));
        }
    }
}
