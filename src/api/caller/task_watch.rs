//! How a caller looks at the task that its call has become, while the connection follows it.

use tokio::sync::{Notify, watch};

use crate::protocol::json::{Json, Object};

#[derive(Default)]
pub(crate) struct TaskWatch {
    /// The `task` parameter for a handshake-era server.
    pub request: Object,
    /// `None` until there is a task. Each poll sends one, changed or not.
    pub report: watch::Sender<Option<TaskReport>>,
    /// Cuts short the wait for the next poll.
    pub poll_now: Notify,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct TaskReport {
    pub message: Option<String>,
    pub ttl_ms: Option<u64>,
    pub poll_interval_ms: Option<u64>,
    /// The `_meta` of the server's handle.
    pub meta: Option<Json>,
    /// The keys of the questions that the server still wants answered, where it says.
    pub open_questions: Option<Vec<String>>,
    /// It is not polled any more, and its result is awaited.
    pub awaits_result: bool,
}
