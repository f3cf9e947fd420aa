//! Takes one request to its server, and brings back progress, logs, questions and the result.

use std::future::ready;
use std::sync::Arc;

use super::known_clients::KnownClient;
use super::{Session, Work, instructions, restart_note, tasks};
use crate::api::caller::span::Span;
use crate::api::caller::{Caller, Reservations};
use crate::api::error::{Error, ErrorKind};
use crate::api::event::LogLevel;
use crate::api::question::Question;
use crate::catalog::names::Naming;
use crate::gateway::calls::continuations::{PausedCall, Resumption, Subject};
use crate::gateway::calls::notifier::{Notifier, NotifyTarget};
use crate::gateway::calls::questions;
use crate::gateway::calls::request::Request;
use crate::gateway::calls::task::{Asked, End, Task};
use crate::gateway::resources::{results, uris};
use crate::gateway::service::ClientMode;
use crate::gateway::{Reply, replies};
use crate::hub::dispatch::{CallContext, Dispatched};
use crate::hub::subscriptions::Location;
use crate::hub::{Hub, InputRequired, Outcome};
use crate::observe;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::protocol::{extension, method};
use crate::util::offload::off_thread_if_large;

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
    let (mut caller, mut target) = caller(session, &meta, revision, outbox)?;
    target.wants_others = extended_server.is_some();
    let reservations = caller.reservations.insert(Reservations::new(reservation)).clone();
    caller.span.clone_from(&span);
    let may_ask_for_roots = session.take_roots(&mut params, &meta, revision);
    let (session, outbox) = (session.clone(), outbox.clone());
    let mut forward = Forward {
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
    };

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
        if !extension::declared(caller.capabilities.as_ref()).is_empty() {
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

    fn or_handle(self, work: impl FnOnce(Self) -> Work) -> Work {
        let Some(task) = self.task.clone() else { return work(self) };
        tasks::or_handle(self.session.clone(), task, self.subject.name.clone(), self.revision, work(self))
    }

    /// The task, if the client has been given its handle.
    fn handed_on(&self) -> Option<Arc<Task>> {
        self.task.clone().filter(|task| task.has_begun())
    }

    fn ask_for_roots(&self, server: Option<&str>) -> Option<Ending> {
        self.may_ask_for_roots.then(|| self.session.ask_for_roots(server))?.map(Ending::Paused)
    }

    /// The call is sent before this returns if its route is known, so that calls keep their order.
    fn call_tool(mut self, mut call: CallContext) -> Work {
        if let Some(ending) = self.ending_without_server(&call) {
            self.call = Some(call);
            return Work::later(async move { self.reply(ending).await });
        }
        // The hub's own tools need not wait their turn.
        let is_first_in_line = Arc::strong_count(&self.session.early_calls) == 1
            || call.server().is_none() && !call.is_unknown();
        if call.is_resolved() && is_first_in_line {
            let dispatched = self.dispatch(call);
            return Work::later(async move { self.finish(dispatched).await });
        }
        let queue = self.session.early_calls.clone();
        Work::later(async move {
            let place = queue.lock_owned().await;
            // Only a cancellation fails it, and ours drops this future.
            let _ = self.hub().resolve(&mut call).await;
            let dispatched = self.dispatch(call);
            drop(place);
            self.finish(dispatched).await
        })
    }

    /// A server's instructions, or the question for the client's roots.
    fn ending_without_server(&self, call: &CallContext) -> Option<Ending> {
        if call.is_unknown()
            && let Some(result) = instructions::read(self.hub(), &call.tool)
        {
            return Some(Ending::Complete(result));
        }
        let may_reach_server = call.server().is_some() || !call.is_resolved();
        may_reach_server.then(|| self.ask_for_roots(call.server().map(|server| &**server)))?
    }

    fn dispatch(&mut self, mut call: CallContext) -> Dispatched {
        if self.shows_apps
            && self.is_merged()
            && let Err(error) = self.session.open_apps(self.revision).route(&mut call)
        {
            self.call = Some(call);
            return Dispatched::Local(Box::pin(ready(Err(error))));
        }
        self.server = call.server().cloned();
        self.session.service.hub.dispatch(self.call.insert(call))
    }

    async fn get_prompt(mut self, params: Object, caller: Caller) -> Reply {
        let name = &self.subject.name;
        let found = self.session.service.merged_lists.find_prompt(name).await;
        let (server, name) =
            found.ok_or_else(|| replies::invalid_params(format!("Unknown prompt: {name:.200}")))?;
        if let Some(question) = self.ask_for_roots(Some(&server)) {
            return self.reply(question).await;
        }
        let params = params.with("name", Json::string(&name));
        let dispatched = self.hub().send_request(&server, method::GET_PROMPT, params, caller);
        self.server = Some(server);
        self.finish(dispatched).await
    }

    /// `pinned` is the server that an earlier round went to. No other may see its state and answers.
    async fn read_resource(mut self, params: Object, caller: Caller, pinned: Option<String>) -> Reply {
        let mut locations = self.session.service.merged_lists.locate(&self.subject.name).await;
        locations.retain(|location| pinned.as_deref().is_none_or(|pinned| *location.server == *pinned));
        if let Some(question) =
            locations.iter().find_map(|location| self.ask_for_roots(Some(&location.server)))
        {
            return self.reply(question).await;
        }
        let mut first_failure = None;
        for Location { server, uri } in locations {
            if uri.starts_with(uris::VIEW_SCHEME) {
                self.session.open_apps(self.revision).note_view(&server);
            }
            self.server = Some(server.clone());
            let params = params.clone().with("uri", Json::string(&uri));
            let dispatched = self.hub().send_request(&server, method::READ_RESOURCE, params, caller.clone());
            match self.converse(dispatched.outcome().await).await {
                Ending::Failed(error) => first_failure = first_failure.or(Some(error)),
                ending => return self.reply(ending).await,
            }
        }
        match first_failure {
            Some(error) => self.reply(Ending::Failed(error)).await,
            None => Err(replies::no_such_resource(&self.subject.name, self.revision)),
        }
    }

    async fn resume(
        mut self,
        PausedCall { input, notifier, call, .. }: PausedCall,
        params: Object,
        target: NotifyTarget,
    ) -> Reply {
        if let Some(notifier) = &notifier {
            notifier.redirect(target);
        }
        (self.notifier, self.server, self.call) = (notifier, Some(input.server().clone()), call);
        self.call.iter_mut().for_each(|call| call.end(|| observe::Ending::Cancelled));
        let responses = params.object("inputResponses").unwrap_or_default();
        let answer = |question: &Question| {
            Some(question.answer(responses.get(&question.key).filter(|it| it.is_object())?.clone()))
        };
        let outcome = match input.questions().iter().map(answer).collect() {
            Some(answers) => input.resume(answers).await,
            // What is missing is asked for again.
            None => Ok(Outcome::InputRequired(input)),
        };
        self.conclude(outcome).await
    }

    async fn finish(&mut self, dispatched: Dispatched) -> Reply {
        self.conclude(dispatched.outcome().await).await
    }

    async fn conclude(&mut self, outcome: Result<Outcome, Error>) -> Reply {
        let ending = self.converse(outcome).await;
        self.reply(ending).await
    }

    /// A handshake-era client is asked while the request stays open, and a stateless one by its result.
    async fn converse(&mut self, mut outcome: Result<Outcome, Error>) -> Ending {
        loop {
            outcome = match outcome {
                Ok(Outcome::Complete(raw)) => return Ending::Complete(raw),
                Err(error) => return Ending::Failed(error),
                // Boxed, so that the many calls which ask nothing have a small future.
                Ok(Outcome::InputRequired(input)) => match Box::pin(self.ask(input)).await {
                    Ok(outcome) => outcome,
                    Err(reply) => return Ending::Paused(reply),
                },
            };
        }
    }

    async fn ask(&mut self, input: InputRequired) -> Result<Result<Outcome, Error>, Reply> {
        let server = input.server().clone();
        let asker = self.is_merged().then_some(&*server);
        match (input.questions(), &self.approval) {
            ([question], Some(approval)) if question.is_approval() => {
                let answer = question.answer(approval.clone());
                Ok(input.resume(vec![answer]).await)
            }
            (questions, _) if let Some(task) = self.handed_on() => {
                let word = |question: &Question| Asked {
                    server: server.clone(),
                    params: questions::params_for(question, asker, self.revision),
                    question: question.clone(),
                    answer: None,
                };
                task.ask(questions.iter().map(word).collect());
                Ok(input.answer_with(|question| task.answer_to(question)).await)
            }
            _ if self.revision.is_stateless() => {
                let action =
                    self.approval.as_ref().and_then(Json::to_object).and_then(|it| it.text("action"));
                let (paused, is_approved) = (
                    PausedCall {
                        input,
                        notifier: self.notifier.clone(),
                        call: self.call.take(),
                        task: self.task.take(),
                    },
                    action.is_some_and(|it| it == "accept"),
                );
                Err(self.session.service.continuations.pause(&self.subject, paused, asker, is_approved))
            }
            _ => {
                let answer = |question| {
                    let params = questions::params_for(&question, asker, Revision::HANDSHAKE);
                    self.session.client_requests.answer(&self.outbox, &server, question, params)
                };
                Ok(input.answer_with(answer).await)
            }
        }
    }

    async fn reply(&mut self, ending: Ending) -> Reply {
        if let Some(call) = &mut self.call {
            call.end(|| match &ending {
                Ending::Complete(result) => observe::Ending::Result { result, is_error: false },
                Ending::Paused(_) => observe::Ending::InputRequired,
                Ending::Failed(error) => observe::Ending::Failed(error),
            });
        }
        if let (Some(span), Ending::Failed(error)) = (&self.span, &ending) {
            span.fail(error);
        }
        let (method, revision) = (&*self.subject.method, self.revision);
        let is_tool_result = method == method::CALL_TOOL && matches!(ending, Ending::Complete(_));
        let restarted = self
            .server
            .as_ref()
            .filter(|server| restart_note::is_due(&self.session, server, is_tool_result, &self.outbox))
            .cloned();
        let reply = match (ending, method) {
            (Ending::Paused(reply), _) => reply,
            (Ending::Failed(error), _) if let Some(task) = self.handed_on() => {
                if error.kind() == ErrorKind::Cancelled {
                    task.end(End::Cancelled(error.to_string()));
                }
                Err(replies::failure(&error, revision))
            }
            (Ending::Failed(error), method::CALL_TOOL) => replies::failed_call(&error, revision),
            (Ending::Failed(error), method::READ_RESOURCE) if is_not_found(&error) => {
                let missing = replies::no_such_resource(&self.subject.name, revision);
                Err(RpcError { message: replies::failure(&error, revision).message, ..missing })
            }
            (Ending::Failed(error), _) => Err(replies::failure(&error, revision)),
            (Ending::Complete(raw), _)
                if self.is_extended && revision.is_stateless() && is_of_other_type(&raw) =>
            {
                Ok(raw)
            }
            (Ending::Complete(raw), _) if let Some(call) = &mut self.call => {
                let (result, is_error) = replies::tool_result(call, raw, revision).await;
                call.end(|| observe::Ending::Result { result: &result, is_error });
                Ok(match restarted {
                    Some(server) => {
                        off_thread_if_large(result.len(), move || restart_note::append(result, &server)).await
                    }
                    None => result,
                })
            }
            (Ending::Complete(raw), method::GET_PROMPT) => {
                Ok(off_thread_if_large(raw.len(), move || results::prompt(&raw, revision)).await)
            }
            (Ending::Complete(raw), method::READ_RESOURCE) => {
                let (uri, alias) =
                    (self.subject.name.clone(), self.session.service.merged_lists.alias(&self.subject.name));
                let repair = move |raw: &Json| match alias {
                    Some(Location { server, uri }) => results::resource(raw, &uri, Some(&server), revision),
                    None => results::resource(raw, &uri, None, revision),
                };
                Ok(off_thread_if_large(raw.len(), move || repair(&raw)).await)
            }
            (Ending::Complete(raw), _) => Ok(replies::finish(raw.to_object().unwrap_or_default(), revision)),
        };
        if let (Err(error), Some(server)) = (&reply, &self.server) {
            self.session.client_requests.note_urls_in(error, server);
        }
        reply.map_err(|error| match &self.server {
            Some(server) if self.is_merged() => questions::name_asker_in(error, server),
            _ => error,
        })
    }
}

fn is_of_other_type(result: &Json) -> bool {
    result.to_object().and_then(|result| result.text("resultType")).is_some_and(|kind| kind != "complete")
}

/// In either era's words.
fn is_not_found(error: &Error) -> bool {
    let names_uri = |data: &Json| data.to_object().is_some_and(|data| data.has_key("uri"));
    error.kind() == ErrorKind::UnknownServer
        || error.rpc().is_some_and(|error| {
            error.code == replies::RESOURCE_NOT_FOUND
                || error.code == replies::INVALID_PARAMS && error.data.as_ref().is_some_and(names_uri)
        })
}
