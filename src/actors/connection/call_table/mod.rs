//! The calls that a connection has accepted and not yet answered. It survives restarts, and reads no clock.

mod pending_call;
mod queue;
mod retry;
mod task;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::oneshot;
use tokio::time::Instant;

pub(crate) use self::pending_call::{PendingCall, Phase};
use self::queue::FairQueue;
pub(crate) use self::task::{FollowedTask, SHORTEST_INTERVAL, TaskStep};
use crate::api::error::Error;
use crate::api::question::Question;
use crate::api::usage::Instance;
use crate::lifecycle::admission::{READ_WAIT, Turn, Turns};
use crate::messages::connection::{Call, CallId, Step};
use crate::protocol::json::Json;
use crate::protocol::outbox::Receipt;
use crate::util::awake::Sleep;

/// Beside `max_queued`, which counts calls, this bounds their size.
const MAX_QUEUED_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(crate) struct CallTable {
    server: Arc<str>,
    /// Boxed, since the map moves its values about.
    calls: HashMap<CallId, Box<PendingCall>>,
    tool_calls: FairQueue,
    /// Those of the queued tool calls that only read, and have waited long enough.
    late_reads: BTreeSet<CallId>,
    /// Other queued requests.
    requests: BTreeSet<CallId>,
    /// Queued continuations, which already have their turn.
    resumed: BTreeSet<CallId>,
    /// By the id that they have on the transport.
    written: BTreeMap<u64, CallId>,
    /// Those that have become tasks.
    tasks: BTreeSet<CallId>,
    turns: Turns,
    queued_bytes: usize,
    /// The one call that a half-open breaker has let through, until it ends or is queued again.
    pub trial: Option<CallId>,
    /// How many calls have arrived, refused ones too.
    pub arrivals: u64,
    last_end: Option<Instant>,
}

impl CallTable {
    pub(crate) fn new(server: Arc<str>) -> Self {
        Self { server, ..Self::default() }
    }

    /// Refuses one more call if there is no room for it, or else the last calls of clients that have more waiting.
    pub(crate) fn make_room(
        &mut self,
        conversation: u64,
        max_queued: usize,
        now: Instant,
    ) -> Result<(), Error> {
        loop {
            let waiting = self.calls.len().saturating_sub(self.turns.taken());
            if waiting < max_queued && self.queued_bytes < MAX_QUEUED_BYTES {
                return Ok(());
            }
            let error = Error::overloaded(&self.server, waiting);
            let Some(last) = self.tool_calls.last_behind(conversation) else { return Err(error) };
            self.refuse(last, error, now);
        }
    }

    pub(crate) fn accept(&mut self, call: Call) {
        let id = call.id;
        let queue_round = self.tool_calls.round_for(call.caller.conversation);
        self.calls.insert(id, Box::new(PendingCall::new(call, queue_round)));
        self.enqueue(id);
    }

    /// The most urgent queued call that may go now. Unless `admits_new`, only one that has its turn already.
    pub(crate) fn next_to_send(
        &self,
        turn_for: impl Fn(&Call) -> Turn,
        admits_new: bool,
        max_in_flight: usize,
    ) -> Option<(&PendingCall, Turn)> {
        let late = self.late_reads.first().and_then(|id| self.get(*id));
        let late = late
            .filter(|pending| turn_for(&pending.call) == Turn::Shared)
            .map(|pending| (pending, Turn::Late));
        let mut next = self.heads().map(|pending| (pending, turn_for(&pending.call))).chain(late);
        next.find(|(pending, turn)| {
            pending.has_turn() || admits_new && self.turns.admits(*turn, max_in_flight)
        })
    }

    /// Lets the reads that have waited long enough pass, and says when the next one will have. The wait for the
    /// server to be `ready` does not count, or they would pass the writes that waited with them.
    pub(crate) fn mark_late_reads(
        &mut self,
        turn_for: impl Fn(&Call) -> Turn,
        ready: Instant,
        now: Instant,
    ) -> Option<Instant> {
        let queued = self.tool_calls.ids().filter_map(|id| self.calls.get(&id));
        let reads = queued.filter(|pending| turn_for(&pending.call) == Turn::Shared);
        let due = reads.map(|pending| (pending.deadline.began().max(ready) + READ_WAIT, pending.call.id));
        let (late, early): (Vec<_>, Vec<_>) = due.partition(|(due, _)| *due <= now);
        self.late_reads.extend(late.into_iter().map(|(_, id)| id));
        early.into_iter().map(|(due, _)| due).min()
    }

    /// Gives the calls back the time that the machine has slept.
    pub(crate) fn handle_sleep(&mut self, sleep: Sleep, now: Instant) {
        let calls = self.calls.values_mut().filter(|pending| pending.deadline.began() <= sleep.began_by);
        calls.for_each(|pending| pending.handle_sleep(sleep, now));
    }

    /// Comes before the write: after a panic in between, the call must count as sent.
    pub(crate) fn mark_written(
        &mut self,
        id: CallId,
        turn: Turn,
        wire_id: u64,
        instance: &Instance,
        now: Instant,
    ) {
        let Some(pending) = self.calls.get_mut(&id) else { return };
        pending.instance = pending.call.caller.usage.as_ref().map(|_| instance.clone());
        if pending.turn.is_none() {
            pending.turn = Some(turn);
            self.turns.take(turn);
        }
        self.set_phase(id, Phase::Written { id: wire_id, receipt: Receipt(0), at: now });
    }

    pub(crate) fn set_receipt(&mut self, id: CallId, given: Receipt) {
        if let Some(PendingCall { phase: Phase::Written { receipt, .. }, .. }) = self.get_mut(id) {
            *receipt = given;
        }
    }

    /// Passes questions to the caller, with a new channel for whatever follows them, and stops the call's clocks.
    pub(crate) fn ask(&mut self, id: CallId, questions: Vec<Question>, state: Option<Json>, now: Instant) {
        let Some(pending) = self.get_mut(id) else { return };
        tracing::debug!(parent: &pending.call.span, questions = questions.len(), "waits for its caller");
        let (reply, next) = oneshot::channel();
        let _ = std::mem::replace(&mut pending.call.reply, reply).send(Step::Asks { questions, state, next });
        pending.deadline.pause(now);
    }

    /// Queues a call that was waiting for its caller.
    pub(crate) fn resume(&mut self, id: CallId, now: Instant) {
        if let Some(pending) = self.get_mut(id) {
            pending.deadline.resume(now);
        }
        self.enqueue(id);
    }

    /// Stops the clocks of the written calls whose conversation `is_asked` a question, and starts the others'.
    pub(crate) fn set_clocks(&mut self, is_asked: impl Fn(u64) -> bool, now: Instant) {
        for id in self.written.values() {
            match self.calls.get_mut(id) {
                Some(pending) if is_asked(pending.call.caller.conversation) => pending.deadline.pause(now),
                Some(pending) => pending.deadline.resume(now),
                None => {}
            }
        }
    }

    /// Gives a call its one answer.
    pub(crate) fn finish(&mut self, id: CallId, outcome: Result<Json, Error>, now: Instant) {
        if let Some(PendingCall { phase: Phase::Written { .. }, instance: Some(instance), call, .. }) =
            self.get(id)
        {
            call.caller.usage.iter().for_each(|usage| usage.record(&self.server, instance));
        }
        if let Some(pending) = self.remove(id, now) {
            pending.call.answer(outcome);
        }
    }

    /// `error` says that the call was not run, which cannot be said of one that waits to be repeated or
    /// continued.
    pub(crate) fn refuse(&mut self, id: CallId, error: Error, now: Instant) {
        let error = match self.get(id) {
            Some(PendingCall { task: Some(_), .. }) => Error::task_lost(&self.server, error),
            Some(PendingCall { lost_to: Some(cause), .. }) => Error::outcome_unknown(&self.server, cause),
            Some(pending) if pending.has_had_a_round() => error.after_sending(true),
            _ => error,
        };
        self.finish(id, Err(error), now);
    }

    /// Removes the calls that no server has seen, each with the time that it has used up.
    pub(crate) fn take_unsent(&mut self, now: Instant) -> Vec<Call> {
        let unsent = self.ids(PendingCall::is_unsent).into_iter().filter_map(|id| self.remove(id, now));
        unsent.map(|pending| Call { since: pending.deadline.began(), ..pending.call }).collect()
    }

    /// Moves a call to another phase, keeping the indexes true.
    pub(crate) fn set_phase(&mut self, id: CallId, phase: Phase) {
        let Some(pending) = self.calls.get_mut(&id) else { return };
        match std::mem::replace(&mut pending.phase, phase) {
            Phase::Queued { bytes } => {
                self.queued_bytes -= bytes;
                self.late_reads.remove(&id);
                let _ = self.tool_calls.remove(pending.queue_round, id)
                    || self.requests.remove(&id)
                    || self.resumed.remove(&id);
            }
            Phase::Written { id, .. } => drop(self.written.remove(&id)),
            Phase::Approving | Phase::Asking { .. } | Phase::Following => {}
        }
        match pending.phase {
            Phase::Queued { bytes } => {
                self.queued_bytes += bytes;
                match (pending.turn, &pending.call.tool) {
                    (Some(_), _) => _ = self.resumed.insert(id),
                    (None, Some(_)) => {
                        self.tool_calls.insert(pending.queue_round, id, pending.call.caller.conversation)
                    }
                    (None, None) => _ = self.requests.insert(id),
                }
            }
            Phase::Written { id: wire_id, .. } => drop(self.written.insert(wire_id, id)),
            Phase::Approving | Phase::Asking { .. } | Phase::Following => {}
        }
    }

    pub(crate) fn get(&self, id: CallId) -> Option<&PendingCall> {
        self.calls.get(&id).map(Box::as_ref)
    }

    pub(crate) fn get_mut(&mut self, id: CallId) -> Option<&mut PendingCall> {
        self.calls.get_mut(&id).map(Box::as_mut)
    }

    pub(crate) fn by_wire_id(&self, id: u64) -> Option<CallId> {
        self.written.get(&id).copied()
    }

    /// The calls that are on the transport, oldest first.
    pub(crate) fn written(&self) -> impl Iterator<Item = &PendingCall> {
        self.written.values().filter_map(|id| self.get(*id))
    }

    /// In order of arrival.
    pub(crate) fn ids(&self, wanted: impl Fn(&PendingCall) -> bool) -> Vec<CallId> {
        let mut ids: Vec<_> =
            self.calls.values().filter(|pending| wanted(pending)).map(|pending| pending.call.id).collect();
        ids.sort_unstable();
        ids
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.calls.values().filter_map(|pending| pending.due()).map(|(when, _)| when).min()
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.heads().next().is_some()
    }

    pub(crate) fn has_turns_taken(&self) -> bool {
        self.turns.taken() > 0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(crate) fn last_end(&self) -> Option<Instant> {
        self.last_end
    }

    /// Queues the call in the place that it was given on arrival.
    fn enqueue(&mut self, id: CallId) {
        if let Some(pending) = self.calls.get(&id) {
            self.set_phase(id, Phase::Queued { bytes: pending.call.params.size_hint() });
        }
    }

    /// The first call of each queue, most urgent first.
    fn heads(&self) -> impl Iterator<Item = &PendingCall> {
        let heads = [self.resumed.first().copied(), self.requests.first().copied(), self.tool_calls.first()];
        heads.into_iter().filter_map(|id| self.get(id?))
    }

    fn release_turn(&mut self, id: CallId) {
        self.trial.take_if(|trial| *trial == id);
        if let Some(turn) = self.calls.get_mut(&id).and_then(|pending| pending.turn.take()) {
            self.turns.release(turn);
        }
    }

    fn remove(&mut self, id: CallId, now: Instant) -> Option<Box<PendingCall>> {
        // A phase that no index lists.
        self.set_phase(id, Phase::Approving);
        self.release_turn(id);
        self.tasks.remove(&id);
        self.calls.remove(&id).inspect(|_| self.last_end = Some(now))
    }
}
