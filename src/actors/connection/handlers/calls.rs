//! A call's way through the connection: refusal or queue, approval, turn, transport.

use std::mem::take;

use actix::prelude::*;
use tokio::time::Instant;

use crate::actors::connection::call_table::{PendingCall, Phase};
use crate::actors::connection::{Connection, capabilities};
use crate::api::error::Error;
use crate::lifecycle::admission::Turn;
use crate::lifecycle::breaker::{Breaker, BreakerEvent};
use crate::lifecycle::state::{Afterwards, Event, State};
use crate::messages::connection::{Call, CallId, Cancel};
use crate::protocol::frame::Frame;
use crate::protocol::json::Json;
use crate::protocol::{extension, method};

impl Handler<Call> for Connection {
    type Result = ();

    fn handle(&mut self, call: Call, context: &mut Context<Self>) {
        if let Some(successor) = &self.successor {
            return successor.call.do_send(call);
        }
        self.calls.arrivals += 1;
        // The mailbox is read before the timers, so this call may have overtaken `CooldownEnded`.
        if matches!(self.breaker, Breaker::Open { .. }) {
            self.step_breaker(BreakerEvent::CooldownEnded, Instant::now());
        }
        if !method::never_asks(&call.method) {
            self.revive(context);
        }
        let (conversation, max_queued) = (call.caller.conversation, self.settings().max_queued);
        let refusal = self.refusal_on_arrival(&call);
        if let Some(error) =
            refusal.or_else(|| self.calls.make_room(conversation, max_queued, call.since).err())
        {
            return call.answer(Err(error));
        }
        tracing::debug!(parent: &call.span, "is queued; the server is {}", self.state().public());
        let (id, needs_approval) = (call.id, self.listing.needs_approval(&call));
        self.calls.accept(call);
        self.arm_deadline(id, context);
        if needs_approval {
            self.seek_approval(id, context);
        }
        self.advance(context);
    }
}

impl Handler<Cancel> for Connection {
    type Result = ();

    fn handle(&mut self, Cancel(id): Cancel, context: &mut Context<Self>) {
        if let (None, Some(successor)) = (self.calls.get(id), &self.successor) {
            successor.cancel.do_send(Cancel(id));
        }
        self.abandon(id, Error::cancelled(), context);
        self.advance(context);
    }
}

impl Connection {
    fn refusal_on_arrival(&self, call: &Call) -> Option<Error> {
        let (name, max_size) = (self.name(), self.endpoint.max_message_size);
        match (self.state(), &self.last_failure) {
            (State::Parked { .. }, Some(cause)) => Some(Error::unavailable(name, cause)),
            (State::Stopped | State::Draining { then: Afterwards::Stop, .. }, _) => {
                Some(Error::stopped(name))
            }
            _ if call.params.size_hint() > max_size => Some(Error::request_too_large(name, max_size)),
            (state, _) => (self.listing.held(call, name).filter(|_| state == State::Ready))
                .or_else(|| self.listing.not_a_read(call, name))
                .or_else(|| self.revival_refusal())
                .or_else(|| self.crash_refusal(call))
                .or_else(|| self.breaker_refusal(call)),
        }
    }

    /// What has changed while the call was queued counts too, and the listing is live by now.
    fn refusal_on_sending(&self, pending: &PendingCall) -> Option<Error> {
        (self.breaker_refusal(&pending.call).or_else(|| self.crash_refusal(&pending.call)))
            .filter(|_| !pending.has_turn())
            .or_else(|| self.listing.held(&pending.call, self.name()))
            .or_else(|| self.listing.not_a_read(&pending.call, self.name()))
    }

    /// Does whatever the state allows for the calls that are queued.
    pub(super) fn advance(&mut self, context: &mut Context<Self>) {
        // The state may already be the next one, which `started` is about to enter.
        if context.state() != ActorState::Running {
            return;
        }
        if !self.calls.has_tasks()
            && self.live.as_mut().is_some_and(|live| take(&mut live.tasks.owes_recycling))
        {
            self.apply(Event::Recycle, context);
            return self.advance(context);
        }
        match self.state() {
            State::Dormant | State::Backoff { .. } if self.calls.has_queued() => {
                self.apply(Event::Demand, context)
            }
            State::Ready => self.send_queued(context),
            State::Draining { then, .. } => {
                if then == Afterwards::Stop {
                    self.pass_on_unsent();
                    self.abandon_handed_on_tasks(context);
                }
                self.send_queued(context);
                if !self.calls.has_turns_taken() {
                    self.apply(Event::Drained, context);
                }
            }
            State::Stopped => self.pass_on_unsent(),
            _ => {}
        }
    }

    fn send_queued(&mut self, context: &mut Context<Self>) {
        while let Some((pending, turn)) = self.next_to_send() {
            let id = pending.call.id;
            if pending.task.is_some() {
                self.write(id, Turn::Task);
            } else if let Some(error) = self.refusal_on_sending(pending) {
                self.calls.refuse(id, error, Instant::now());
            } else if !pending.is_approved && self.listing.needs_approval(&pending.call) {
                self.seek_approval(id, context);
            } else if !self.has_roots_for(id, context) {
                break;
            } else if turn != Turn::Aside || !self.answer_subscription(id, context) {
                self.write(id, turn);
            }
        }
    }

    fn next_to_send(&self) -> Option<(&PendingCall, Turn)> {
        let live = self.live.as_ref()?;
        let is_ready = match self.state() {
            // A call that it waited for has become a task, which may take days.
            State::Draining { then: Afterwards::Sleep, .. } => self.calls.has_tasks(),
            state => state == State::Ready,
        };
        let turn_for = |call: &Call| self.listing.turn_for(call);
        let next = self.calls.next_to_send(turn_for, is_ready, self.settings().max_in_flight);
        next.filter(|_| live.transport().has_room())
    }

    fn write(&mut self, id: CallId, turn: Turn) {
        let (Some(live), Some(info), Some(pending)) =
            (&self.live, self.listing.server_info(), self.calls.get(id))
        else {
            return self.finish(id, Err(Error::stopped(self.name())));
        };
        if pending.call.caller.is_notifying {
            let Call { method, params, .. } = &pending.call;
            live.transport().send(Frame::Notification { method: method.clone(), params: params.clone() });
            return self.finish(id, Ok(Json::EMPTY_OBJECT));
        }
        let (wire_id, span) = (live.channel.next_id(), pending.call.span.clone());
        let headers = pending.call.caller.options.as_ref().and_then(|options| options.headers.clone());
        let declared = pending.call.caller.capabilities.as_ref().filter(|_| info.revision.is_stateless());
        let mut capabilities = capabilities::permitted(&self.endpoint.server, declared);
        // We follow a task for any caller.
        let may_be_task =
            self.listing.has_tasks() || pending.call.caller.task.is_some() || pending.task.is_some();
        if may_be_task && info.revision.is_stateless() && pending.call.tool.is_some() {
            capabilities = extension::with_tasks(&capabilities);
        }
        let mut frame = pending.request(wire_id, info.revision, &capabilities);
        if let Frame::Request { params, .. } = &mut frame
            && pending.task.is_none()
            && self.listing.wants_task(&pending.call)
        {
            params.set(
                "task",
                pending.call.caller.task.as_ref().map(|it| it.request.clone()).unwrap_or_default(),
            );
        }
        if matches!(self.breaker, Breaker::HalfOpen { .. })
            && turn != Turn::Aside
            && !pending.has_turn()
            && self.suspects.include(&pending.call.suspect())
        {
            self.calls.trial = Some(id);
        }
        self.calls.mark_written(id, turn, wire_id, &live.instance, Instant::now());
        let _entered = span.enter();
        tracing::debug!("is sent as request {wire_id}");
        let receipt = match headers {
            Some(headers) => live.transport().send_with_headers(frame, headers),
            None => live.transport().send(frame),
        };
        self.calls.set_receipt(id, receipt);
    }

    pub(super) fn finish(&mut self, id: CallId, outcome: Result<Json, Error>) {
        if let Some(live) = &mut self.live
            && let Some((stream, _)) = live.tasks.streams.remove(&id)
        {
            live.channel.withdraw(stream);
        }
        self.calls.finish(id, outcome, Instant::now());
    }

    /// Ends a call before the server has, and tells the server so.
    pub(super) fn abandon(&mut self, id: CallId, error: Error, context: &mut Context<Self>) {
        self.withdraw_questions(id, context);
        if let (Some(live), Some(pending)) = (&mut self.live, self.calls.get(id))
            && let Phase::Written { id, .. } = pending.phase()
        {
            if !method::never_asks(&pending.call.method) && pending.task.is_none() {
                live.abandoned.add(*id, pending.call.suspect(), live.has_read(pending));
            }
            live.channel.cancel(*id, error.kind().code());
        }
        if let Some(PendingCall { task: Some(task), call, .. }) = self.calls.get(id) {
            self.cancel_task(&task.id, Some(&call.caller));
        }
        self.finish(id, Err(error));
    }

    /// A call that waits for its approval is spared if there is a successor to hand it to.
    pub(super) fn refuse_all(&mut self, error: &Error) {
        for id in self.calls.ids(|pending| self.successor.is_none() || *pending.phase() != Phase::Approving) {
            self.calls.refuse(id, error.clone(), Instant::now());
        }
    }

    /// Hands the calls that never left us to the successor, or refuses them if there is none.
    pub(super) fn pass_on_unsent(&mut self) {
        for call in self.calls.take_unsent(Instant::now()) {
            match &self.successor {
                Some(successor) => successor.call.do_send(call),
                None => call.answer(Err(Error::stopped(self.name()))),
            }
        }
    }
}
