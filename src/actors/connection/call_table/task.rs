//! A call that has become a task. It stays in the table until the task ends, and what is written for it from then on is
//! a request about the task. So the call itself is never sent again.

use std::sync::Arc;
use std::time::Duration;

use bytestring::ByteString;
use tokio::time::Instant;

use super::{CallTable, Phase};
use crate::api::caller::task_watch::TaskWatch;
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::config::CallSettings;
use crate::lifecycle::admission::Turn;
use crate::messages::connection::CallId;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::protocol::task::{Status, TaskState};

const USUAL_INTERVAL: Duration = Duration::from_secs(1);
pub(crate) const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct FollowedTask {
    /// The server's.
    pub id: Json,
    pub watch: Arc<TaskWatch>,
    /// A client has a handle for it, so no request waits for its end.
    pub is_handed_on: bool,
    /// What is being sent, or is sent next.
    pub step: TaskStep,
    pub status: Status,
    pub message: Option<ByteString>,
    /// That of the call, which a handshake-era server goes on using.
    pub progress_token: Option<u64>,
    /// The progress that we have reported for it. `None` once the server reports its own.
    pub polls: Option<u64>,
    /// Requests about it that have failed in a row.
    pub failures: u8,
    /// The keys of the questions that it last showed, and those of them that await the caller.
    pub shown: Vec<String>,
    pub unanswered: Vec<String>,
    /// Those that are yet to be sent.
    pub answers: Object,
}

#[derive(PartialEq)]
pub(crate) enum TaskStep {
    Get,
    Update(Object),
    Result,
}

impl FollowedTask {
    pub(super) fn request(&self) -> (&'static str, Object) {
        let params = Object::new().with("taskId", self.id.clone());
        match &self.step {
            TaskStep::Get => (method::GET_TASK, params),
            TaskStep::Update(answers) => {
                (method::UPDATE_TASK, params.with("inputResponses", answers.clone()))
            }
            TaskStep::Result => (method::TASK_RESULT, params),
        }
    }

    /// A handshake-era server asks its questions during `tasks/result`, which then lasts as long as the task.
    pub(crate) fn awaits_result(&self) -> bool {
        self.step == TaskStep::Result && self.status == Status::InputRequired
    }

    /// A client that has a handle decides for itself how long to wait.
    pub(super) fn limits(&self, usual: &CallSettings) -> CallSettings {
        CallSettings {
            timeout: usual.timeout.filter(|_| !self.awaits_result()),
            max_call_time: usual.max_call_time.filter(|_| !self.is_handed_on),
            question_timeout: usual.question_timeout.filter(|_| !self.is_handed_on),
            ..*usual
        }
    }

    /// The wait for the next poll, which must not itself be the silence that `timeout` ends.
    pub(crate) fn interval(&self, timeout: Option<Duration>) -> Duration {
        let wished = self.watch.report.borrow().as_ref().and_then(|report| report.poll_interval_ms);
        let wished = wished.map_or(USUAL_INTERVAL, Duration::from_millis);
        // A client's own polls come first, so that the server does not get both.
        let interval = if self.is_handed_on { wished + wished / 2 } else { wished };
        timeout.map_or(interval, |timeout| interval.min(timeout / 2)).max(SHORTEST_INTERVAL)
    }
}

impl Drop for FollowedTask {
    /// Ends the waits for its next poll and for answers to its questions.
    fn drop(&mut self) {
        self.watch.poll_now.notify_one();
        self.watch
            .report
            .send_modify(|report| report.get_or_insert_default().open_questions = Some(Vec::new()));
    }
}

impl CallTable {
    /// The call gives up its turn, and its arguments.
    pub(crate) fn begin_task(&mut self, id: CallId, handle: &TaskState) {
        self.release_turn(id);
        let Some(pending) = self.calls.get_mut(&id) else { return };
        let watch = pending.call.caller.task.clone();
        pending.task = Some(Box::new(FollowedTask {
            id: handle.id.clone(),
            is_handed_on: watch.is_some(),
            watch: watch.unwrap_or_default(),
            step: TaskStep::Get,
            status: Status::Working,
            message: None,
            progress_token: if let Phase::Written { id, .. } = pending.phase { Some(id) } else { None },
            polls: Some(0),
            failures: 0,
            shown: Vec::new(),
            unanswered: Vec::new(),
            answers: Object::new(),
        }));
        pending.call.params.retain(|key, _| key == "_meta");
        pending.turn = Some(Turn::Task);
        self.turns.take(Turn::Task);
        self.tasks.insert(id);
    }

    pub(crate) fn task(&self, id: CallId) -> Option<&FollowedTask> {
        self.get(id)?.task.as_deref()
    }

    pub(crate) fn task_mut(&mut self, id: CallId) -> Option<&mut FollowedTask> {
        self.get_mut(id)?.task.as_deref_mut()
    }

    /// The calls whose task is as wanted.
    pub(crate) fn tasks(&self, wanted: impl Fn(&FollowedTask) -> bool) -> impl Iterator<Item = CallId> {
        self.tasks.iter().copied().filter(move |id| self.task(*id).is_some_and(&wanted))
    }

    pub(crate) fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Queues the next request about a task. Answers go before a poll.
    pub(crate) fn poll_task(&mut self, id: CallId) {
        if let Some(task) =
            self.task_mut(id).filter(|task| task.step == TaskStep::Get && !task.answers.is_empty())
        {
            task.step = TaskStep::Update(std::mem::take(&mut task.answers));
        }
        self.enqueue(id);
    }

    /// The transport is gone. Unless they `survive` that, so are the tasks: the next process may use their ids anew.
    pub(crate) fn handle_loss_of_tasks(&mut self, survive: bool, cause: &Failure, now: Instant) {
        for id in self.tasks.clone() {
            match self.task_mut(id) {
                Some(task) if survive => {
                    task.progress_token = None;
                    self.poll_task(id);
                }
                _ => self.finish(id, Err(Error::task_lost(&self.server, cause)), now),
            }
        }
    }
}
