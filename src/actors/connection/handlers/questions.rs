//! A server's questions in the middle of a call. Both eras reach the caller in one form.

use actix::prelude::*;
use tokio::time::Instant;

use crate::actors::connection::call_table::{PendingCall, Phase};
use crate::actors::connection::live_session::{MAX_OPEN_QUESTIONS, OpenQuestion};
use crate::actors::connection::{Connection, capabilities};
use crate::api::error::{Error, ErrorKind};
use crate::api::question::{Answer, Origin, Question};
use crate::messages::connection::{CallId, Resume};
use crate::protocol::decode::DecodeError;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method::{self, undeclared};
use crate::protocol::task::TaskState;

const MAX_ROUNDS: u32 = 64;

/// A larger result is searched for the word before it is parsed, to keep that work off the actors' thread.
const ALWAYS_PARSED: usize = 1 << 20;

impl Handler<Resume> for Connection {
    type Result = ();

    fn handle(&mut self, Resume { id, answers }: Resume, context: &mut Context<Self>) {
        match self.calls.get(id).map(PendingCall::phase).cloned() {
            Some(Phase::Approving) => self.handle_approval(id, &answers, context),
            // Somebody else has approved it first.
            Some(_) if answers.iter().any(Answer::is_approval) => {}
            Some(_) if self.listing.is_stateless() && self.calls.task(id).is_some() => {
                self.answer_task(id, answers, context)
            }
            Some(Phase::Asking { state }) => self.begin_next_round(id, answers, state, context),
            phase => {
                self.send_answers(id, &answers, context);
                if let (None, Some(successor)) = (phase, &self.successor) {
                    successor.resume.do_send(Resume { id, answers });
                }
            }
        }
        self.advance(context);
    }
}

impl Connection {
    pub(super) fn ask(
        &mut self,
        id: CallId,
        questions: Vec<Question>,
        state: Option<Json>,
        context: &mut Context<Self>,
    ) {
        self.calls.ask(id, questions, state, Instant::now());
        self.arm_deadline(id, context);
    }

    pub(super) fn resume(&mut self, id: CallId, context: &mut Context<Self>) {
        self.calls.resume(id, Instant::now());
        self.arm_deadline(id, context);
    }

    fn may_ask(&self, pending: &PendingCall, method: &str, params: &Object) -> bool {
        capabilities::may_ask(&self.endpoint.server, &pending.call.caller, method, params)
    }

    // The stateless era: the request ends with its questions, and is sent again with the answers.

    pub(super) fn handle_result(&mut self, id: CallId, result: Json, context: &mut Context<Self>) {
        let is_stateless = self.listing.is_stateless();
        let may_ask =
            is_stateless && (result.len() <= ALWAYS_PARSED || result.as_str().contains("input_required"));
        let members = may_ask.then(|| result.to_object()).flatten().unwrap_or_default();
        let kind = members.text("resultType");
        let is_handle = |PendingCall { call, .. }: &PendingCall| match is_stateless {
            true => call.tool.is_some() && kind.as_deref() == Some("task"),
            false => self.listing.wants_task(call),
        };
        if self.calls.get(id).is_some_and(is_handle)
            && let Some(handle) = TaskState::of_handle(&result)
        {
            return self.begin_task(id, &handle, context);
        }
        match kind.as_deref() {
            None | Some("complete") => self.finish(id, Ok(result)),
            Some("input_required") => match self.questions_in(id, &members) {
                Ok(questions) => {
                    let state = members.get("requestState").cloned();
                    self.calls.set_phase(id, Phase::Asking { state: state.clone() });
                    self.ask(id, questions, state, context);
                }
                Err(error) => self.finish(id, Err(error)),
            },
            Some(_)
                if self
                    .calls
                    .get(id)
                    .is_some_and(|it| capabilities::has_other_extension(&it.call.caller)) =>
            {
                self.finish(id, Ok(result))
            }
            Some(_) => self.finish(id, Err(Error::unreadable(self.name(), DecodeError::Malformed))),
        }
    }

    fn questions_in(&self, id: CallId, result: &Object) -> Result<Vec<Question>, Error> {
        let questions = Question::read_all(&result.object("inputRequests").unwrap_or_default())
            .filter(|questions| !questions.is_empty() || result.get("requestState").is_some());
        let (questions, pending) = questions
            .zip(self.calls.get(id))
            .ok_or_else(|| Error::unreadable(self.name(), DecodeError::Malformed))?;
        let why = match questions.iter().find(|question| {
            !self.may_ask(pending, &question.method, &question.params.to_object().unwrap_or_default())
        }) {
            Some(question) => format!(
                "needs an answer to `{}`, which its caller cannot give",
                self.quotable(&question.method)
            ),
            None if questions.len() > MAX_OPEN_QUESTIONS => {
                format!("asked more than {MAX_OPEN_QUESTIONS} questions at once")
            }
            None if pending.rounds >= MAX_ROUNDS => format!("still wanted input after {MAX_ROUNDS} rounds"),
            None => return Ok(questions),
        };
        Err(Error::about(ErrorKind::Unanswered, self.name(), why))
    }

    fn begin_next_round(
        &mut self,
        id: CallId,
        answers: Vec<Answer>,
        state: Option<Json>,
        context: &mut Context<Self>,
    ) {
        let responses: Result<Object, RpcError> =
            answers.into_iter().map(|Answer { key, outcome, .. }| Ok((key.into(), outcome?))).collect();
        match responses {
            Ok(responses) => {
                if let Some(pending) = self.calls.get_mut(id) {
                    pending.begin_round(responses, state);
                }
                self.resume(id, context);
            }
            Err(refusal) => {
                let why = format_args!("asked a question that was refused: {}", refusal.message);
                self.finish(id, Err(Error::about(ErrorKind::Unanswered, self.name(), why)));
            }
        }
    }

    // The handshake era: the server sends a request of its own, while the call stays open.

    pub(super) fn handle_request(
        &mut self,
        id: Id,
        method: &str,
        params: Object,
        owner: Option<CallId>,
        context: &mut Context<Self>,
    ) {
        let asker = owner.and_then(|call| self.calls.get(call));
        let asker = asker.filter(|pending| self.may_ask(pending, method, &params));
        let asker = asker.map(|pending| (pending.call.id, pending.call.caller.conversation));
        let offer = capabilities::covering(&self.capabilities(), method);
        let is_advertised = offer.is_some();
        let beyond_offer = offer.and_then(|offer| undeclared(&offer, method, &params));
        let Some(live) = &mut self.live else { return };
        match asker {
            _ if method == method::PING => live.channel.respond(id, Ok(Json::EMPTY_OBJECT)),
            _ if method::only_clients_send(method) => {}
            _ if method == method::LIST_ROOTS && is_advertised => self.handle_roots_request(id, context),
            Some((call, conversation)) if live.questions.has_room() => {
                // The generation keeps an answer meant for a lost server from reaching its successor.
                let key = format!("{}-{}", self.generation.0, Json::from(&id).to_plain_text());
                live.questions.add(OpenQuestion { id, key: key.clone(), call, conversation });
                let origin =
                    if self.calls.written().nth(1).is_some() { Origin::Conversation } else { Origin::Call };
                let question =
                    Question { key, method: method.into(), params: params.into(), origin, tool: None };
                self.ask(call, vec![question], None, context);
                self.set_clocks(context);
            }
            _ if let Some(feature) = beyond_offer => {
                let why = format!("The client has not declared {feature}");
                live.channel.respond(id, Err(RpcError::new(RpcError::INVALID_PARAMS, why)));
            }
            _ if is_advertised => {
                let why =
                    "There is nobody to ask: no single caller who can answer is waiting for this server";
                live.channel.respond(id, Err(RpcError::new(RpcError::REFUSED, why)));
            }
            _ => live.channel.respond(id, Err(RpcError::method_not_found(method))),
        }
    }

    fn send_answers(&mut self, call: CallId, answers: &[Answer], context: &mut Context<Self>) {
        for Answer { key, outcome, .. } in answers {
            self.close_questions(
                |open| open.call == call && open.key == *key,
                Some(outcome.clone()),
                context,
            );
        }
    }

    pub(super) fn withdraw_questions(&mut self, call: CallId, context: &mut Context<Self>) {
        let gone = Err(RpcError::new(RpcError::REFUSED, "The caller has stopped waiting"));
        self.close_questions(|open| open.call == call, Some(gone), context);
    }

    /// The server no longer wants an answer.
    pub(super) fn forget_question(&mut self, id: Option<Id>, context: &mut Context<Self>) {
        self.close_questions(|open| Some(&open.id) == id.as_ref(), None, context);
    }

    fn close_questions(
        &mut self,
        which: impl Fn(&OpenQuestion) -> bool,
        reply: Option<Result<Json, RpcError>>,
        context: &mut Context<Self>,
    ) {
        let Some(live) = self.live.as_mut().filter(|live| live.questions.any(&which)) else { return };
        for id in live.questions.remove(which) {
            if let Some(reply) = &reply {
                live.transport().send(Frame::response(id, reply.clone()));
            }
        }
        self.set_clocks(context);
    }

    /// Any call of a conversation may be the one that is really waiting, so they all pause.
    fn set_clocks(&mut self, context: &mut Context<Self>) {
        let Some(live) = &self.live else { return };
        let is_asked = |conversation| live.questions.any(|open| open.conversation == conversation);
        self.calls.set_clocks(is_asked, Instant::now());
        self.set_timer(self.calls.next_deadline(), context);
    }
}
