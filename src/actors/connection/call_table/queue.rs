//! The tool calls that wait, in an order that gives each client a turn in each round.

use std::collections::BTreeMap;

use crate::messages::connection::CallId;

/// A client's calls keep their order of arrival, and so do those of one round.
#[derive(Default)]
pub(super) struct FairQueue {
    /// The conversation of each call, by its round.
    waiting: BTreeMap<(u64, CallId), u64>,
    /// That of the last call to leave at the front.
    round: u64,
}

impl FairQueue {
    /// The round of a call that arrives now.
    pub(super) fn round_for(&self, conversation: u64) -> u64 {
        let latest = self.waiting.iter().rfind(|(_, theirs)| **theirs == conversation);
        latest.map_or(0, |((round, _), _)| *round).max(self.round) + 1
    }

    pub(super) fn insert(&mut self, round: u64, id: CallId, conversation: u64) {
        self.waiting.insert((round, id), conversation);
    }

    pub(super) fn remove(&mut self, round: u64, id: CallId) -> bool {
        match self.waiting.first_entry().filter(|first| *first.key() == (round, id)) {
            Some(first) => {
                first.remove();
                self.round = self.round.max(round);
                true
            }
            None => self.waiting.remove(&(round, id)).is_some(),
        }
    }

    pub(super) fn first(&self) -> Option<CallId> {
        self.waiting.first_key_value().map(|((_, id), _)| *id)
    }

    /// The last call, if a new one of this conversation would go before it.
    pub(super) fn last_behind(&self, conversation: u64) -> Option<CallId> {
        let (&(round, id), _) = self.waiting.last_key_value()?;
        (round > self.round_for(conversation)).then_some(id)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = CallId> {
        self.waiting.keys().map(|(_, id)| *id)
    }
}
