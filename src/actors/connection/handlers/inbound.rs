//! What the server sends.

use actix::prelude::*;
use tokio::time::Instant;

use crate::actors::connection::Connection;
use crate::api::error::Error;
use crate::api::event::{self, LogLevel, LogMessage, Progress};
use crate::api::failure::Failure;
use crate::lifecycle::breaker::BreakerEvent;
use crate::lifecycle::state::{Event, Fault};
use crate::messages::connection::{CallId, FromTransport};
use crate::protocol::decode::{DecodeError, Incoming, Unreadable};
use crate::protocol::era::meta;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::{method, task};
use crate::render::text::one_line;
use crate::transport::TransportEvent;
use crate::util::budget::Reservation;

impl Handler<FromTransport> for Connection {
    type Result = ();

    fn handle(&mut self, FromTransport { generation, event }: FromTransport, context: &mut Context<Self>) {
        if generation != self.generation || self.live.is_none() {
            return;
        }
        match event {
            TransportEvent::Received { incoming, during, reservation } => {
                self.receive(incoming, during, reservation, context)
            }
            TransportEvent::Refused { id, answer, failure } => {
                let is_repeatable = |call: &_| self.listing.is_repeatable(call);
                let call = self.calls.by_wire_id(id);
                if !call.is_some_and(|call| self.calls.repeat(call, is_repeatable, &failure, Instant::now()))
                {
                    self.handle_response(id, answer, Reservation::default(), context);
                }
            }
            TransportEvent::Failed { id, failure, may_have_run } => {
                self.notice_sleep(context);
                self.handle_failure(id, &failure, may_have_run, context)
            }
            TransportEvent::Room => {}
            TransportEvent::Closed(failure) => self.fail(failure, context),
        }
        self.advance(context);
    }
}

impl Connection {
    fn receive(
        &mut self,
        incoming: Incoming,
        during: Option<u64>,
        reservation: Reservation,
        context: &mut Context<Self>,
    ) {
        if let Some(live) = &mut self.live {
            live.last_received = Instant::now();
        }
        let owner = |this: &Self, params: &Object| match (task::related(params), during) {
            (Some(task), _) => this.call_of_task(&task).or_else(|| this.calls.by_wire_id(during?)),
            (None, Some(id)) => this.calls.by_wire_id(id),
            (None, None) => this.live.as_ref()?.likely_call(&this.calls),
        };
        match incoming {
            Incoming::Frame(Frame::Response { id, outcome }) => {
                match (id.and_then(|id| id.as_ours()), outcome) {
                    (Some(id), outcome) => {
                        self.live.iter_mut().for_each(|live| live.abandoned.settle(id));
                        self.handle_response(id, outcome, reservation, context)
                    }
                    (None, Err(error)) => {
                        self.note_stray(&format!("it sent an error for no request: {error}"))
                    }
                    (None, Ok(_)) => self.note_stray("it sent a result for no request"),
                }
            }
            Incoming::Frame(Frame::Request { id, method, params }) => {
                let owner = owner(self, &params);
                if let Some(pending) = owner.and_then(|call| self.calls.get(call)) {
                    pending.call.caller.hold(reservation);
                }
                self.handle_request(id, &method, params, owner, context)
            }
            Incoming::Frame(Frame::Notification { method, params }) => match &*method {
                method::PROGRESS => self.handle_progress(params),
                method::LOG => self.handle_log(&params, owner(self, &params)),
                method::TASK_CHANGED | method::TASK_STATUS => self.handle_task_change(params),
                method::TOOLS_CHANGED => self.owe_refresh(context),
                method::PROMPTS_CHANGED => {
                    self.emit(|| event::Event::Prompts { server: self.name().clone() })
                }
                method::RESOURCES_CHANGED => {
                    self.emit(|| event::Event::Resources { server: self.name().clone() })
                }
                method::RESOURCE_UPDATED => {
                    if let Some(uri) = params.text("uri") {
                        self.emit(|| event::Event::ResourceUpdated {
                            server: self.name().clone(),
                            uri: (*uri).into(),
                        });
                    }
                }
                method::CANCELLED => {
                    let id = params.get("requestId").and_then(Id::read);
                    self.end_stream(id.as_ref());
                    self.forget_question(id, context);
                }
                method::ELICITED => self.announce(&method, &params),
                other if method::is_of_extension(other) => {
                    match owner(self, &params).and_then(|it| self.calls.get(it)) {
                        Some(pending) => {
                            pending.call.caller.handle_notification(&Frame::Notification { method, params })
                        }
                        None if self.calls.written().next().is_none() && task::related(&params).is_none() => {
                            self.announce(&method, &params)
                        }
                        // It may be about any client's call, and must not reach the others.
                        None => {}
                    }
                }
                _ => {}
            },
            Incoming::Unreadable(unreadable) => self.handle_unreadable(unreadable, context),
            Incoming::Junk(_) => {}
        }
    }

    fn announce(&self, method: &str, params: &Object) {
        let server = self.name();
        self.emit(|| event::Event::Notification {
            server: server.clone(),
            method: method.into(),
            params: params.clone().into(),
        });
    }

    fn handle_response(
        &mut self,
        id: u64,
        outcome: Result<Json, RpcError>,
        reservation: Reservation,
        context: &mut Context<Self>,
    ) {
        let Some(call) = self.calls.by_wire_id(id) else {
            // If it is not one of our own either, its caller has left.
            outcome.iter().for_each(|result| self.cancel_orphan(result));
            return self.live.iter().for_each(|live| live.channel.deliver(id, outcome.clone()));
        };
        if let Some(pending) = self.calls.get(call) {
            pending.call.caller.hold(reservation);
        }
        self.note_answer(call, context);
        match outcome {
            _ if self.calls.has_tasks() && self.calls.task(call).is_some() => {
                self.handle_task_reply(call, outcome, context)
            }
            Ok(result) => self.handle_result(call, result, context),
            Err(error) => self.finish(call, Err(Error::from_server(self.name(), error))),
        }
    }

    /// One request has failed on a transport that goes on.
    fn handle_failure(
        &mut self,
        id: u64,
        failure: &Failure,
        may_have_run: bool,
        context: &mut Context<Self>,
    ) {
        let Some(live) = &self.live else { return };
        let Some(call) = self.calls.by_wire_id(id) else {
            return live.channel.fail(id, failure, may_have_run);
        };
        let now = Instant::now();
        // A server that names a wait is given that wait, in place of a probe and the breaker.
        if failure.fault == Fault::TRANSIENT {
            self.record_failure(call, now, context);
        }
        self.last_failure = Some(failure.clone());
        if self.calls.task(call).is_some() {
            self.retry_task_request(call, failure, context);
        } else if may_have_run {
            self.calls.repeat_or_give_up(call, |call| self.listing.is_repeatable(call), failure, now);
        } else {
            self.calls.refuse(call, Error::unavailable(self.name(), failure), now);
        }
    }

    /// Any answer to a call shows a working server, whatever it says.
    fn note_answer(&mut self, call: CallId, context: &mut Context<Self>) {
        if !self.crashes.is_empty()
            && let Some(pending) = self.calls.get(call)
        {
            self.crashes.acquit(&pending.call.suspect());
        }
        if let Some(live) = &self.live {
            self.step_breaker(BreakerEvent::ServerAnswered, live.last_received);
        }
        if !self.lifecycle.is_proven() {
            self.apply(Event::Proven, context);
        }
    }

    fn handle_unreadable(
        &mut self,
        Unreadable { id, is_request, decode_error }: Unreadable,
        context: &mut Context<Self>,
    ) {
        let Some(live) = &self.live else { return };
        let error = RpcError::new(RpcError::INVALID_REQUEST, format!("the message is {decode_error}"));
        let call = match (id, is_request) {
            (Some(id), true) => return live.channel.respond(id, Err(error)),
            (None, true) => None,
            (Some(id), false) => id.as_ours().and_then(|id| {
                live.channel.deliver(id, Err(error));
                self.calls.by_wire_id(id)
            }),
            (None, false) => {
                self.only_call().filter(|_| matches!(decode_error, DecodeError::TooLarge { .. }))
            }
        };
        let Some(call) = call else {
            return self.note_stray(&format!("it sent a message that is {decode_error}"));
        };
        self.note_answer(call, context);
        self.finish(call, Err(Error::unreadable(self.name(), decode_error)));
    }

    fn only_call(&self) -> Option<CallId> {
        let mut calls = self.calls.written().map(|pending| pending.call.id);
        calls.next().filter(|_| calls.next().is_none())
    }

    fn note_stray(&mut self, what: &str) {
        let what = self.quotable(what);
        tracing::debug!("server '{}': {}", self.name(), one_line(&what));
        if let Some(live) = &mut self.live {
            live.stray_error = Some(what);
        }
    }

    fn handle_progress(&mut self, params: Object) {
        let token = params.get(meta::PROGRESS_TOKEN).and_then(Id::read).and_then(|token| token.as_ours());
        let progress = Progress::read(self.name(), task::relate(params, None));
        if let (Some(live), Some(token)) = (&mut self.live, token) {
            live.abandoned.handle_progress(token);
        }
        let of_task = |token| self.calls.tasks(|task| task.progress_token == Some(token)).next();
        let call = token.and_then(|token| self.calls.by_wire_id(token).or_else(|| of_task(token)));
        let Some(pending) = call.and_then(|call| self.calls.get_mut(call)) else { return };
        tracing::debug!(parent: &pending.call.span, "has made progress");
        pending.deadline.handle_progress(Instant::now());
        pending.task.iter_mut().for_each(|task| task.polls = None);
        if let Some(progress) = progress {
            pending.call.caller.handle_progress(&progress);
            self.emit(|| event::Event::Progress(progress.clone()));
        }
    }

    fn handle_log(&mut self, params: &Object, owner: Option<CallId>) {
        let message = LogMessage::read(self.name(), params, &self.endpoint.server.redactor);
        let line = || one_line(&format!("{}: {}", message.source(), message.text));
        match message.level {
            LogLevel::Debug => tracing::debug!(target: "hermes_mcp::server", "{}", line()),
            LogLevel::Info | LogLevel::Notice => tracing::info!(target: "hermes_mcp::server", "{}", line()),
            LogLevel::Warning => tracing::warn!(target: "hermes_mcp::server", "{}", line()),
            _ => tracing::error!(target: "hermes_mcp::server", "{}", line()),
        }
        if let Some(pending) = owner.and_then(|call| self.calls.get(call)) {
            pending.call.caller.handle_log(&message);
        }
        self.emit(|| event::Event::Log(message.clone()));
    }
}
