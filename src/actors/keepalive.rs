//! Watches one live transport: is the server still there, and is it time to let it rest?
//!
//! It asks the connection when a timer fires, so a call costs it nothing.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::messages::connection::{Activity, Health, HealthReport, Inspect, Probe, ProbeKind, Recycle};
use crate::messages::keepalive::{KeepaliveInit, ProbeNow, StopKeepalive};
use crate::util::awake::timeout_awake;

pub struct Keepalive(Option<Rc<KeepaliveState>>);

struct KeepaliveState {
    init: KeepaliveInit,
    suspicion: Notify,
    ignores_pings: Cell<bool>,
}

impl Keepalive {
    pub fn new(init: KeepaliveInit) -> Self {
        Self(Some(Rc::new(KeepaliveState {
            init,
            suspicion: Notify::new(),
            ignores_pings: Cell::new(false),
        })))
    }
}

impl Actor for Keepalive {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let Some(state) = self.0.clone() else { return };
        let both = async move {
            tokio::join!(state.check_liveness(), state.recycle_when_due());
        };
        context.spawn(both.into_actor(self));
    }
}

impl Supervised for Keepalive {}

impl Handler<ProbeNow> for Keepalive {
    type Result = ();

    fn handle(&mut self, _: ProbeNow, _: &mut Context<Self>) {
        if let Some(state) = &self.0 {
            state.suspicion.notify_one();
        }
    }
}

impl Handler<StopKeepalive> for Keepalive {
    type Result = ();

    fn handle(&mut self, _: StopKeepalive, context: &mut Context<Self>) {
        self.0 = None;
        context.stop();
    }
}

impl KeepaliveState {
    /// Ends when the transport has.
    async fn check_liveness(&self) -> Option<()> {
        let interval = self.init.connection_settings.keepalive_interval;
        let mut due = self.init.connected_at + interval;
        loop {
            let must_probe = timeout_at(due, self.suspicion.notified()).await.is_ok();
            let (activity, now) = (self.inspect().await?, Instant::now());
            if !must_probe && now < activity.last_received + interval {
                self.report(Health::Alive);
                due = activity.last_received + interval;
                continue;
            }
            if !activity.is_busy {
                self.report(if self.answers().await? { Health::Alive } else { Health::SilentSince(now) });
            }
            due = Instant::now() + interval;
        }
    }

    async fn answers(&self) -> Option<bool> {
        let time_limit = self.init.connection_settings.keepalive_timeout;
        if !self.ignores_pings.get() && self.probe(ProbeKind::Ping, time_limit).await? {
            return Some(true);
        }
        let answered =
            self.probe(ProbeKind::Listing, time_limit.map(|wait| wait.max(2 * self.init.listing_took)));
        let answered = answered.await?;
        self.ignores_pings.set(self.ignores_pings.get() || answered);
        Some(answered)
    }

    async fn probe(&self, kind: ProbeKind, time_limit: Option<Duration>) -> Option<bool> {
        let answer = self.init.connection.probe.send(Probe { generation: self.init.generation, kind });
        match timeout_awake(time_limit.unwrap_or(Duration::MAX), answer).await {
            Some(answer) => answer.ok().map(|()| true),
            None => Some(false),
        }
    }

    async fn recycle_when_due(&self) -> Option<()> {
        let KeepaliveInit { connection_settings, connected_at, generation, connection, .. } = &self.init;
        let end_of_life = connection_settings.max_lifetime.map(|lifetime| *connected_at + lifetime);
        let mut end_of_idling = connection_settings.idle_timeout.map(|idle| *connected_at + idle);
        let limit = loop {
            sleep_until(end_of_life.into_iter().chain(end_of_idling).min()?).await;
            let (activity, now) = (self.inspect().await?, Instant::now());
            end_of_idling =
                connection_settings.idle_timeout.map(|idle| activity.idle_since.unwrap_or(now) + idle);
            if end_of_life.is_some_and(|end| end <= now) {
                break "max_lifetime_seconds";
            }
            if end_of_idling.is_some_and(|end| end <= now) {
                break "idle_timeout_seconds";
            }
        };
        connection.recycle.do_send(Recycle { generation: *generation, limit });
        Some(())
    }

    async fn inspect(&self) -> Option<Activity> {
        self.init.connection.inspect.send(Inspect(self.init.generation)).await.ok().flatten()
    }

    fn report(&self, health: Health) {
        self.init.connection.health_report.do_send(HealthReport { generation: self.init.generation, health });
    }
}
