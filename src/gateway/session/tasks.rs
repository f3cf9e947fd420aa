//! Hands a call that has become a task to its client, and serves the methods about it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytestring::ByteString;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::time::sleep;

use super::{Session, Work};
use crate::catalog::tools::Tool;
use crate::gateway::calls::request::Request;
use crate::gateway::calls::task::{End, Task};
use crate::gateway::calls::task_table::MAX_TASKS;
use crate::gateway::change::Change;
use crate::gateway::service::Service;
use crate::gateway::{Reply, replies};
use crate::protocol::era::Revision;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::protocol::task::relate;
use crate::protocol::{extension, method};
use crate::render::repair_result::is_error;

/// A task that no client has named for so long is cancelled.
const LONGEST_NEGLECT: Duration = Duration::from_secs(24 * 60 * 60);

/// An outcome is kept so long even if the task's time to live is over.
const SHORTEST_KEEPING: Duration = Duration::from_secs(60);

/// `None` unless the client takes a handle for this call. Then its `task` parameter, if its era has one.
pub(super) fn wanted(
    service: &Service,
    params: &Object,
    extensions: &Object,
    revision: Revision,
) -> Result<Option<Object>, RpcError> {
    if revision.is_stateless() {
        return Ok((extensions.has_key(extension::TASKS) && service.tasks.has_room()).then(Object::new));
    }
    match params.object("task").filter(|_| revision == Revision::HANDSHAKE) {
        Some(_) if !service.tasks.has_room() => {
            Err(RpcError::new(RpcError::INTERNAL, format!("More than {MAX_TASKS} tasks are open")))
        }
        request => Ok(request),
    }
}

/// Replies as `work` does, unless its call becomes a task first. Then the reply is a handle, and the work goes on.
pub(super) fn or_handle(
    session: Arc<Session>,
    task: Arc<Task>,
    tool: ByteString,
    revision: Revision,
    work: Work,
) -> Work {
    Work::later(async move {
        let (mut work, mut reports) = (work.reply().boxed(), task.watch.report.subscribe());
        let reply = tokio::select! {
            biased;
            () = async { _ = reports.wait_for(Option::is_some).await } => None,
            reply = &mut work => Some(reply),
        };
        // A handshake-era client that has asked for a task can read nothing else, not even a refusal.
        let is_owed = || {
            let routes = &session.service.hub.snapshot().routes;
            !revision.is_stateless()
                && routes.get(&*tool).is_some_and(|route| route.definition.needs_task().is_some())
        };
        match reply {
            Some(Ok(result)) if is_owed() => work = async { Ok(result) }.boxed(),
            Some(reply) => return reply,
            None => {}
        }
        let mut handle = task.hand_over(revision);
        if revision.is_stateless() {
            task.notifier.iter().for_each(|notifier| notifier.silence());
            handle = replies::finish(handle, revision)
                .to_object()
                .unwrap_or_default()
                .with("resultType", json!("task"));
        }
        let service = session.service.clone();
        let forgotten = service.revoked.child_token();
        service.tasks.add(task.clone(), forgotten.clone());
        actix_rt::spawn(async move {
            forgotten.run_until_cancelled(keep(&service, &task, work, revision)).await;
            service.tasks.remove(&task.id);
        });
        Ok(handle.into())
    })
}

/// Runs the call to its end, and returns when its outcome need not be kept any more.
async fn keep(service: &Service, task: &Task, work: BoxFuture<'static, Reply>, revision: Revision) {
    let announcing = async {
        let (mut version, mut is_over) = (0, revision.is_stateless());
        while !is_over {
            task.changed(&mut version).await;
            is_over = task.has_ended();
            service.emit(Change::Task { conversation: task.conversation, params: task.describe(revision) });
        }
    };
    tokio::join!(run(service, task, work), announcing);
    service.tasks.trim(&task.id);
    sleep(task.time_to_live().unwrap_or(Duration::MAX).max(SHORTEST_KEEPING)).await;
}

/// Dropping `work` cancels the server's task.
async fn run(service: &Service, task: &Task, mut work: BoxFuture<'static, Reply>) {
    let mut reports = task.watch.report.subscribe();
    let mut neglect = pin!(async {
        sleep(LONGEST_NEGLECT).await;
        while service.tasks.take_looked_at(&task.id) {
            sleep(LONGEST_NEGLECT).await;
        }
    });
    let end = loop {
        tokio::select! {
            // A poll's questions are shown before the client's poll is answered.
            biased;
            reply = &mut work => break match reply {
                Ok(result) => End::Result { is_error: is_error(&result), result },
                Err(error) => End::Failed(error),
            },
            _ = task.reply() => return,
            _ = reports.changed() => task.take_report(),
            () = &mut neglect => break End::Cancelled("No client has asked about the task for a day".into()),
        }
    };
    task.end(end);
}

pub(super) fn require_extension(session: &Session, request: &Request) -> Result<(), RpcError> {
    if session.extensions(&request.meta).has_key(extension::TASKS) {
        return Ok(());
    }
    let data = json!({"requiredCapabilities": {"extensions": {extension::TASKS: {}}}});
    Err(RpcError {
        data: Some(data.into()),
        ..RpcError::new(replies::MISSING_CAPABILITY, "The client has not declared the Tasks extension")
    })
}

/// Serves a request that names a task.
pub(super) fn begin(
    session: &Arc<Session>,
    request: &Request,
    revision: Revision,
    outbox: &Arc<Outbox>,
) -> Result<Work, RpcError> {
    if revision.is_stateless() {
        require_extension(session, request)?;
    }
    let task = session.service.tasks.get(&request.text("taskId")?).ok_or_else(|| {
        replies::invalid_params("Unknown task: it has expired, or belongs to another agent, route or gateway")
    })?;
    let done = || Work::Done(replies::finish(Object::new(), revision));
    Ok(match &*request.method {
        method::GET_TASK => Work::later(async move {
            task.refresh().await;
            Ok(replies::finish(task.describe(revision), revision))
        }),
        method::UPDATE_TASK => {
            let responses = request.params.object("inputResponses");
            let responses =
                responses.ok_or_else(|| replies::invalid_params("`inputResponses` must be an object"))?;
            task.answer(|question| {
                Some(question.answer(responses.get(&question.key).filter(|it| it.is_object())?.clone()))
            });
            done()
        }
        method::CANCEL_TASK => match task.end(End::Cancelled("The client has cancelled the task".into())) {
            _ if revision.is_stateless() => done(),
            true => Work::Done(task.describe(revision).into()),
            false => return Err(replies::invalid_params("The task has already ended")),
        },
        _ => Work::later(result(session.clone(), task, outbox.clone())),
    })
}

/// A handshake-era client waits for the outcome with `tasks/result`, and is asked the task's questions meanwhile.
async fn result(session: Arc<Session>, task: Arc<Task>, outbox: Arc<Outbox>) -> Reply {
    task.notifier.iter().for_each(|notifier| notifier.move_to(outbox.clone()));
    loop {
        let asking = async {
            let asked = task.next_question().await;
            let params = relate(asked.params, Some(&task.id));
            session.client_requests.answer(&outbox, &asked.server, asked.question, params).await
        };
        tokio::select! {
            reply = task.reply() => return Ok(relate(reply?.to_object().unwrap_or_default(), Some(&task.id)).into()),
            answer = asking => task.answer(|question| (question.key == answer.key).then(|| answer.clone())),
        }
    }
}

/// Only this client's own, since others may share its token.
pub(super) fn list(session: &Session, revision: Revision) -> Json {
    let tasks = session.service.tasks.of_conversation(session.conversation);
    replies::list("tasks", tasks.iter().map(|task| task.describe(revision).into()), revision)
}

/// `entry` is the tool's in a list, for a client that knows nothing of tasks. We follow a task for it, where its SDK
/// would refuse to call a tool that needs one.
pub(super) fn as_optional(tool: &Tool, entry: Json) -> Json {
    if tool.definition.needs_task() != Some(true) {
        return entry;
    }
    let entry = entry.to_object().unwrap_or_default();
    let execution = entry.object("execution").unwrap_or_default().with("taskSupport", json!("optional"));
    entry.with("execution", execution).into()
}
