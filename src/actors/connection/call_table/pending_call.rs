//! One call, from its acceptance to its answer.

use std::time::Duration;

use tokio::time::Instant;

use super::task::FollowedTask;
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::api::usage::Instance;
use crate::lifecycle::admission::Turn;
use crate::lifecycle::deadline::{Deadline, Limit};
use crate::messages::connection::Call;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id};
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Receipt;
use crate::util::awake::Sleep;

/// The host's hooks time a question themselves, so that the server gets `cancel` and the call goes on.
const HOOKS_HEAD_START: Duration = Duration::from_secs(5);

/// A shorter sleep breaks no connection.
const LONG_SLEEP: Duration = Duration::from_secs(5);

pub(crate) struct PendingCall {
    pub call: Call,
    pub deadline: Deadline,
    pub is_approved: bool,
    /// How many times a stateless server has asked for input.
    pub rounds: u32,
    /// The machine has slept meanwhile, so its failure says nothing about the server.
    pub has_slept: bool,
    pub task: Option<Box<FollowedTask>>,
    pub(super) queue_round: u64,
    pub(super) phase: Phase,
    pub(super) turn: Option<Turn>,
    /// The instance of the server that it was written to, if its caller keeps track.
    pub(super) instance: Option<Instance>,
    /// What ended an earlier transport on which it may have run. It is not sent a third time.
    pub(super) lost_to: Option<Failure>,
    /// How many transports were lost before they could run it.
    pub(super) undelivered: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Phase {
    /// Waiting for a transport, or for its turn.
    Queued {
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
    /// Between two requests about its task.
    Following,
}

impl PendingCall {
    pub(super) fn new(call: Call, queue_round: u64) -> Self {
        Self {
            deadline: Deadline::starting(call.since),
            call,
            is_approved: false,
            rounds: 0,
            has_slept: false,
            task: None,
            queue_round,
            phase: Phase::Approving,
            turn: None,
            instance: None,
            lost_to: None,
            undelivered: 0,
        }
    }

    pub(crate) fn phase(&self) -> &Phase {
        &self.phase
    }

    pub(crate) fn receipt(&self) -> Option<Receipt> {
        match self.phase {
            Phase::Written { receipt, .. } => Some(receipt),
            _ => None,
        }
    }

    pub(crate) fn has_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether a stateless server has worked on it, and asked for input.
    pub(super) fn has_had_a_round(&self) -> bool {
        self.rounds > 0 || matches!(self.phase, Phase::Asking { .. })
    }

    pub(super) fn is_unsent(&self) -> bool {
        matches!(self.phase, Phase::Queued { .. }) && !self.may_have_run()
    }

    fn may_have_run(&self) -> bool {
        self.has_turn() || self.rounds > 0 || self.lost_to.is_some()
    }

    /// `capabilities` are the caller's, which only a stateless server is told with each request.
    pub(crate) fn request(&self, wire_id: u64, revision: Revision, capabilities: &Json) -> Frame {
        let Call { method, params, caller, .. } = &self.call;
        caller.span.iter().filter(|_| self.task.is_none()).for_each(|span| span.sent(wire_id, revision));
        // Progress extends the deadline, so it is asked for whether or not the caller listens.
        let mut meta =
            params.object("_meta").unwrap_or_default().with(meta::PROGRESS_TOKEN, Json::number(wire_id));
        if let Some(level) = caller.log_level.filter(|_| revision.is_stateless()) {
            meta.set(meta::LOG_LEVEL, serde_json::json!(level));
        }
        revision.set_envelope(&mut meta, capabilities);
        let (method, params) = match self.task.as_deref().map(FollowedTask::request) {
            Some((method, params)) => (method.into(), params.with("_meta", meta)),
            None => (method.clone(), params.copy_with("_meta", meta)),
        };
        Frame::Request { id: Id::Number(wire_id), method, params }
    }

    /// Makes it the request that continues a stateless server's `input_required`.
    pub(crate) fn begin_round(&mut self, responses: Object, state: Option<Json>) {
        self.rounds += 1;
        let params = &mut self.call.params;
        params.retain(|key, _| key != "inputResponses" && key != "requestState");
        if !responses.is_empty() {
            params.set("inputResponses", responses);
        }
        if let Some(state) = state {
            params.set("requestState", state);
        }
    }

    pub(super) fn handle_sleep(&mut self, sleep: Sleep, now: Instant) {
        self.deadline.postpone(sleep.counted, now);
        self.has_slept |= sleep.lasted >= LONG_SLEEP;
    }

    pub(crate) fn due(&self) -> Option<(Instant, Limit)> {
        let settings = self.call.permit.settings();
        let of_task = self.task.as_ref().map(|task| task.limits(settings));
        let (when, limit) = self.deadline.due(of_task.as_ref().unwrap_or(settings))?;
        let hooks_go_first = matches!(limit, Limit::Question(_)) && self.call.caller.hooks.is_some();
        Some((if hooks_go_first { when + HOOKS_HEAD_START } else { when }, limit))
    }

    /// The limit that has passed, if one has.
    pub(crate) fn overdue(&self, now: Instant) -> Option<Limit> {
        self.due().filter(|(when, _)| *when <= now).map(|(_, limit)| limit)
    }

    /// Whether its timeout counts against the server. One that spent most of its time in our queue does not.
    pub(crate) fn blames_server(&self, limit: Limit, now: Instant) -> bool {
        let Phase::Written { at, .. } = self.phase else { return false };
        now.saturating_duration_since(at) >= self.deadline.elapsed(now) / 2
            && !matches!(limit, Limit::Question(_))
    }

    /// `why` is whatever may explain the wait.
    pub(crate) fn timeout(&self, server: &str, limit: Limit, why: Option<&str>, now: Instant) -> Error {
        match self.phase {
            Phase::Approving => self.call.unapproved(server, "nobody answered in time"),
            _ => Error::timeout(server, self.deadline.elapsed(now), limit, self.may_have_run(), why),
        }
    }
}
