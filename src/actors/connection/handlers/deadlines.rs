//! The one timer that ends each call by its deadline. It ticks while there are calls, to notice a sleep of the
//! machine, and the reads that have waited long enough.

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::actors::connection::Connection;
use crate::actors::connection::call_table::PendingCall;
use crate::api::failure::Failure;
use crate::lifecycle::deadline::Limit;
use crate::lifecycle::state::{Fault, State};
use crate::messages::connection::CallId;
use crate::util::awake::Tick;

impl Connection {
    /// Makes sure that the timer fires by this call's deadline.
    pub(super) fn arm_deadline(&mut self, id: CallId, context: &mut Context<Self>) {
        self.set_timer(self.calls.get(id).and_then(PendingCall::due).map(|(when, _)| when), context);
    }

    pub(super) fn set_timer(&mut self, when: Option<Instant>, context: &mut Context<Self>) {
        let is_set = |(tick, _): &(Tick, _)| when.is_none_or(|when| tick.due <= when);
        if self.calls.is_empty() || self.deadline_timer.as_ref().is_some_and(is_set) {
            return;
        }
        let (tick, (armed, replaced)) = (Tick::towards(when), oneshot::channel());
        let due = tick.due;
        self.deadline_timer = Some((tick, armed));
        context.spawn(timeout_at(due, replaced).into_actor(self).map(|replaced, this, context| {
            if replaced.is_err() {
                this.expire(context);
                this.advance(context);
            }
        }));
    }

    /// After a sleep, the failures that it has caused may come before the timer does.
    pub(super) fn notice_sleep(&mut self, context: &mut Context<Self>) {
        if self.deadline_timer.as_ref().is_some_and(|(tick, _)| tick.sleep().is_some()) {
            self.expire(context);
        }
    }

    /// Times out what is due, and sets the timer anew for the rest.
    pub(super) fn expire(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        if let Some(sleep) = self.deadline_timer.take().and_then(|(tick, _)| tick.sleep()) {
            self.calls.handle_sleep(sleep, now);
        }
        let lacks_memory = self.live.as_ref().is_some_and(|live| live.transport().lacks_memory());
        for id in self.calls.ids(|pending| pending.overdue(now).is_some()) {
            // Looked up again, since ending one call's question restarts the clocks of the others.
            let Some(pending) = self.calls.get(id) else { continue };
            let Some(limit) = pending.overdue(now) else { continue };
            let error = pending.timeout(self.name(), limit, self.why_late(pending, limit).as_deref(), now);
            if pending.blames_server(limit, now) && !lacks_memory {
                self.record_failure(id, now, context);
            }
            self.abandon(id, error, context);
        }
        let ready = self.live.as_ref().and_then(|live| live.connected_at);
        let next_read = ready
            .and_then(|ready| self.calls.mark_late_reads(|call| self.listing.turn_for(call), ready, now));
        self.set_timer(self.calls.next_deadline().into_iter().chain(next_read).min(), context);
    }

    fn why_late(&self, pending: &PendingCall, limit: Limit) -> Option<String> {
        Some(match (self.state(), &self.last_failure) {
            _ if self.live.as_ref().is_some_and(|live| live.transport().lacks_memory()) => {
                "large messages were waiting for room in memory_budget".into()
            }
            _ if pending.task.is_some() => "its task was told to stop".into(),
            _ if pending.receipt().is_some() => return self.live.as_ref()?.stray_error.clone(),
            _ if matches!(limit, Limit::Question(_)) => "the call was given up".into(),
            (State::Ready, Some(failure)) if self.is_asked_to_wait(failure) => {
                format!("it has asked for a wait: {failure}")
            }
            (State::Ready | State::Draining { .. }, _) => "it was busy with other calls".into(),
            (_, Some(failure)) => format!("it is reconnecting, since {failure}"),
            (_, None) => "it is still starting".into(),
        })
    }

    fn is_asked_to_wait(&self, failure: &Failure) -> bool {
        matches!(failure.fault, Fault::Transient { retry_after: Some(_) })
            && self.live.as_ref().is_some_and(|live| !live.transport().has_room())
    }
}
