//! What becomes of a call whose transport has failed. One that may have run is repeated only if that is safe.

use tokio::time::Instant;

use super::{CallTable, PendingCall};
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::messages::connection::{Call, CallId};
use crate::protocol::outbox::Receipt;
use crate::transport::Delivery;

/// How many times a call that never ran is sent again.
const MAX_UNDELIVERED: u8 = 2;

impl CallTable {
    /// Decides on each call that was on a lost transport. Without a `delivery`, nothing can be proved.
    pub(crate) fn handle_loss(
        &mut self,
        delivery: impl Fn(Receipt) -> Option<Delivery>,
        is_repeatable: impl Fn(&Call) -> bool,
        cause: &Failure,
        now: Instant,
    ) {
        for id in self.ids(|pending| pending.receipt().is_some()) {
            let Some(pending) = self.get_mut(id) else { continue };
            match pending.receipt().and_then(&delivery) {
                Some(Delivery::Never) if pending.undelivered < MAX_UNDELIVERED => {
                    pending.undelivered += 1;
                    self.requeue(id, now);
                }
                Some(Delivery::Never) => self.refuse(id, Error::unavailable(&self.server, cause), now),
                Some(Delivery::Read | Delivery::Unread) => {
                    self.repeat_or_give_up(id, &is_repeatable, cause, now)
                }
                None => self.finish(id, Err(Error::outcome_unknown(&self.server, cause)), now),
            }
        }
    }

    /// For a call that may have run.
    pub(crate) fn repeat_or_give_up(
        &mut self,
        id: CallId,
        is_repeatable: impl Fn(&Call) -> bool,
        cause: &Failure,
        now: Instant,
    ) {
        if !self.repeat(id, is_repeatable, cause, now) {
            self.finish(id, Err(Error::outcome_unknown(&self.server, cause)), now);
        }
    }

    /// Queues a call that may have run, and says whether it did. It is repeated once at most.
    pub(crate) fn repeat(
        &mut self,
        id: CallId,
        is_repeatable: impl Fn(&Call) -> bool,
        cause: &Failure,
        now: Instant,
    ) -> bool {
        match self.get_mut(id) {
            Some(PendingCall { call, lost_to: lost_to @ None, task: None, .. }) if is_repeatable(call) => {
                *lost_to = Some(cause.clone());
                self.requeue(id, now);
                true
            }
            _ => false,
        }
    }

    fn requeue(&mut self, id: CallId, now: Instant) {
        self.get(id).inspect(|pending| tracing::debug!(parent: &pending.call.span, "will be sent again"));
        self.release_turn(id);
        self.resume(id, now);
    }
}
