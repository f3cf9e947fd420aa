//! Takes one request to its server, and brings back progress, logs, questions and the result.

mod reply;
mod rounds;
mod send;

use std::sync::Arc;

use super::known_clients::KnownClient;
use super::{Session, Work, tasks};
use crate::api::caller::span::Span;
use crate::api::caller::{Caller, Reservations};
use crate::api::error::{Error, ErrorKind};
use crate::api::event::LogLevel;
use crate::catalog::names::Naming;
use crate::gateway::calls::continuations::{Resumption, Subject};
use crate::gateway::calls::notifier::{Notifier, NotifyTarget};
use crate::gateway::calls::questions;
use crate::gateway::calls::request::Request;
use crate::gateway::calls::task::Task;
use crate::gateway::service::ClientMode;
use crate::gateway::{Reply, replies};
use crate::hub::Hub;
use crate::hub::dispatch::CallContext;
use crate::observe;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::protocol::{extension, method};

/// It lives in a box of its own. Within its future it would be copied at each step, and make that too large for the
/// allocator's fast path.
struct Forward {
    session: Arc<Session>,
    outbox: Arc<Outbox>,
    revision: Revision,
    subject: Subject,
    notifier: Option<Arc<Notifier>>,
    /// The user's answer, from an earlier round, to whether the call may run.
    approval: Option<Json>,
    /// Of a `tools/call`.
    call: Option<CallContext>,
    /// What the call may become, for a client that takes a handle.
    task: Option<Arc<Task>>,
    /// The client's roots are to be asked for first, if the server needs them.
    may_ask_for_roots: bool,
    /// The name may be one by which an app knows a tool.
    shows_apps: bool,
    /// An extension that we only carry may have a say in the result.
    is_extended: bool,
    /// Where the request has gone.
    server: Option<Arc<str>>,
    span: Option<Arc<dyn Span>>,
    /// Held until the reply is in an outbox, which counts it from then on.
    _reservations: Arc<Reservations>,
}

/// How far a request has come.
enum Ending {
    Complete(Json),
    /// The client is asked by this reply.
    Paused(Reply),
    Failed(Error),
}

/// Begins a `tools/call`, `prompts/get` or `resources/read`, or an extension's request.
pub(crate) fn begin(
    session: &Arc<Session>,
    request: Request,
    revision: Revision,
    outbox: &Arc<Outbox>,
) -> Result<Work, RpcError> {
    let name = match &*request.method {
        method::CALL_TOOL | method::GET_PROMPT => request.text("name")?,
        method::READ_RESOURCE => request.text("uri")?,
        _ => Default::default(),
    };
    let Request { method, mut params, meta, snapshot, reservation, span } = request;
    let (arguments, client) = (params.get("arguments").cloned(), meta.get(meta::CLIENT_INFO).cloned());
    let subject = Subject { method, name, arguments, client };
    let extensions = session.extensions(&meta);
    let extended_server = session.extended_server(&extensions);
    let (mut caller, mut target) = caller(session, &meta, &extensions, revision, outbox)?;
    target.wants_others = extended_server.is_some();
    let reservations = caller.reservations.insert(Reservations::new(reservation)).clone();
    caller.span.clone_from(&span);
    let may_ask_for_roots = session.take_roots(&mut params, &meta, revision);
    let (session, outbox) = (session.clone(), outbox.clone());
    let mut forward = Box::new(Forward {
        session,
        outbox,
        revision,
        subject,
        notifier: None,
        approval: None,
        call: None,
        task: None,
        may_ask_for_roots,
        shows_apps: extensions.has_key(extension::APPS),
        is_extended: extended_server.is_some(),
        server: None,
        span,
        _reservations: reservations,
    });

    let (mut pinned, resumption) =
        (None, forward.session.service.continuations.resume(&forward.subject, &mut params));
    if let (Err(refusal), method::CALL_TOOL) = (&resumption, &*forward.subject.method) {
        let (name, error) =
            (forward.subject.name.clone(), Error::new(ErrorKind::InvalidRequest, &*refusal.message));
        let mut call = forward.hub().tool_call(snapshot.clone(), name, params.clone(), caller.clone());
        call.end(|| observe::Ending::Failed(&error));
    }
    let wanted_task = match &*forward.subject.method {
        method::CALL_TOOL => tasks::wanted(&forward.session.service, &params, &extensions, revision)?,
        _ => None,
    };
    match resumption? {
        Some(Resumption::Paused(mut paused)) => {
            forward.task = paused.task.take().filter(|_| wanted_task.is_some());
            return Ok(forward.or_handle(|forward| Work::later(forward.resume(*paused, params, target))));
        }
        Some(Resumption::Anew { server, approval }) => (pinned, forward.approval) = (server, approval),
        None => {}
    }
    forward.notifier = Notifier::new(target);
    if let Some(notifier) = &forward.notifier {
        caller = notifier.attach(caller);
    }
    forward.task =
        wanted_task.map(|request| Task::new(forward.session.conversation, request, forward.notifier.clone()));
    caller.task = forward.task.as_ref().map(|task| task.watch.clone());
    // The connection asks for a task, in the way of its server's era.
    params.retain(|key, value| key != "task" && !value.is_null());
    Ok(match &*forward.subject.method {
        method::CALL_TOOL => {
            let call = forward.hub().tool_call(snapshot, forward.subject.name.clone(), params, caller);
            forward.or_handle(|forward| forward.call_tool(call))
        }
        method::GET_PROMPT => Work::later(forward.get_prompt(params, caller)),
        method::READ_RESOURCE => Work::later(forward.read_resource(params, caller, pinned)),
        _ => {
            let (hub, server) = (forward.hub(), extended_server.unwrap_or_default());
            let dispatched = hub.dispatch(&mut hub.server_request(
                &server,
                forward.subject.method.clone(),
                params,
                caller,
            ));
            forward.server = Some(server);
            Work::later(async move { forward.finish(dispatched).await })
        }
    })
}

fn caller(
    session: &Session,
    meta: &Object,
    extensions: &Object,
    revision: Revision,
    outbox: &Arc<Outbox>,
) -> Result<(Caller, NotifyTarget), RpcError> {
    let mut caller = Caller::new().conversation(session.conversation);
    caller.client = session.client_name(meta);
    caller.answers_by_itself =
        caller.client.as_deref().and_then(KnownClient::named).is_some_and(|it| it.answers_by_itself);
    caller.usage = Some(session.usage.clone());
    caller.roots = session.is_relayed().then(|| session.service.hub.roots().clone());
    let log_level = if revision.is_stateless() {
        caller.capabilities = meta.get(meta::CAPABILITIES).cloned();
        if !extensions.is_empty() {
            let mut capabilities = meta.object(meta::CAPABILITIES).unwrap_or_default();
            questions::retain_extensions(&mut capabilities, session.service.hub.naming());
            caller.capabilities = Some(capabilities.into());
        }
        meta.get(meta::LOG_LEVEL).map(replies::log_level).transpose()?
    } else {
        (caller.capabilities, caller.log_level) = session.preferences();
        // A client that is alone gets all logs as events, and its level is only for the server.
        (session.service.client_mode == ClientMode::Shared)
            .then(|| caller.log_level.unwrap_or(LogLevel::Info))
    };
    let progress_token = meta.get(meta::PROGRESS_TOKEN).and_then(Id::read);
    Ok((caller, NotifyTarget { outbox: outbox.clone(), progress_token, log_level, wants_others: false }))
}

impl Forward {
    fn hub(&self) -> &Hub {
        &self.session.service.hub
    }

    /// A client of the merged gateway knows only the gateway's name, and so cannot say which server asks.
    fn is_merged(&self) -> bool {
        self.hub().naming() != Naming::Own
    }

    fn or_handle(self: Box<Self>, work: impl FnOnce(Box<Self>) -> Work) -> Work {
        let Some(task) = self.task.clone() else { return work(self) };
        tasks::or_handle(self.session.clone(), task, self.subject.name.clone(), self.revision, work(self))
    }

    /// The task, if the client has been given its handle.
    fn handed_on(&self) -> Option<Arc<Task>> {
        self.task.clone().filter(|task| task.has_begun())
    }
}
