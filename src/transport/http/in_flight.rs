//! What is on its way to the server.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use reqwest::header::HeaderMap;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::transport::Delivery;

/// How many notifications and responses may be on their way.
const MAX_MESSAGES: usize = 256;

#[derive(Default)]
pub(crate) struct InFlight {
    /// Those that still wait for their reply, by id.
    requests: RefCell<HashMap<u64, Waiting>>,
    /// Notifications and responses that the server has not acknowledged.
    messages: Cell<usize>,
    /// Requests that the server provably did not run.
    undelivered: RefCell<HashSet<u64>>,
    /// How many `Retry-After` waits are running.
    pauses: Cell<usize>,
    changed: Notify,
}

pub(crate) struct Waiting {
    pub task: AbortHandle,
    pub callers_headers: Option<Arc<HeaderMap>>,
    pub is_ping: bool,
}

impl InFlight {
    pub(crate) fn add_request(&self, id: u64, request: Waiting) {
        self.requests.borrow_mut().insert(id, request);
        self.changed.notify_waiters();
    }

    pub(crate) fn callers_headers(&self, id: u64) -> Option<Arc<HeaderMap>> {
        self.requests.borrow().get(&id)?.callers_headers.clone()
    }

    /// Stops waiting for a request. Its task goes on, unless the caller aborts it.
    pub(crate) fn remove_request(&self, id: u64) -> Option<AbortHandle> {
        self.changed.notify_waiters();
        self.requests.borrow_mut().remove(&id).map(|request| request.task)
    }

    pub(crate) fn abort_requests(&self) {
        self.requests.take().values().for_each(|request| request.task.abort());
        self.changed.notify_waiters();
    }

    pub(crate) async fn request_begun(&self) {
        self.until(|| self.is_busy()).await;
    }

    pub(crate) async fn requests_ended(&self) {
        self.until(|| !self.is_busy()).await;
    }

    /// Pings do not count, since some servers leave them unanswered for good.
    fn is_busy(&self) -> bool {
        self.requests.borrow().values().any(|request| !request.is_ping)
    }

    pub(crate) fn mark_undelivered(&self, id: u64) {
        self.undelivered.borrow_mut().insert(id);
    }

    pub(crate) fn delivery(&self, id: u64) -> Delivery {
        if self.undelivered.borrow().contains(&id) { Delivery::Never } else { Delivery::Read }
    }

    pub(crate) fn add_message(&self) {
        self.messages.update(|count| count + 1);
    }

    /// Says whether that made room.
    pub(crate) fn remove_message(&self) -> bool {
        self.changed.notify_waiters();
        self.messages.replace(self.messages.get() - 1) == MAX_MESSAGES
    }

    pub(crate) fn takes_messages(&self) -> bool {
        self.messages.get() < MAX_MESSAGES
    }

    pub(crate) async fn messages_ended(&self) {
        self.until(|| self.messages.get() == 0).await;
    }

    pub(crate) fn pause(&self) {
        self.pauses.update(|count| count + 1);
    }

    pub(crate) fn resume(&self) {
        self.pauses.update(|count| count - 1);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.pauses.get() > 0
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.changed.notified().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn room_comes_back_once_and_the_last_acknowledgement_ends_the_wait() {
        let in_flight = InFlight::default();
        (0..=MAX_MESSAGES).for_each(|_| in_flight.add_message());
        let mut ended = Box::pin(in_flight.messages_ended());
        assert!(!in_flight.takes_messages() && (&mut ended).now_or_never().is_none());
        let made_room: Vec<_> = (0..=MAX_MESSAGES).filter(|_| in_flight.remove_message()).collect();
        assert_eq!(made_room, [1]);
        assert!(in_flight.takes_messages() && ended.now_or_never().is_some());
    }
}
