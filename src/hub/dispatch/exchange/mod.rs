//! The one primitive under every method: a request that completes, asks for input, or fails.

pub(crate) mod paging;

use std::fmt;
use std::sync::Arc;

use bytestring::ByteString;
use futures_util::future::OptionFuture;
use tokio::sync::oneshot::error::RecvError;
use tokio::sync::{SetOnce, oneshot};
use tokio::time::Instant;

use self::paging::FollowUp;
use crate::api::call_hook::{CallHooks, ToolCall};
use crate::api::caller::span::OpenSpan;
use crate::api::caller::{Caller, Cancellation};
use crate::api::error::Error;
use crate::api::failure::Failure;
use crate::api::hooks::Hooks;
use crate::api::output::ToolOutput;
use crate::api::question::{Answer, Origin, Question};
use crate::config::rules::ToolRules;
use crate::hub::system::System;
use crate::messages::connection::{Call, CallId, Cancel, Resume, Step};
use crate::messages::registry::{ScopeId, ScopedServer};
use crate::observe::{Ending, ObservedCall};
use crate::policy::{CallInfo, Permit};
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::render::repair_result::is_error;

/// How a request ended, or paused.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// The server's result, as it was sent.
    Complete(Json),
    /// The request goes on once its questions are answered.
    InputRequired(InputRequired),
}

/// A request that waits for its caller. Dropping it cancels the request.
#[derive(Debug)]
pub struct InputRequired {
    questions: Vec<Question>,
    state: Option<Json>,
    /// Boxed, since every call's future has room for an [`Outcome`] several times over.
    exchange: Box<Exchange>,
    hooked: Option<Hooked>,
    /// For a host that answers by itself, whose call ends only with its last round.
    observed: Option<Box<ObservedCall>>,
}

/// A call whose outcome the host's hooks are to see.
type Hooked = Box<(CallHooks, ToolCall)>;

impl Outcome {
    /// Ends the record, or hands it on to the next round.
    pub(crate) fn observed_by(
        mut outcome: Result<Self, Error>,
        observed: Option<Box<ObservedCall>>,
    ) -> Result<Self, Error> {
        match (&mut outcome, observed) {
            (_, None) => {}
            (Ok(Self::InputRequired(input)), observed) => input.observed = observed,
            (Ok(Self::Complete(result)), Some(mut it)) => {
                it.end(Ending::Result { result, is_error: is_error(result) })
            }
            (Err(error), Some(mut observed)) => observed.end(Ending::Failed(error)),
        }
        outcome
    }

    pub(crate) async fn after_hooks(outcome: Result<Self, Error>, hooked: Hooked) -> Result<Self, Error> {
        let output = match outcome {
            Ok(Self::InputRequired(input)) => {
                return Ok(Self::InputRequired(InputRequired { hooked: Some(hooked), ..input }));
            }
            Ok(Self::Complete(result)) => Ok(ToolOutput::from_result(result)),
            Err(error) => Err(error),
        };
        let (hooks, call) = *hooked;
        hooks.after(&call, output).await.map(|output| Self::Complete(output.raw().clone()))
    }
}

impl InputRequired {
    /// What is asked. It may be empty: a stateless server can ask only to be called again.
    pub fn questions(&self) -> &[Question] {
        &self.questions
    }

    /// A stateless server's opaque `requestState`. [`InputRequired::resume`] sends it back.
    pub fn state(&self) -> Option<&Json> {
        self.state.as_ref()
    }

    /// Continues the request with the answers that `answer` gives to each question in turn. Should the
    /// request end meanwhile, the open questions are dropped.
    pub(crate) async fn answer_with<F: Future<Output = Answer>>(
        mut self,
        answer: impl Fn(Question) -> F,
    ) -> Result<Outcome, Error> {
        let questions = &self.questions;
        let answering = async {
            let mut answers = Vec::new();
            for question in questions {
                answers.push(answer(question.clone()).await);
            }
            answers
        };
        let may_be_anothers = questions.iter().any(|question| question.origin == Origin::Conversation);
        let decision = self.exchange.decision.clone().filter(|_| questions.iter().any(Question::is_approval));
        let answers = tokio::select! {
            answers = answering => answers,
            Some(_) = OptionFuture::from(decision.as_deref().map(SetOnce::wait)) => vec![Answer::decided_elsewhere()],
            () = self.exchange.ends_early(may_be_anothers) => questions.iter().map(nobody_to_ask).collect(),
        };
        self.resume(answers).await
    }

    /// How long the connection will wait for the answers.
    #[cfg(feature = "cli")]
    pub(crate) fn time_limit(&self) -> Option<std::time::Duration> {
        self.exchange.scoped.server.call_settings.question_timeout
    }

    /// Whether the call has met an `ask` rule. Its yes is then for this very call, and for no repeat of it.
    #[cfg(feature = "cli")]
    pub(crate) fn has_met_a_rule(&self) -> bool {
        self.exchange.decision.is_some()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn server(&self) -> &Arc<str> {
        &self.exchange.scoped.server.name
    }

    /// Continues the request, which has kept its turn.
    pub async fn resume(self, answers: Vec<Answer>) -> Result<Outcome, Error> {
        let exchange = *self.exchange;
        exchange.scoped.calls.resume.do_send(Resume { id: exchange.id, answers });
        let outcome = exchange.outcome().await;
        let outcome = match self.hooked {
            Some(hooked) => Outcome::after_hooks(outcome, hooked).await,
            None => outcome,
        };
        Outcome::observed_by(outcome, self.observed)
    }
}

/// The tool of a `tools/call`, by its server's name for it, with the rules that the calling scope has for it.
pub(super) struct NamedTool<'a> {
    pub name: Arc<str>,
    pub rules: &'a ToolRules,
    pub scope: ScopeId,
}

/// A request that has been sent to its connection. Dropping it cancels the request.
pub(crate) struct Exchange {
    id: CallId,
    scoped: Arc<ScopedServer>,
    cancellation: Option<Cancellation>,
    conversation: u64,
    hooks: Option<Arc<Hooks>>,
    /// That of an `ask` rule.
    decision: Option<Arc<SetOnce<bool>>>,
    /// A step that came while a question was open.
    early: Option<Box<Result<Step, RecvError>>>,
    /// `None` once the request is over.
    next: Option<oneshot::Receiver<Step>>,
    follow_up: Option<Box<FollowUp>>,
    trace: Option<OpenSpan>,
}

impl Exchange {
    /// The only place where a `Call` is made.
    pub(super) fn begin(
        system: &System,
        scoped: &Arc<ScopedServer>,
        method: ByteString,
        tool: Option<NamedTool<'_>>,
        mut params: Object,
        mut caller: Caller,
    ) -> Self {
        caller.options.iter().for_each(|options| options.add_meta(&mut params));
        let (scope, rules) =
            (tool.as_ref().map(|it| it.scope), tool.as_ref().map_or(ToolRules::NONE, |it| it.rules));
        let tool = tool.map(|tool| tool.name);
        let (id, server, (reply, next)) = (CallId::fresh(), &*scoped.server, oneshot::channel());
        let (cancellation, conversation, hooks) =
            (caller.cancellation.clone(), caller.given_conversation, caller.hooks.clone());
        let span = tracing::debug_span!(
            "call",
            id = id.0,
            server = &*server.name,
            method = &*method,
            tool = tool.as_deref()
        );
        let permit = match &cancellation {
            Some(Cancellation(token)) if token.is_cancelled() => Err(Error::cancelled()),
            _ if let Some(flaw) = caller.options.as_ref().and_then(|it| it.flaw.clone()) => Err(flaw),
            _ => {
                let info = CallInfo {
                    caller: &caller,
                    server,
                    method: &method,
                    tool: tool.as_deref(),
                    rules,
                    params: &params,
                };
                let list = |permit: Permit| match permit.approval.as_ref().zip(scope) {
                    Some((approval, scope)) => {
                        system.pending.add((scope, id), &info, scoped, approval).map(|()| permit)
                    }
                    None => Ok(permit),
                };
                system.policies.check(&info).and_then(list)
            }
        };
        let decision =
            permit.as_ref().ok().and_then(|permit| Some(permit.approval.as_ref()?.decision.clone()));
        let trace = caller.span.take_if(|_| permit.is_ok()).map(|it| it.child(server, &method, &mut params));
        caller.span = trace.as_ref().map(|trace| trace.0.clone());
        match permit {
            Ok(permit) => {
                let since = Instant::now();
                scoped.calls.call.do_send(Call {
                    id,
                    method,
                    params,
                    tool,
                    caller,
                    permit,
                    span,
                    since,
                    reply,
                });
            }
            Err(error) => {
                tracing::debug!(parent: &span, "is refused: {}", error.kind().code());
                let _ = reply.send(Step::Done(Err(error)));
            }
        }
        Self {
            id,
            scoped: scoped.clone(),
            cancellation,
            conversation,
            hooks,
            decision,
            early: None,
            next: Some(next),
            follow_up: None,
            trace,
        }
    }

    pub(super) fn followed_by(mut self, follow_up: FollowUp) -> Self {
        self.follow_up = Some(Box::new(follow_up));
        self
    }

    /// `None` if the caller cancels first.
    async fn next_step(&mut self) -> Option<Result<Step, RecvError>> {
        match (self.early.take(), &mut self.next, &self.cancellation) {
            (Some(step), ..) => Some(*step),
            (None, Some(next), None) => Some(next.await),
            (None, Some(next), Some(cancellation)) => tokio::select! {
                biased;
                step = next => Some(step),
                () = cancellation.0.cancelled() => None,
            },
            (None, None, _) => None,
        }
    }

    /// Completes if an answer is no longer needed. One that may be for another call still is.
    async fn ends_early(&mut self, may_be_anothers: bool) {
        self.early = self.next_step().await.map(Box::new);
        match self.early.as_deref() {
            Some(Ok(Step::Asks { .. })) => std::future::pending().await,
            Some(Ok(Step::Done(Ok(_)))) if may_be_anothers => std::future::pending().await,
            _ => {}
        }
    }

    pub(crate) async fn outcome(mut self) -> Result<Outcome, Error> {
        let step = self.next_step().await;
        match step.ok_or_else(Error::cancelled)? {
            Ok(Step::Done(result)) => {
                self.next = None;
                if let Some(trace) = self.trace.take() {
                    trace.finish(result.as_ref().map(is_error));
                }
                match self.follow_up.take() {
                    None => result.map(Outcome::Complete),
                    Some(follow_up) => follow_up.follow(self.scoped.clone(), result).await,
                }
            }
            Ok(Step::Asks { questions, state, next }) => {
                self.next = Some(next);
                Ok(Outcome::InputRequired(InputRequired {
                    questions,
                    state,
                    exchange: Box::new(self),
                    hooked: None,
                    observed: None,
                }))
            }
            Err(_) => Err(Error::outcome_unknown(
                &self.scoped.server.name,
                &Failure::transient("the hub has ended"),
            )),
        }
    }

    /// Waits for the result. What is asked on the way goes to the host's hooks.
    pub(crate) async fn complete(self) -> Result<Json, Error> {
        let mut outcome = self.outcome().await?;
        loop {
            match outcome {
                Outcome::Complete(result) => return Ok(result),
                // Boxed, so that the many calls which ask nothing have a small future.
                Outcome::InputRequired(input) => outcome = Box::pin(ask_hooks(input)).await?,
            }
        }
    }
}

async fn ask_hooks(input: InputRequired) -> Result<Outcome, Error> {
    let Exchange { scoped, hooks, conversation, .. } = &*input.exchange;
    let (server, hooks, conversation) = (&scoped.server.clone(), &hooks.clone(), *conversation);
    let answer = |question| async move {
        match hooks {
            Some(hooks) => hooks.answer(server, conversation, &question).await,
            None => nobody_to_ask(&question),
        }
    };
    input.answer_with(answer).await
}

fn nobody_to_ask(question: &Question) -> Answer {
    question.refuse(RpcError::new(RpcError::REFUSED, "There is nobody to ask"))
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.next.is_some() {
            self.scoped.calls.cancel.do_send(Cancel(self.id));
        }
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("server", &self.scoped.server.name).finish_non_exhaustive()
    }
}
