//! What the supervisor and the keepalive ask of a connection.

use actix::prelude::*;
use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::actors::connection::Connection;
use crate::api::failure::Failure;
use crate::api::status::ServerStatus;
use crate::lifecycle::blame::Crashes;
use crate::lifecycle::state::{Effect, Event, Moment, State};
use crate::messages::connection::{
    Activity, Discover, Generation, Health, HealthReport, Inspect, NeedsStart, Probe, Reconnect, Recycle,
    Report, Retire, UpdateSettings, UseCachedListing,
};

impl Connection {
    /// What a discovery pass means to this connection. One that rests with its tools on offer is left alone.
    fn discovery(&self) -> Event {
        let has_never_run = self.generation == Generation::default();
        let may_rest = self.settings().lazy && self.listing.get().is_some();
        if self.state() == State::Dormant && has_never_run && !may_rest {
            Event::Demand
        } else {
            Event::Discover
        }
    }

    fn activity(&self, generation: Generation) -> Option<Activity> {
        Some(self.live.as_ref().filter(|_| generation == self.generation)?.activity(&self.calls))
    }
}

impl Handler<UseCachedListing> for Connection {
    type Result = ();

    fn handle(&mut self, UseCachedListing(listing): UseCachedListing, _: &mut Context<Self>) {
        if self.listing.get().is_none() && !matches!(self.state(), State::Parked { .. } | State::Stopped) {
            self.next_revision = Some(listing.server_info.revision);
            self.offer(listing.into());
        }
    }
}

impl Handler<NeedsStart> for Connection {
    type Result = bool;

    fn handle(&mut self, _: NeedsStart, _: &mut Context<Self>) -> bool {
        let at = Moment { now: Instant::now(), chance: 0.5 };
        self.lifecycle.clone().step(self.discovery(), at, self.settings()) != Effect::Nothing
    }
}

impl Handler<Discover> for Connection {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Discover, context: &mut Context<Self>) -> Self::Result {
        self.apply(self.discovery(), context);
        let (pass, settled) = oneshot::channel();
        if matches!(self.state(), State::Connecting | State::Backoff { .. }) {
            self.passes.push(pass);
        }
        Box::pin(futures_util::future::join(settled, self.rescreen(context)).map(drop))
    }
}

impl Handler<Reconnect> for Connection {
    type Result = ();

    fn handle(&mut self, _: Reconnect, context: &mut Context<Self>) {
        self.crashes = Crashes::default();
        self.endpoint.forget_secrets();
        // It may have been upgraded.
        self.taken_offer = None;
        let aborts_calls = self.calls.written().next().is_some();
        self.apply(Event::Reconnect { aborts_calls }, context);
    }
}

impl Handler<UpdateSettings> for Connection {
    type Result = ();

    fn handle(&mut self, UpdateSettings { endpoint, sinks }: UpdateSettings, context: &mut Context<Self>) {
        let has_changed = *self.settings() != endpoint.server.connection_settings;
        (self.endpoint, self.sinks) = (endpoint, sinks);
        self.handle_new_scopes(context);
        match self.state() {
            State::Ready if has_changed => self.enter(context),
            State::Parked { .. } if has_changed => {
                self.apply(Event::Reconnect { aborts_calls: false }, context)
            }
            _ => {}
        }
    }
}

impl Handler<Retire> for Connection {
    type Result = ();

    fn handle(&mut self, Retire { grace, successor }: Retire, context: &mut Context<Self>) {
        self.successor = successor.or(self.successor.take());
        self.apply(Event::Retire { grace }, context);
    }
}

impl Handler<Report> for Connection {
    type Result = MessageResult<Report>;

    fn handle(&mut self, _: Report, _: &mut Context<Self>) -> Self::Result {
        let (now, state, live) = (Instant::now(), self.state(), self.live.as_ref());
        let is_down = matches!(state, State::Backoff { .. } | State::Parked { .. });
        let seconds =
            |from: Instant, to: Instant| to.saturating_duration_since(from).as_millis() as f64 / 1000.0;
        let failure = self.last_failure.as_ref();
        MessageResult(ServerStatus {
            pid: live.and_then(|live| live.transport().pid()),
            protocol_version: self.listing.server_info().map(|info| info.revision.to_string()),
            uptime_seconds: live.and_then(|live| live.connected_at).map(|since| seconds(since, now)),
            restarts: self.generation.0.saturating_sub(1),
            calls: self.calls.arrivals,
            breaker: self.breaker.state(),
            hint: failure.filter(|_| is_down).and_then(|failure| failure.hint.clone()),
            next_attempt_seconds: state.timer().filter(|_| is_down).map(|when| seconds(now, when)),
            ..ServerStatus::new(self.name(), "", state.public(), failure.map(Failure::to_string))
        })
    }
}

impl Handler<Inspect> for Connection {
    type Result = Option<Activity>;

    fn handle(&mut self, Inspect(generation): Inspect, _: &mut Context<Self>) -> Option<Activity> {
        self.activity(generation)
    }
}

impl Handler<Probe> for Connection {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, Probe { generation, kind }: Probe, _: &mut Context<Self>) -> Self::Result {
        match (&self.live, self.listing.server_info()) {
            (Some(live), Some(info)) if generation == self.generation => {
                Box::pin(live.channel.probe(kind, info, &self.capabilities()).map(drop))
            }
            _ => Box::pin(async {}),
        }
    }
}

impl Handler<HealthReport> for Connection {
    type Result = ();

    fn handle(&mut self, HealthReport { generation, health }: HealthReport, context: &mut Context<Self>) {
        let (Some(activity), Some(live)) = (self.activity(generation), &self.live) else { return };
        match health {
            Health::Alive => self.apply(Event::Proven, context),
            Health::SilentSince(since) if activity.is_busy || activity.last_received > since => {}
            // The transport reports its end as usual, and by then knows which calls were never read.
            Health::SilentSince(since) => {
                let seconds = since.elapsed().as_secs_f64();
                live.transport()
                    .abort(Failure::transient(format!("it answered no probe for {seconds:.0} s")));
            }
        }
    }
}

impl Handler<Recycle> for Connection {
    type Result = ();

    fn handle(&mut self, Recycle { generation, limit }: Recycle, context: &mut Context<Self>) {
        if generation == self.generation && self.state() == State::Ready {
            tracing::info!("server '{}' has reached its {limit}", self.name());
            match &mut self.live {
                // It goes on serving until they have ended.
                Some(live) if self.calls.has_tasks() => live.tasks.owes_recycling = true,
                _ => self.apply(Event::Recycle, context),
            }
        }
    }
}
