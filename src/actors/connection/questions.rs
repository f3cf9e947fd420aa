//! A server's questions in the middle of a call. Both eras reach the caller in one form.

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Connection;
use super::ledger::{PendingCall, Phase};
use crate::api::error::{Error, ErrorKind};
use crate::api::question::{Answer, Origin, Question};
use crate::messages::connection::{CallId, Resume, Step};
use crate::protocol::decode::DecodeError;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method::{self, undeclared};

const MAX_OPEN_QUESTIONS: usize = 64;
const MAX_ROUNDS: u32 = 64;

/// A larger result is searched for the word before it is parsed, to keep that work off the actors' thread.
const ALWAYS_PARSED: usize = 1 << 20;

/// A handshake-era server's request, which waits for a caller's answer.
pub struct Open {
    id: Id,
    key: String,
    call: CallId,
    conversation: u64,
}

impl Handler<Resume> for Connection {
    type Result = ();

    fn handle(&mut self, Resume { id, answers }: Resume, context: &mut Context<Self>) {
        match self.ledger.get(id).map(PendingCall::phase).cloned() {
            Some(Phase::Approving) => self.handle_approval(id, &answers, context),
            Some(Phase::Asking { state }) => self.begin_next_round(id, answers, state, context),
            phase => {
                self.relay_answers(id, &answers, context);
                if let (None, Some(successor)) = (phase, &self.successor) {
                    successor.resume.do_send(Resume { id, answers });
                }
            }
        }
        self.advance(context);
    }
}

impl Connection {
    /// Passes questions to the caller, with a new channel for whatever follows them.
    pub(super) fn ask(
        &mut self,
        id: CallId,
        questions: Vec<Question>,
        state: Option<Json>,
        context: &mut Context<Self>,
    ) {
        let Some(entry) = self.ledger.get_mut(id) else { return };
        let (reply, next) = oneshot::channel();
        let _ = std::mem::replace(&mut entry.call.reply, reply).send(Step::Asks { questions, state, next });
        entry.deadline.pause(Instant::now());
        self.arm(id, context);
    }

    /// Puts a call that was waiting for its caller back in line.
    pub(super) fn carry_on(&mut self, id: CallId, context: &mut Context<Self>) {
        if let Some(entry) = self.ledger.get_mut(id) {
            entry.deadline.resume(Instant::now());
        }
        self.ledger.hold(id);
        self.arm(id, context);
    }

    fn may_ask(&self, entry: &PendingCall, method: &str, params: &Object) -> bool {
        let capabilities =
            self.permitted(entry.call.caller.capabilities.as_ref()).to_object().unwrap_or_default();
        let offer = method::capability_for(method).and_then(|name| capabilities.object(name));
        offer.is_some_and(|offer| undeclared(&offer, method, params).is_none())
    }

    // The stateless era: the request ends with its questions, and is sent again with the answers.

    pub(super) fn handle_result(&mut self, id: CallId, result: Json, context: &mut Context<Self>) {
        let is_stateless =
            self.listing.as_ref().is_some_and(|listing| listing.server_info.revision.is_stateless());
        let may_ask =
            is_stateless && (result.len() <= ALWAYS_PARSED || result.as_str().contains("input_required"));
        let scoped_servers = may_ask.then(|| result.to_object()).flatten().unwrap_or_default();
        match scoped_servers.text("resultType").as_deref() {
            None | Some("complete") => self.finish(id, Ok(result)),
            Some("input_required") => match self.questions_in(id, &scoped_servers) {
                Ok(questions) => {
                    let state = scoped_servers.get("requestState").cloned();
                    self.ledger.set_phase(id, Phase::Asking { state: state.clone() });
                    self.ask(id, questions, state, context);
                }
                Err(error) => self.finish(id, Err(error)),
            },
            Some(_) => self.finish(id, Err(Error::unreadable(self.name(), DecodeError::Malformed))),
        }
    }

    fn questions_in(&self, id: CallId, result: &Object) -> Result<Vec<Question>, Error> {
        let questions = Question::read_all(&result.object("inputRequests").unwrap_or_default())
            .filter(|questions| !questions.is_empty() || result.get("requestState").is_some());
        let (questions, entry) = questions
            .zip(self.ledger.get(id))
            .ok_or_else(|| Error::unreadable(self.name(), DecodeError::Malformed))?;
        let why = match questions.iter().find(|question| {
            !self.may_ask(entry, &question.method, &question.params.to_object().unwrap_or_default())
        }) {
            Some(question) => format!(
                "needs an answer to `{}`, which its caller cannot give",
                self.quotable(&question.method)
            ),
            None if questions.len() > MAX_OPEN_QUESTIONS => {
                format!("asked more than {MAX_OPEN_QUESTIONS} questions at once")
            }
            None if entry.rounds >= MAX_ROUNDS => format!("still wanted input after {MAX_ROUNDS} rounds"),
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
            answers.into_iter().map(|Answer { key, outcome }| Ok((key.into(), outcome?))).collect();
        let (responses, entry) = match (responses, self.ledger.get_mut(id)) {
            (Ok(responses), Some(entry)) => (responses, entry),
            (Err(refusal), _) => {
                let why = format_args!("asked a question that was refused: {}", refusal.message);
                return self.finish(id, Err(Error::about(ErrorKind::Unanswered, self.name(), why)));
            }
            (_, None) => return,
        };
        entry.rounds += 1;
        let params = &mut entry.call.params;
        params.retain(|key, _| key != "inputResponses" && key != "requestState");
        if !responses.is_empty() {
            params.set("inputResponses", responses);
        }
        if let Some(state) = state {
            params.set("requestState", state);
        }
        self.carry_on(id, context);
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
        let asker = owner.and_then(|call| self.ledger.get(call));
        let asker = asker.filter(|entry| self.may_ask(entry, method, &params));
        let asker = asker.map(|entry| (entry.call.id, entry.call.caller.conversation));
        let offer =
            method::capability_for(method).and_then(|name| self.capabilities().to_object()?.object(name));
        let is_advertised = offer.is_some();
        let beyond_offer = offer.and_then(|offer| undeclared(&offer, method, &params));
        let Some(live) = &mut self.live else { return };
        match asker {
            _ if method == method::PING => live.channel.respond(id, Ok(Json::EMPTY_OBJECT)),
            _ if method::only_clients_send(method) => {}
            _ if method == method::LIST_ROOTS && is_advertised => self.handle_roots_request(id, context),
            Some((call, conversation)) if live.questions.len() < MAX_OPEN_QUESTIONS => {
                // The generation keeps an answer meant for a lost server from reaching its successor.
                let key = format!("{}-{}", self.generation.0, Json::from(&id).to_plain_text());
                live.questions.push(Open { id, key: key.clone(), call, conversation });
                let origin =
                    if self.ledger.written().nth(1).is_some() { Origin::Conversation } else { Origin::Call };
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

    /// The call that a message without an id most likely belongs to. Never a guess between conversations.
    pub(super) fn likely_call(&self) -> Option<CallId> {
        let candidates = || self.ledger.written().filter(|entry| !method::never_asks(&entry.call.method));
        let first = candidates().next()?;
        let conversation = first.call.caller.conversation;
        if candidates().any(|entry| entry.call.caller.conversation != conversation)
            || self.live.as_ref()?.abandoned.has_other_than(conversation)
        {
            return None;
        }
        let is_asking = |entry: &&PendingCall| {
            self.live.iter().flat_map(|live| &live.questions).any(|open| open.call == entry.call.id)
        };
        Some(candidates().find(|entry| !is_asking(entry)).unwrap_or(first).call.id)
    }

    fn relay_answers(&mut self, call: CallId, answers: &[Answer], context: &mut Context<Self>) {
        for Answer { key, outcome } in answers {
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
        which: impl Fn(&Open) -> bool,
        reply: Option<Result<Json, RpcError>>,
        context: &mut Context<Self>,
    ) {
        let Some(live) = self.live.as_mut().filter(|live| live.questions.iter().any(&which)) else { return };
        for open in live.questions.extract_if(.., |open| which(open)) {
            if let Some(reply) = &reply {
                live.channel.transport().send(Frame::response(open.id, reply.clone()));
            }
        }
        self.set_clocks(context);
    }

    /// Any call of a conversation may be the one that is really waiting, so they all pause.
    fn set_clocks(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        for id in self.ledger.written().map(|entry| entry.call.id).collect::<Vec<_>>() {
            let (Some(live), Some(entry)) = (&self.live, self.ledger.get_mut(id)) else { continue };
            if live.questions.iter().any(|open| open.conversation == entry.call.caller.conversation) {
                entry.deadline.pause(now);
            } else {
                entry.deadline.resume(now);
            }
            self.arm(id, context);
        }
    }
}
