//! The path of a call: state, size, breaker, queue bound, approval, turn, transport, and one answer.

use actix::prelude::*;
use tokio::time::Instant;

use super::Connection;
use super::ledger::{PendingCall, Phase};
use crate::api::error::Error;
use crate::catalog::definition::Hints;
use crate::lifecycle::admission::Turn;
use crate::lifecycle::state::{Afterwards, Event, State};
use crate::messages::connection::{Call, CallId, Cancel, Step};
use crate::messages::keepalive::ProbeNow;
use crate::protocol::era::meta;
use crate::protocol::frame::{Frame, Id};
use crate::protocol::json::Json;
use crate::protocol::outbox::Receipt;

/// Beside `max_queued`, which counts calls, this bounds their size.
const MAX_HELD_BYTES: usize = 256 << 20;

impl Handler<Call> for Connection {
    type Result = ();

    fn handle(&mut self, call: Call, context: &mut Context<Self>) {
        if let Some(successor) = &self.successor {
            return successor.call.do_send(call);
        }
        self.call_count += 1;
        if let Some(error) = self.refusal(&call) {
            let _ = call.reply.send(Step::Done(Err(error)));
            return;
        }
        let id = call.id;
        self.ledger.accept(call);
        self.arm(id, context);
        // Without a listing nothing is known of the tool, so the gate waits for one.
        if self.listing.is_some() && self.ledger.get(id).is_some_and(|entry| self.needs_approval(entry)) {
            self.seek_approval(id, context);
        }
        self.advance(context);
    }
}

impl Handler<Cancel> for Connection {
    type Result = ();

    fn handle(&mut self, Cancel(id): Cancel, context: &mut Context<Self>) {
        if let (None, Some(successor)) = (self.ledger.get(id), &self.successor) {
            successor.cancel.do_send(Cancel(id));
        }
        self.abandon(id, Error::cancelled(), context);
        self.advance(context);
    }
}

impl Connection {
    fn refusal(&self, call: &Call) -> Option<Error> {
        let (name, size, waiting) = (self.name(), call.params.size_hint(), self.ledger.waiting());
        match (self.state(), &self.last_failure) {
            (State::Parked { .. }, Some(cause)) => Some(Error::unavailable(name, cause)),
            (State::Stopped | State::Draining { then: Afterwards::Stop, .. }, _) => {
                Some(Error::stopped(name))
            }
            _ if size > self.endpoint.max_message_size => {
                Some(Error::request_too_large(name, self.endpoint.max_message_size))
            }
            (State::Ready, _) if self.is_held(call) => Some(Error::held(name)),
            _ if self.listing.is_some() && self.exceeds_reading(call) => Some(Error::not_a_read(name)),
            _ => self.breaker_refusal(call).or_else(|| {
                let is_full = waiting >= self.connection_settings().max_queued
                    || self.ledger.held_bytes() >= MAX_HELD_BYTES;
                is_full.then(|| Error::overloaded(name, waiting))
            }),
        }
    }

    /// The breaker judges a live transport. While there is none a call is held, as the next one closes it.
    fn breaker_refusal(&self, call: &Call) -> Option<Error> {
        let applies = call.tool.is_some() && self.state() == State::Ready;
        let refusal = applies.then(|| self.breaker.refusal(Instant::now()))??;
        Some(Error::circuit_open(self.name(), refusal))
    }

    pub(super) fn hints_for(&self, call: &Call) -> Option<Hints> {
        call.tool.as_ref().map(|tool| self.hints.get(tool).copied().unwrap_or_default())
    }

    /// Does whatever the state allows for the calls that are held.
    pub(super) fn advance(&mut self, context: &mut Context<Self>) {
        // The state may already be the next one, which `started` is about to enter.
        if context.state() != ActorState::Running {
            return;
        }
        match self.state() {
            State::Dormant if self.ledger.has_held() => self.apply(Event::Demand, context),
            State::Ready => self.dispatch(context),
            State::Draining { then, .. } => {
                if then == Afterwards::Stop {
                    self.pass_on_held();
                }
                self.dispatch(context);
                if self.ledger.turns().taken() == 0 {
                    self.apply(Event::Drained, context);
                }
            }
            State::Stopped => self.pass_on_held(),
            _ => {}
        }
    }

    fn dispatch(&mut self, context: &mut Context<Self>) {
        while let Some((entry, turn)) = self.next_in_line() {
            let (id, is_tool) = (entry.call.id, entry.call.tool.is_some());
            if let Some(error) = self.breaker_refusal(&entry.call).filter(|_| !entry.has_turn()) {
                self.refuse(id, error);
            } else if self.is_held(&entry.call) {
                self.refuse(id, Error::held(self.name()));
            } else if self.exceeds_reading(&entry.call) {
                self.refuse(id, Error::not_a_read(self.name()));
            } else if self.needs_approval(entry) {
                self.seek_approval(id, context);
            } else if !self.has_roots_for(id, context) {
                break;
            } else if is_tool || !self.settle_subscription(id, context) {
                self.write(id, turn);
            }
        }
    }

    fn next_in_line(&self) -> Option<(&PendingCall, Turn)> {
        let (live, is_ready) = (self.live.as_ref()?, self.state() == State::Ready);
        let next = self.ledger.heads().find_map(|entry| {
            let concurrency = entry.call.call_settings.concurrency;
            let turn =
                self.hints_for(&entry.call).map_or(Turn::Aside, |hints| Turn::of_tool(concurrency, hints));
            let may_go = entry.has_turn()
                || is_ready && self.ledger.turns().admits(turn, self.connection_settings().max_in_flight);
            may_go.then_some((entry, turn))
        });
        next.filter(|_| live.channel.transport().has_room())
    }

    fn write(&mut self, id: CallId, turn: Turn) {
        let (Some(live), Some(listing), Some(entry)) = (&self.live, &self.listing, self.ledger.get(id))
        else {
            return self.finish(id, Err(Error::stopped(self.name())));
        };
        let (Call { method, params, caller, .. }, revision) = (&entry.call, listing.server_info.revision);
        let (wire, at) = (live.channel.next_id(), Instant::now());
        // Progress extends the deadline, so it is asked for whether or not the caller listens.
        let mut meta =
            params.object("_meta").unwrap_or_default().with(meta::PROGRESS_TOKEN, Json::number(wire));
        if let Some(level) = caller.log_level.filter(|_| revision.is_stateless()) {
            meta.set(meta::LOG_LEVEL, serde_json::json!(level));
        }
        revision.set_envelope(
            &mut meta,
            &self.permitted(caller.capabilities.as_ref().filter(|_| revision.is_stateless())),
        );
        let frame = Frame::Request {
            id: Id::Number(wire),
            method: method.clone(),
            params: params.copy_with("_meta", meta),
        };

        let is_probe = turn != Turn::Aside && !entry.has_turn() && self.breaker.let_through();
        self.ledger.take_turn(id, turn);
        // Marked first: after a panic in between, it must count as sent.
        self.ledger.set_phase(id, Phase::Written { id: wire, receipt: Receipt(0), at });
        let receipt = live.channel.transport().send(frame);
        if let Some(entry) = self.ledger.get_mut(id) {
            entry.note_receipt(receipt);
            entry.is_probe |= is_probe;
        }
    }

    /// Gives a call its one answer.
    pub(super) fn finish(&mut self, id: CallId, outcome: Result<Json, Error>) {
        if let (Some(live), Some(entry)) = (&self.live, self.ledger.get(id))
            && let (Some(usage), Phase::Written { .. }) = (&entry.call.caller.usage, entry.phase())
        {
            usage.record(self.name(), &live.instance);
        }
        if let Some(entry) = self.strike_out(id) {
            let _ = entry.call.reply.send(Step::Done(outcome));
        }
    }

    fn strike_out(&mut self, id: CallId) -> Option<Box<PendingCall>> {
        let entry = self.ledger.remove(id, Instant::now())?;
        if entry.is_probe {
            self.breaker.withdraw_probe();
        }
        Some(entry)
    }

    /// Ends a call before the server has, and tells the server so.
    pub(super) fn abandon(&mut self, id: CallId, error: Error, context: &mut Context<Self>) {
        self.withdraw_questions(id, context);
        if let (Some(live), Some(entry)) = (&mut self.live, self.ledger.get(id))
            && let Phase::Written { id, .. } = entry.phase()
        {
            live.channel.cancel(*id, error.kind().code());
            if self.endpoint.server.share_group.is_some() {
                live.abandoned.add(*id, entry.call.caller.conversation);
            }
        }
        self.finish(id, Err(error));
    }

    /// A call that waits for its approval is spared if there is a successor to hand it to.
    pub(super) fn refuse_all(&mut self, error: &Error) {
        for id in self.ledger.ids(|entry| self.successor.is_none() || *entry.phase() != Phase::Approving) {
            self.refuse(id, error.clone());
        }
    }

    /// `error` says that the call was not run, which cannot be said of one that waits to be repeated or
    /// continued.
    pub(super) fn refuse(&mut self, id: CallId, error: Error) {
        let error = match self.ledger.get(id) {
            Some(PendingCall { lost_to: Some(cause), .. }) => Error::outcome_unknown(self.name(), cause),
            Some(entry) if entry.has_had_a_round() => error.after_sending(true),
            _ => error,
        };
        self.finish(id, Err(error));
    }

    /// Hands the calls that never left us to the successor, or refuses them if there is none.
    pub(super) fn pass_on_held(&mut self) {
        let is_unsent = |entry: &PendingCall| {
            matches!(entry.phase(), Phase::Held { .. })
                && !entry.has_had_a_round()
                && !entry.has_turn()
                && entry.lost_to.is_none()
        };
        for id in self.ledger.ids(is_unsent) {
            match (self.strike_out(id), &self.successor) {
                (Some(entry), Some(successor)) => {
                    successor.call.do_send(Call { since: entry.deadline.began(), ..entry.call });
                }
                (Some(entry), None) => {
                    drop(entry.call.reply.send(Step::Done(Err(Error::stopped(self.name())))))
                }
                (None, _) => {}
            }
        }
    }

    /// Counts a tool call's failure against the server.
    pub(super) fn strike(&mut self, id: CallId, now: Instant) {
        if self.ledger.get(id).is_some_and(|entry| entry.call.tool.is_some()) {
            self.breaker.strike(now, &self.endpoint.server.connection_settings);
            let keepalive = self.live.as_ref().and_then(|live| live.keepalive.as_ref());
            keepalive.inspect(|keepalive| keepalive.probe_now.do_send(ProbeNow));
        }
    }
}
