//! A handshake-era server's own requests, while they wait for a caller's answer.

use crate::messages::connection::CallId;
use crate::protocol::frame::Id;

pub(crate) const MAX_OPEN_QUESTIONS: usize = 64;

pub(crate) struct OpenQuestion {
    /// The server's.
    pub id: Id,
    /// What the caller answers it by.
    pub key: String,
    pub call: CallId,
    pub conversation: u64,
}

#[derive(Default)]
pub(crate) struct OpenQuestions(Vec<OpenQuestion>);

impl OpenQuestions {
    pub(crate) fn has_room(&self) -> bool {
        self.0.len() < MAX_OPEN_QUESTIONS
    }

    pub(crate) fn add(&mut self, question: OpenQuestion) {
        self.0.push(question);
    }

    pub(crate) fn any(&self, is_meant: impl Fn(&OpenQuestion) -> bool) -> bool {
        self.0.iter().any(is_meant)
    }

    /// Gives the server's ids of those that are removed.
    pub(crate) fn remove(&mut self, is_meant: impl Fn(&OpenQuestion) -> bool) -> Vec<Id> {
        self.0.extract_if(.., |open| is_meant(open)).map(|open| open.id).collect()
    }
}
