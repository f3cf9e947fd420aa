//! Follows a call that has become a task to its end. To its caller it stays one call, with progress and questions.

use std::fmt::Display;
use std::time::Duration;

use actix::prelude::*;
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::actors::connection::call_table::{Phase, SHORTEST_INTERVAL, TaskStep};
use crate::actors::connection::live_session::MAX_OPEN_QUESTIONS;
use crate::actors::connection::{Connection, capabilities, masking};
use crate::api::caller::Caller;
use crate::api::caller::task_watch::TaskReport;
use crate::api::error::{Error, ErrorKind};
use crate::api::event::{Event, Progress};
use crate::api::question::{Answer, Origin, Question};
use crate::messages::connection::CallId;
use crate::protocol::decode::DecodeError;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::task::{self, Status, TaskState};
use crate::protocol::{extension, method};
use crate::render::repair_result::is_error;

/// How many requests about a task may fail in a row before it counts as lost, and the pause after each.
const MAX_FAILURES: u8 = 5;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Connection {
    pub(super) fn begin_task(&mut self, id: CallId, handle: &TaskState, context: &mut Context<Self>) {
        self.calls.begin_task(id, handle);
        let filter = Object::new().with("taskIds", Json::array([handle.id.clone()]));
        let params = self.task_params(Object::new().with("notifications", filter));
        if let Some(live) = self.live.as_mut().filter(|_| self.listing.is_stateless()) {
            live.tasks.streams.insert(id, live.channel.listen(params));
        }
        self.report_task(id, handle);
        // Many tasks are over at once, and an announcement of that would have been missed.
        self.poll_after(id, SHORTEST_INTERVAL, context);
    }

    /// Takes the reply to a request about a task.
    pub(super) fn handle_task_reply(
        &mut self,
        id: CallId,
        reply: Result<Json, RpcError>,
        context: &mut Context<Self>,
    ) {
        let Some(task) = self.calls.task_mut(id) else { return };
        match (&task.step, reply) {
            (TaskStep::Result, Ok(result)) => {
                let members = result.to_object().filter(|members| task::related(members).is_some());
                self.finish_task(id, members.map_or(result, |members| task::relate(members, None).into()))
            }
            (TaskStep::Result, Err(error)) => self.finish(id, Err(Error::from_server(self.name(), error))),
            (TaskStep::Update(_), Ok(_)) => {
                task.step = TaskStep::Get;
                self.poll_after(id, SHORTEST_INTERVAL, context);
            }
            (TaskStep::Update(_), Err(error)) => {
                self.abandon(id, Error::from_server(self.name(), error), context)
            }
            (TaskStep::Get, Ok(result)) => match result.to_object().and_then(TaskState::read) {
                Some(state) => self.handle_task_state(id, &state, context),
                None => self.abandon(id, Error::unreadable(self.name(), DecodeError::Malformed), context),
            },
            // It does not know the task, or not any more.
            (TaskStep::Get, Err(error)) if error.code == RpcError::INVALID_PARAMS => {
                self.finish(id, Err(Error::task_lost(self.name(), self.quotable(&error.message))))
            }
            (TaskStep::Get, Err(error)) => {
                self.retry_task_request(id, self.quotable(&error.message), context)
            }
        }
    }

    /// Each of them is safe to repeat, and the task goes on meanwhile.
    pub(super) fn retry_task_request(
        &mut self,
        id: CallId,
        cause: impl Display,
        context: &mut Context<Self>,
    ) {
        let Some(task) = self.calls.task_mut(id) else { return };
        task.failures += 1;
        if task.failures == MAX_FAILURES {
            return self.abandon(id, Error::task_lost(self.name(), cause), context);
        }
        self.schedule_poll(id, tokio::time::sleep(PAUSE_AFTER_FAILURE), context);
    }

    fn handle_task_state(&mut self, id: CallId, state: &TaskState, context: &mut Context<Self>) {
        let is_stateless = self.listing.is_stateless();
        let said = state.message.as_ref().map(|text| self.quotable(text));
        let Some(task) = self.calls.task_mut(id) else { return };
        (task.failures, task.status) = (0, state.status);
        match (state.status, state.members.get("result"), state.members.get("error")) {
            (Status::Cancelled, ..) => {
                let why = format!(
                    "has cancelled the call's task{}",
                    said.map(|it| format!(": {it}")).unwrap_or_default()
                );
                self.finish(
                    id,
                    Err(Error::about(ErrorKind::Cancelled, self.name(), why).after_sending(true)),
                );
            }
            (Status::Completed | Status::Failed | Status::InputRequired, ..) if !is_stateless => {
                task.step = TaskStep::Result;
                if task.awaits_result() {
                    self.report_task(id, state);
                }
                self.calls.poll_task(id);
            }
            (Status::Completed | Status::Failed, Some(result), None) => self.finish_task(id, result.clone()),
            (Status::Completed, ..) => {
                self.finish(id, Err(Error::unreadable(self.name(), DecodeError::Malformed)))
            }
            (Status::Failed, _, error) => {
                let error = match error {
                    Some(error) => masking::mask_error(RpcError::read(error), &self.endpoint.server.redactor),
                    None => RpcError::new(
                        RpcError::INTERNAL,
                        said.unwrap_or_else(|| "The task has failed".into()),
                    ),
                };
                self.finish(id, Err(Error::from_server(self.name(), error)));
            }
            (Status::Working | Status::InputRequired, ..) => {
                if let Err(error) = self.ask_for_task(id, state, context) {
                    return self.abandon(id, error, context);
                }
                self.report_task(id, state);
                self.report_poll(id, said);
                let Some(pending) = self.calls.get(id) else { return };
                let interval =
                    pending.task.as_ref().map(|task| task.interval(pending.call.permit.settings().timeout));
                self.poll_after(id, interval.unwrap_or_default(), context);
            }
        }
    }

    /// Puts the questions that are new to the caller.
    fn ask_for_task(
        &mut self,
        id: CallId,
        state: &TaskState,
        context: &mut Context<Self>,
    ) -> Result<(), Error> {
        let mut questions = Question::read_all(&state.members.object("inputRequests").unwrap_or_default())
            .filter(|questions| questions.len() <= MAX_OPEN_QUESTIONS)
            .ok_or_else(|| Error::unreadable(self.name(), DecodeError::Malformed))?;
        let Some(task) = self.calls.task_mut(id) else { return Ok(()) };
        let before = std::mem::replace(&mut task.shown, questions.iter().map(|it| it.key.clone()).collect());
        questions.retain(|question| !before.contains(&question.key));
        task.unanswered.retain(|key| task.shown.contains(key));
        task.unanswered.extend(questions.iter().map(|question| question.key.clone()));
        // A caller on another thread may get the questions before the poll's report, and must not think them withdrawn.
        task.watch.report.send_if_modified(|report| {
            report
                .iter_mut()
                .flat_map(|it| &mut it.open_questions)
                .for_each(|open| open.clone_from(&task.shown));
            false
        });
        let Some(pending) = self.calls.get(id).filter(|_| !questions.is_empty()) else { return Ok(()) };
        for question in &mut questions {
            // The call stays open, where a round's would be made anew.
            question.origin = Origin::Call;
            let params = question.params.to_object().unwrap_or_default();
            if !capabilities::may_ask(&self.endpoint.server, &pending.call.caller, &question.method, &params)
            {
                let method = self.quotable(&question.method);
                let why = format_args!("needs an answer to `{method}`, which its caller cannot give");
                return Err(Error::about(ErrorKind::Unanswered, self.name(), why));
            }
        }
        self.ask(id, questions, None, context);
        Ok(())
    }

    /// Takes the answers to a stateless server's questions. Those that it no longer wants are dropped.
    pub(super) fn answer_task(&mut self, id: CallId, answers: Vec<Answer>, context: &mut Context<Self>) {
        let Some(task) = self.calls.task_mut(id) else { return };
        for Answer { key, outcome, .. } in answers {
            let Some(index) = task.unanswered.iter().position(|open| *open == key) else { continue };
            task.unanswered.remove(index);
            match outcome {
                Ok(answer) => task.answers.insert(key.into(), answer),
                Err(refusal) => {
                    let why = format_args!("asked a question that was refused: {}", refusal.message);
                    return self.abandon(id, Error::about(ErrorKind::Unanswered, self.name(), why), context);
                }
            }
        }
        task.watch.poll_now.notify_one();
    }

    /// A notification only prompts a poll, since it may have been cut.
    pub(super) fn handle_task_change(&mut self, params: Object) {
        let Some(state) = TaskState::read(params) else { return };
        let Some(id) = self.calls.tasks(|task| task.id == state.id).next() else { return };
        match self.calls.task(id) {
            Some(task) if task.awaits_result() && state.status == Status::Working => {
                self.report_task(id, &state)
            }
            Some(task) if (task.status, &task.message) != (state.status, &state.message) => {
                task.watch.poll_now.notify_one()
            }
            _ => {}
        }
    }

    /// The call that follows this task, or else a host's own request about it.
    pub(super) fn call_of_task(&self, id: &Json) -> Option<CallId> {
        self.calls.tasks(|task| task.id == *id).next().or_else(|| {
            let mut calls = self.calls.written().map(|pending| &pending.call);
            calls
                .find(|call| call.method == method::TASK_RESULT && call.params.get("taskId") == Some(id))
                .map(|call| call.id)
        })
    }

    /// The result of a task that has failed is a tool's error, whether or not it says so.
    fn finish_task(&mut self, id: CallId, mut result: Json) {
        if self.calls.task(id).is_some_and(|task| task.status == Status::Failed) && !is_error(&result) {
            result = result.to_object().unwrap_or_default().with("isError", json!(true)).into();
            result = self.endpoint.server.redactor.mask_json(&result).unwrap_or(result);
        }
        self.finish(id, Ok(result));
    }

    pub(super) fn cancel_task(&self, id: &Json, caller: Option<&Caller>) {
        let params = self.task_params(Object::new().with("taskId", id.clone()));
        if let Some(live) = &self.live {
            live.channel.tell(
                method::CANCEL_TASK,
                params,
                caller.and_then(|it| it.options.as_ref()?.headers.clone()),
            );
        }
    }

    /// A result has come for a call that has ended. If it hands over a task, nobody will ever ask for that.
    pub(super) fn cancel_orphan(&mut self, result: &Json) {
        if let Some(handle) = self.listing.has_tasks().then(|| TaskState::of_handle(result)).flatten()
            && let Some(live) = &mut self.live
            && live.tasks.last_orphan.replace(handle.id.clone()).as_ref() != Some(&handle.id)
        {
            self.cancel_task(&handle.id, None);
        }
    }

    /// A server that is to stop waits for its calls, but not for tasks that may go on for days.
    pub(super) fn abandon_handed_on_tasks(&mut self, context: &mut Context<Self>) {
        for id in self.calls.tasks(|task| task.is_handed_on).collect::<Vec<_>>() {
            self.abandon(id, Error::task_lost(self.name(), "it was stopped"), context);
        }
    }

    fn report_task(&mut self, id: CallId, state: &TaskState) {
        let message = state.message.as_ref().map(|text| self.quotable(text));
        let is_stateless = self.listing.is_stateless();
        let Some(task) = self.calls.task_mut(id) else { return };
        task.message = state.message.clone();
        task.watch.report.send_modify(|report| {
            let meta = || task::relate(state.members.clone(), None).remove("_meta").filter(Json::is_object);
            let report = report.get_or_insert_with(|| TaskReport { meta: meta(), ..TaskReport::default() });
            (report.message, report.ttl_ms) = (message, state.ttl_ms);
            report.poll_interval_ms = state.poll_interval_ms.or(report.poll_interval_ms);
            report.open_questions = is_stateless.then(|| task.shown.clone());
            report.awaits_result = task.awaits_result();
        });
    }

    /// Each poll is progress for a caller that waits, unless the server reports its own.
    fn report_poll(&mut self, id: CallId, message: Option<String>) {
        let task = self.calls.task_mut(id).filter(|task| !task.is_handed_on);
        let Some(polls) = task.and_then(|task| task.polls.as_mut()) else { return };
        *polls += 1;
        let params = Object::new().with("progress", Json::number(*polls)).with("message", json!(message));
        if let (Some(progress), Some(pending)) = (Progress::read(self.name(), params), self.calls.get(id)) {
            pending.call.caller.handle_progress(&progress);
            self.emit(|| Event::Progress(progress.clone()));
        }
    }

    /// The server has answered, so the call's clocks run on from now, unless a question waits.
    fn poll_after(&mut self, id: CallId, wait: Duration, context: &mut Context<Self>) {
        let is_asked = self.live.as_ref().is_some_and(|live| live.questions.any(|open| open.call == id));
        let Some(pending) = self.calls.get_mut(id) else { return };
        let Some(task) = &pending.task else { return };
        if !is_asked && task.unanswered.is_empty() {
            pending.deadline.resume(Instant::now());
            pending.deadline.handle_progress(Instant::now());
        }
        let watch = task.watch.clone();
        self.schedule_poll(id, async move { _ = timeout(wait, watch.poll_now.notified()).await }, context);
    }

    fn schedule_poll(
        &mut self,
        id: CallId,
        wait: impl Future<Output = ()> + 'static,
        context: &mut Context<Self>,
    ) {
        self.calls.set_phase(id, Phase::Following);
        self.arm_deadline(id, context);
        context.spawn(wait.into_actor(self).map(move |(), this, context| {
            this.calls.poll_task(id);
            this.advance(context);
        }));
    }

    /// `params` for a request of the connection's own about a task.
    fn task_params(&self, params: Object) -> Object {
        match self.listing.server_info() {
            Some(info) => info.revision.params(params, &extension::with_tasks(&self.capabilities())),
            None => params,
        }
    }
}
