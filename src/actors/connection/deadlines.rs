//! The one timer that ends each call by its deadline.

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::Connection;
use super::ledger::{PendingCall, Phase};
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::lifecycle::deadline::Limit;
use crate::lifecycle::state::{Fault, State};
use crate::messages::connection::CallId;

impl Connection {
    /// Makes sure that the one timer fires by this call's deadline.
    pub(super) fn arm(&mut self, id: CallId, context: &mut Context<Self>) {
        self.set_alarm(self.ledger.get(id).and_then(PendingCall::due).map(|(when, _)| when), context);
    }

    fn set_alarm(&mut self, when: Option<Instant>, context: &mut Context<Self>) {
        let is_sooner = |when: &Instant| self.alarm.as_ref().is_none_or(|(set, _)| when < set);
        let Some(when) = when.filter(is_sooner) else { return };
        let (armed, replaced) = oneshot::channel();
        self.alarm = Some((when, armed));
        context.spawn(timeout_at(when, replaced).into_actor(self).map(|replaced, this, context| {
            if replaced.is_err() {
                this.alarm = None;
                this.expire(context);
                this.advance(context);
            }
        }));
    }

    /// Times out what is due, and sets the timer for the rest.
    pub(super) fn expire(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        for id in self.ledger.ids(|entry| entry.due().is_some_and(|(when, _)| when <= now)) {
            // Looked up again, since ending one call's question restarts the clocks of the others.
            if let Some((_, limit)) =
                self.ledger.get(id).and_then(PendingCall::due).filter(|(when, _)| *when <= now)
            {
                self.time_out(id, limit, now, context);
            }
        }
        self.set_alarm(self.ledger.next_deadline(), context);
    }

    fn is_asked_to_wait(&self, failure: &Failure) -> bool {
        matches!(failure.fault, Fault::Transient { retry_after: Some(_) })
            && self.live.as_ref().is_some_and(|live| !live.channel.transport().has_room())
    }

    fn time_out(&mut self, id: CallId, limit: Limit, now: Instant, context: &mut Context<Self>) {
        let Some(entry) = self.ledger.get(id) else { return };
        let elapsed = entry.deadline.elapsed(now);
        let error = match (entry.phase(), &self.live) {
            (Phase::Approving, _) => Error::not_approved(self.name(), "nobody answered in time"),
            (Phase::Written { at, .. }, Some(live)) => {
                // A call that spent most of its time in our queue says nothing about the server.
                let had_its_chance = now.saturating_duration_since(*at) >= elapsed / 2;
                let error = Error::timeout(self.name(), elapsed, limit, true, live.stray_error.as_deref());
                if had_its_chance && !matches!(limit, Limit::Question(_)) {
                    self.strike(id, now);
                }
                error
            }
            _ => {
                let why = match (self.state(), &self.last_failure) {
                    _ if matches!(limit, Limit::Question(_)) => "the call was given up".to_owned(),
                    (State::Ready, Some(failure)) if self.is_asked_to_wait(failure) => {
                        format!("it has asked for a wait: {failure}")
                    }
                    (State::Ready | State::Draining { .. }, _) => "it was busy with other calls".to_owned(),
                    (_, Some(failure)) => format!("it is reconnecting, since {failure}"),
                    (_, None) => "it is still starting".to_owned(),
                };
                let was_sent = entry.lost_to.is_some() || entry.rounds > 0 || entry.has_turn();
                Error::timeout(self.name(), elapsed, limit, was_sent, Some(&why))
            }
        };
        self.abandon(id, error, context);
    }
}
