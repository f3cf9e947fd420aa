//! Calls that their callers gave up on, and that the server may still be working on.
//!
//! A question on stdio does not say which call it belongs to. One that such a call asks must not be taken for
//! the next client's.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::lifecycle::blame::Suspect;

/// A server that heeds a cancellation never says so. After this long with no progress it is taken to have.
const REMEMBERED_FOR: Duration = Duration::from_secs(30);

const MAX_REMEMBERED: usize = 1024;

#[derive(Default)]
pub(crate) struct Abandoned(VecDeque<Call>);

struct Call {
    wire_id: u64,
    suspect: Suspect,
    may_hang: bool,
    until: Instant,
}

impl Abandoned {
    pub(crate) fn add(&mut self, wire_id: u64, suspect: Suspect, was_read: bool) {
        if self.0.len() == MAX_REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(Call {
            wire_id,
            suspect,
            may_hang: was_read,
            until: Instant::now() + REMEMBERED_FOR,
        });
    }

    /// The server has answered this request.
    pub(crate) fn settle(&mut self, wire_id: u64) {
        self.0.retain_mut(|call| {
            call.may_hang = false;
            call.wire_id != wire_id && Instant::now() < call.until
        });
    }

    pub(crate) fn has_other_than(&self, conversation: u64) -> bool {
        self.0.iter().any(|call| call.suspect.conversation != conversation && Instant::now() < call.until)
    }

    pub(crate) fn handle_progress(&mut self, wire_id: u64) {
        if let Some(call) = self.0.iter_mut().find(|call| call.wire_id == wire_id) {
            call.until = Instant::now() + REMEMBERED_FOR;
        }
    }

    /// The latest, if the server has read it and answered nothing since. It may be what the server hangs on.
    pub(crate) fn suspect(&self) -> Option<&Suspect> {
        self.0.iter().rfind(|call| call.may_hang).map(|call| &call.suspect)
    }
}
