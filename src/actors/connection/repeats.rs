//! What becomes of a call whose transport has failed. One that may have run is repeated only if that is safe.

use tokio::time::Instant;

use super::Connection;
use super::ledger::{PendingCall, Phase};
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::config::Trust;
use crate::messages::connection::CallId;
use crate::transport::{Delivery, Transport};

impl Connection {
    /// Decides the fate of each call that was on a lost transport. Without `transport` nothing can be proved.
    pub(super) fn settle_written(&mut self, transport: Option<&dyn Transport>, cause: &Failure) {
        for id in self.ledger.ids(|entry| matches!(entry.phase(), Phase::Written { .. })) {
            let Some(Phase::Written { receipt, .. }) = self.ledger.get(id).map(PendingCall::phase) else {
                continue;
            };
            match transport.map(|transport| transport.delivery(*receipt)) {
                Some(Delivery::Never) if self.ledger.get_mut(id).is_some_and(PendingCall::bounce) => {
                    self.requeue(id)
                }
                Some(Delivery::Never) => self.refuse(id, Error::unavailable(self.name(), cause)),
                Some(Delivery::Read | Delivery::Unread) => self.repeat_or_give_up(id, cause),
                None => self.finish(id, Err(Error::outcome_unknown(self.name(), cause))),
            }
        }
    }

    /// For a call that may have run.
    pub(super) fn repeat_or_give_up(&mut self, id: CallId, cause: &Failure) {
        if self.claim_repeat(id, cause) {
            self.requeue(id);
        } else {
            self.finish(id, Err(Error::outcome_unknown(self.name(), cause)));
        }
    }

    fn requeue(&mut self, id: CallId) {
        let Some(entry) = self.ledger.get_mut(id) else { return };
        entry.deadline.resume(Instant::now());
        if std::mem::take(&mut entry.is_probe) {
            self.breaker.withdraw_probe();
        }
        self.ledger.release_turn(id);
        self.ledger.hold(id);
    }

    /// Whether a call that may have run can be sent once more.
    fn claim_repeat(&mut self, id: CallId, cause: &Failure) -> bool {
        let hints = self.ledger.get(id).and_then(|entry| self.hints_for(&entry.call));
        let is_safe = hints.is_some_and(|hints| hints.read_only || hints.idempotent);
        self.ledger.get_mut(id).is_some_and(|entry| {
            is_safe
                && entry.call.call_settings.trust == Trust::Full
                && entry.lost_to.replace(cause.clone()).is_none()
        })
    }
}
