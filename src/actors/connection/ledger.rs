//! The calls that a connection has accepted and not yet answered. It survives restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::api::failure::Failure;
use crate::lifecycle::admission::{Turn, Turns};
use crate::lifecycle::deadline::{Deadline, Limit};
use crate::messages::connection::{Call, CallId};
use crate::protocol::json::Json;
use crate::protocol::outbox::Receipt;

/// The host's hooks time a question themselves, so that the server hears `cancel` and the call goes on.
const BACKSTOP: Duration = Duration::from_secs(5);

/// How many times a call that never ran is sent again.
const MAX_BOUNCES: u8 = 2;

pub struct PendingCall {
    pub call: Call,
    pub deadline: Deadline,
    pub is_approved: bool,
    /// It is the one call that a half-open breaker has let through.
    pub is_probe: bool,
    /// What ended an earlier transport on which it may have run. It is not sent a third time.
    pub lost_to: Option<Failure>,
    /// How many times a stateless server has asked for input.
    pub rounds: u32,
    bounces: u8,
    phase: Phase,
    turn: Option<Turn>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// Waiting for a transport, or for its turn.
    Held {
        bytes: usize,
    },
    /// Waiting for the user's approval.
    Approving,
    Written {
        id: u64,
        receipt: Receipt,
        at: Instant,
    },
    /// Between two rounds with a stateless server. It keeps its turn.
    Asking {
        state: Option<Json>,
    },
}

impl PendingCall {
    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    pub fn note_receipt(&mut self, given: Receipt) {
        if let Phase::Written { receipt, .. } = &mut self.phase {
            *receipt = given;
        }
    }

    /// Notes that a transport was lost without running the call, and says whether it may try another.
    pub fn bounce(&mut self) -> bool {
        self.bounces += 1;
        self.bounces <= MAX_BOUNCES
    }

    pub fn has_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether a stateless server has worked on it, and asked for input.
    pub fn has_had_a_round(&self) -> bool {
        self.rounds > 0 || matches!(self.phase, Phase::Asking { .. })
    }

    pub fn due(&self) -> Option<(Instant, Limit)> {
        let (when, limit) = self.deadline.due(&self.call.call_settings)?;
        let hooks_go_first = matches!(limit, Limit::Question(_)) && self.call.caller.hooks.is_some();
        Some((if hooks_go_first { when + BACKSTOP } else { when }, limit))
    }
}

#[derive(Default)]
pub struct CallTable {
    /// Boxed, since the map moves its values about.
    entries: BTreeMap<CallId, Box<PendingCall>>,
    /// Held tool calls, which go in order of arrival.
    queue: BTreeSet<CallId>,
    /// Other held requests.
    aside: BTreeSet<CallId>,
    /// Held continuations, which already have their turn.
    resumed: BTreeSet<CallId>,
    written: BTreeMap<u64, CallId>,
    turns: Turns,
    held_bytes: usize,
    last_end: Option<Instant>,
}

impl CallTable {
    pub fn accept(&mut self, call: Call) {
        let (id, deadline) = (call.id, Deadline::starting(call.since));
        let entry = PendingCall {
            call,
            deadline,
            is_approved: false,
            is_probe: false,
            lost_to: None,
            rounds: 0,
            bounces: 0,
            phase: Phase::Approving,
            turn: None,
        };
        self.entries.insert(id, Box::new(entry));
        self.hold(id);
    }

    pub fn get(&self, id: CallId) -> Option<&PendingCall> {
        self.entries.get(&id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: CallId) -> Option<&mut PendingCall> {
        self.entries.get_mut(&id).map(Box::as_mut)
    }

    pub fn remove(&mut self, id: CallId, now: Instant) -> Option<Box<PendingCall>> {
        // A phase that no index lists.
        self.set_phase(id, Phase::Approving);
        self.release_turn(id);
        self.entries.remove(&id).inspect(|_| self.last_end = Some(now))
    }

    /// Queues the call in its place by arrival.
    pub fn hold(&mut self, id: CallId) {
        if let Some(entry) = self.entries.get(&id) {
            self.set_phase(id, Phase::Held { bytes: entry.call.params.size_hint() });
        }
    }

    /// Moves a call to another phase, keeping the indexes true.
    pub fn set_phase(&mut self, id: CallId, phase: Phase) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        match std::mem::replace(&mut entry.phase, phase) {
            Phase::Held { bytes } => {
                self.held_bytes -= bytes;
                let _ = self.queue.remove(&id) || self.aside.remove(&id) || self.resumed.remove(&id);
            }
            Phase::Written { id, .. } => drop(self.written.remove(&id)),
            Phase::Approving | Phase::Asking { .. } => {}
        }
        match entry.phase {
            Phase::Held { bytes } => {
                self.held_bytes += bytes;
                match (entry.turn, &entry.call.tool) {
                    (Some(_), _) => self.resumed.insert(id),
                    (None, Some(_)) => self.queue.insert(id),
                    (None, None) => self.aside.insert(id),
                };
            }
            Phase::Written { id: wire, .. } => drop(self.written.insert(wire, id)),
            Phase::Approving | Phase::Asking { .. } => {}
        }
    }

    pub fn take_turn(&mut self, id: CallId, turn: Turn) {
        if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.turn.is_none()) {
            entry.turn = Some(turn);
            self.turns.take(turn);
        }
    }

    pub fn release_turn(&mut self, id: CallId) {
        if let Some(turn) = self.entries.get_mut(&id).and_then(|entry| entry.turn.take()) {
            self.turns.release(turn);
        }
    }

    /// The first call of each queue, most urgent first.
    pub fn heads(&self) -> impl Iterator<Item = &PendingCall> {
        [&self.resumed, &self.aside, &self.queue].into_iter().filter_map(|queue| self.get(*queue.first()?))
    }

    pub fn by_wire_id(&self, id: u64) -> Option<CallId> {
        self.written.get(&id).copied()
    }

    /// The calls that are on the transport, oldest first.
    pub fn written(&self) -> impl Iterator<Item = &PendingCall> {
        self.written.values().filter_map(|id| self.get(*id))
    }

    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.written().filter_map(|entry| match entry.phase {
            Phase::Written { receipt, .. } => Some(receipt),
            _ => None,
        })
    }

    pub fn ids(&self, wanted: impl Fn(&PendingCall) -> bool) -> Vec<CallId> {
        self.entries.values().filter(|entry| wanted(entry)).map(|entry| entry.call.id).collect()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.entries.values().filter_map(|entry| entry.due()).map(|(when, _)| when).min()
    }

    pub fn turns(&self) -> &Turns {
        &self.turns
    }

    /// How many calls have no turn yet.
    pub fn waiting(&self) -> usize {
        self.entries.len().saturating_sub(self.turns.taken())
    }

    pub fn has_held(&self) -> bool {
        self.heads().next().is_some()
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn last_end(&self) -> Option<Instant> {
        self.last_end
    }
}
