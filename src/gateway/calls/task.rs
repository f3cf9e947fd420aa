//! A call for which a client has a handle, and how either era says where it stands.
//!
//! The handle is the gateway's own. Behind it is an ordinary call, whose connection follows the server's task.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::timeout;

use super::notifier::Notifier;
use crate::api::caller::task_watch::{TaskReport, TaskWatch};
use crate::api::question::{Answer, Question};
use crate::gateway::Reply;
use crate::protocol::era::Revision;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::render::text::shorten;
use crate::util::random::secret;

/// How long a client's poll waits for the server's answer, before it is told what was last known.
const POLL_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Task {
    /// Most calls that could become a task never need one.
    pub id: LazyLock<String>,
    pub conversation: u64,
    pub watch: Arc<TaskWatch>,
    pub notifier: Option<Arc<Notifier>>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    created: Timestamp,
    updated: Timestamp,
    /// How often it has changed.
    version: u64,
    report: TaskReport,
    questions: Vec<Asked>,
    end: Option<End>,
}

#[derive(Clone)]
pub(crate) struct Asked {
    pub server: Arc<str>,
    pub question: Question,
    /// As the client is to see them.
    pub params: Object,
    pub answer: Option<Answer>,
}

#[derive(Clone)]
pub(crate) enum End {
    Result { result: Json, is_error: bool },
    Failed(RpcError),
    Cancelled(String),
}

impl Task {
    /// `request` is a handshake-era client's `task` parameter.
    pub(crate) fn new(conversation: u64, request: Object, notifier: Option<Arc<Notifier>>) -> Arc<Self> {
        let watch = Arc::new(TaskWatch { request, ..TaskWatch::default() });
        Arc::new(Self {
            id: LazyLock::new(secret),
            conversation,
            watch,
            notifier,
            state: watch::Sender::default(),
        })
    }

    /// Whether the server has made a task of the call.
    pub(crate) fn has_begun(&self) -> bool {
        self.watch.report.borrow().is_some()
    }

    /// The result that hands it to the client.
    pub(crate) fn hand_over(&self, revision: Revision) -> Object {
        self.take_report();
        let now = Timestamp::now();
        self.state.send_modify(|state| (state.created, state.updated, state.version) = (now, now, 0));
        let task = self.describe(revision);
        let handle = if revision.is_stateless() { task } else { Object::new().with("task", task) };
        self.state.borrow().report.meta.iter().fold(handle, |handle, meta| handle.with("_meta", meta.clone()))
    }

    /// Takes over what the connection has last heard.
    pub(crate) fn take_report(&self) {
        let Some(report) = self.watch.report.borrow().clone() else { return };
        if self.state.borrow().report.message != report.message {
            self.change(|state| state.report.message = report.message.clone());
        }
        self.state.send_modify(|state| state.report = report);
    }

    /// Has the server asked now, so that the client learns no less than it would directly.
    pub(crate) async fn refresh(&self) {
        let mut changes = self.state.subscribe();
        if !self.has_ended() && !changes.borrow().report.awaits_result {
            self.watch.poll_now.notify_one();
            let _ = timeout(POLL_WAIT, changes.changed()).await;
        }
    }

    /// The task as `tasks/get` gives it.
    pub(crate) fn describe(&self, revision: Revision) -> Object {
        let (state, is_stateless) = (self.state.borrow(), revision.is_stateless());
        let request = |asked: &Asked| {
            let request = Object::new().with("method", Json::string(&asked.question.method));
            (asked.question.key.clone().into(), request.with("params", asked.params.clone()).into())
        };
        let (requests, said): (Object, _) =
            (state.unanswered().map(request).collect(), state.report.message.clone());
        let (status, message, detail) = match &state.end {
            None if requests.is_empty() => ("working", said, None),
            None => ("input_required", said, Some(("inputRequests", requests.into()))),
            Some(End::Result { result, is_error: true }) if !is_stateless => {
                ("failed", first_text(result), None)
            }
            Some(End::Result { result, .. }) => ("completed", None, Some(("result", result.clone()))),
            Some(End::Failed(RpcError { code, message, data })) => {
                let error = Object::new().with("code", json!(code)).with("message", Json::string(message));
                let error = data.iter().fold(error, |error, data| error.with("data", data.clone()));
                ("failed", Some(message.clone()), Some(("error", error.into())))
            }
            Some(End::Cancelled(why)) => ("cancelled", Some(why.clone()), None),
        };
        let [ttl, interval] =
            if is_stateless { ["ttlMs", "pollIntervalMs"] } else { ["ttl", "pollInterval"] };
        let mut task = Object::new()
            .with("taskId", Json::string(&self.id))
            .with("status", Json::string(status))
            .with("createdAt", Json::string(&format!("{:.3}", state.created)))
            .with("lastUpdatedAt", Json::string(&format!("{:.3}", state.updated)))
            .with(ttl, json!(state.report.ttl_ms));
        let optional = [
            message.map(|message| ("statusMessage", Json::string(&shorten(&message, 2000)))),
            state.report.poll_interval_ms.map(|ms| (interval, Json::number(ms))),
            detail.filter(|_| is_stateless),
        ];
        optional.into_iter().flatten().for_each(|(key, value)| task.set(key, value));
        task
    }

    /// Waits until it has changed since the `version` that the caller has, and updates that. The handle's is 0.
    pub(crate) async fn changed(&self, version: &mut u64) {
        *version = self.when(|state| Some(state.version).filter(|now| now != version)).await;
    }

    /// Shows these questions to the client, in place of any earlier ones.
    pub(crate) fn ask(&self, questions: Vec<Asked>) {
        self.change(|state| state.questions = questions);
    }

    pub(crate) async fn next_question(&self) -> Asked {
        self.when(|state| state.unanswered().next().cloned()).await
    }

    /// Answers the open questions for which `answer` has something.
    pub(crate) fn answer(&self, answer: impl Fn(&Question) -> Option<Answer>) {
        if self.state.borrow().unanswered().any(|asked| answer(&asked.question).is_some()) {
            self.change(|state| {
                let open = state.questions.iter_mut().filter(|asked| asked.answer.is_none());
                open.for_each(|asked| asked.answer = answer(&asked.question));
            });
        }
    }

    /// Waits for the client's answer, or until the server no longer wants one.
    pub(crate) async fn answer_to(&self, question: Question) -> Answer {
        let answered = self.when(|state| {
            state.questions.iter().find(|asked| asked.question.key == question.key)?.answer.clone()
        });
        let is_withdrawn = |report: &Option<TaskReport>| {
            report
                .as_ref()
                .and_then(|it| it.open_questions.as_ref())
                .is_some_and(|open| !open.contains(&question.key))
        };
        let mut reports = self.watch.report.subscribe();
        tokio::select! {
            answer = answered => answer,
            () = async { _ = reports.wait_for(is_withdrawn).await } => {
                let refusal = question.refuse(RpcError::new(RpcError::REFUSED, "The question was withdrawn"));
                self.answer(|asked| (asked.key == question.key).then(|| refusal.clone()));
                refusal
            }
        }
    }

    /// The first end counts. Says whether this was it.
    pub(crate) fn end(&self, end: End) -> bool {
        self.change(|state| (state.end, state.questions) = (Some(end), Vec::new()))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state.borrow().end.is_some()
    }

    /// Waits for what the call would have been answered with.
    pub(crate) async fn reply(&self) -> Reply {
        match self.when(|state| state.end.clone()).await {
            End::Result { result, .. } => Ok(result),
            End::Failed(error) => Err(error),
            End::Cancelled(why) => Err(RpcError::new(RpcError::INTERNAL, why)),
        }
    }

    /// How much longer the client may ask for it. `None` if there is no limit.
    pub(crate) fn time_to_live(&self) -> Option<Duration> {
        let state = self.state.borrow();
        let age = Timestamp::now().duration_since(state.created).try_into().unwrap_or_default();
        Some(Duration::from_millis(state.report.ttl_ms?).saturating_sub(age))
    }

    /// The bytes that its end takes.
    pub(crate) fn size(&self) -> usize {
        match &self.state.borrow().end {
            Some(End::Result { result, .. }) => result.len(),
            Some(End::Failed(error)) => error.message.len() + error.data.as_ref().map_or(0, Json::len),
            _ => 0,
        }
    }

    /// Unless it has ended. Says whether it was still open.
    fn change(&self, change: impl FnOnce(&mut State)) -> bool {
        self.state.send_if_modified(|state| {
            let is_open = state.end.is_none();
            if is_open {
                change(state);
                (state.updated, state.version) = (Timestamp::now(), state.version + 1);
            }
            is_open
        })
    }

    async fn when<T>(&self, look: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(found) = look(&changes.borrow_and_update()) {
                return found;
            }
            // It cannot fail while `self` has the sender.
            let _ = changes.changed().await;
        }
    }
}

impl State {
    fn unanswered(&self) -> impl Iterator<Item = &Asked> {
        self.questions.iter().filter(|asked| asked.answer.is_none())
    }
}

fn first_text(result: &Json) -> Option<String> {
    Some(result.to_object()?.get("content")?.to_array()?.first()?.to_object()?.text("text")?.into())
}
