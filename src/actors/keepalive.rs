//! Watches one live transport: is the server still there, and is it time to let it rest?
//!
//! It asks the connection when a timer fires, so a call costs it nothing.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::messages::connection::{Activity, Health, Inspect, Probe, ProbeKind, Recycle, Verdict};
use crate::messages::keepalive::{Dismiss, Suspect, Watch};

pub struct Keepalive(Option<Rc<Duty>>);

struct Duty {
    watch: Watch,
    suspicion: Notify,
    ignores_pings: Cell<bool>,
}

impl Keepalive {
    pub fn new(watch: Watch) -> Self {
        Self(Some(Rc::new(Duty { watch, suspicion: Notify::new(), ignores_pings: Cell::new(false) })))
    }
}

impl Actor for Keepalive {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let Some(duty) = self.0.clone() else { return };
        let both = async move {
            tokio::join!(duty.check_liveness(), duty.recycle_when_due());
        };
        context.spawn(both.into_actor(self));
    }
}

impl Supervised for Keepalive {}

impl Handler<Suspect> for Keepalive {
    type Result = ();

    fn handle(&mut self, _: Suspect, _: &mut Context<Self>) {
        if let Some(duty) = &self.0 {
            duty.suspicion.notify_one();
        }
    }
}

impl Handler<Dismiss> for Keepalive {
    type Result = ();

    fn handle(&mut self, _: Dismiss, context: &mut Context<Self>) {
        self.0 = None;
        context.stop();
    }
}

impl Duty {
    /// Ends when the transport has.
    async fn check_liveness(&self) -> Option<()> {
        let interval = self.watch.tuning.keepalive_interval;
        let mut due = self.watch.connected_at + interval;
        loop {
            let is_suspect = timeout_at(due, self.suspicion.notified()).await.is_ok();
            let (activity, now) = (self.inspect().await?, Instant::now());
            if !is_suspect && now < activity.last_heard + interval {
                self.report(Health::Alive);
                due = activity.last_heard + interval;
                continue;
            }
            if !activity.is_busy {
                self.report(if self.answers().await? { Health::Alive } else { Health::SilentSince(now) });
            }
            due = Instant::now() + interval;
        }
    }

    async fn answers(&self) -> Option<bool> {
        let patience = self.watch.tuning.keepalive_timeout;
        if !self.ignores_pings.get() && self.probe(ProbeKind::Ping, patience).await? {
            return Some(true);
        }
        let answered =
            self.probe(ProbeKind::Listing, patience.map(|wait| wait.max(2 * self.watch.listing_took)));
        let answered = answered.await?;
        self.ignores_pings.set(self.ignores_pings.get() || answered);
        Some(answered)
    }

    async fn probe(&self, kind: ProbeKind, patience: Option<Duration>) -> Option<bool> {
        let answer = self.watch.patient.probe.send(Probe { generation: self.watch.generation, kind });
        match timeout(patience.unwrap_or(Duration::MAX), answer).await {
            Ok(answer) => answer.ok().map(|()| true),
            Err(_) => Some(false),
        }
    }

    async fn recycle_when_due(&self) -> Option<()> {
        let Watch { tuning, connected_at, generation, patient, .. } = &self.watch;
        let end_of_life = tuning.max_lifetime.map(|lifetime| *connected_at + lifetime);
        let mut end_of_idling = tuning.idle_timeout.map(|idle| *connected_at + idle);
        let limit = loop {
            sleep_until(end_of_life.into_iter().chain(end_of_idling).min()?).await;
            let (activity, now) = (self.inspect().await?, Instant::now());
            end_of_idling = tuning.idle_timeout.map(|idle| activity.idle_since.unwrap_or(now) + idle);
            if end_of_life.is_some_and(|end| end <= now) {
                break "max_lifetime_seconds";
            }
            if end_of_idling.is_some_and(|end| end <= now) {
                break "idle_timeout_seconds";
            }
        };
        patient.recycle.do_send(Recycle { generation: *generation, limit });
        Some(())
    }

    async fn inspect(&self) -> Option<Activity> {
        self.watch.patient.inspect.send(Inspect(self.watch.generation)).await.ok().flatten()
    }

    fn report(&self, health: Health) {
        self.watch.patient.verdict.do_send(Verdict { generation: self.watch.generation, health });
    }
}
