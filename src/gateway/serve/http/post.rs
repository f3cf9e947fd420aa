//! A POST to an MCP endpoint: its body is read within limits, and served in the era that it speaks.

use std::sync::Arc;

use axum::extract::Request as HttpRequest;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::sync::oneshot;

use super::clients::{SESSION, SessionGuard};
use super::responses::{Refusal, ResponseOutbox, stateless_status};
use super::{Gateway, body, header_check};
use crate::gateway::calls::request::Request;
use crate::gateway::replies;
use crate::gateway::service::Service;
use crate::gateway::session::Session;
use crate::protocol::codec::Line;
use crate::protocol::decode::{Incoming, Unreadable};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::method;
use crate::util::budget::Reservation;

impl Gateway {
    pub(super) async fn post(
        &self,
        service: Arc<Service>,
        request: HttpRequest,
    ) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let headers = &head.headers;
        let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            return Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Type must be application/json",
            ));
        }
        let (limit, budget) = (self.endpoints.max_message_size(), self.hub.budget());
        let pool = self.clients.request_pool(headers).unwrap_or_else(|| budget.requests.for_new_peer());
        let (body, mut reservation) = body::read(body, limit, self.limits.stall, &pool).await?;
        let mut messages = Line::Whole(body).decode().await;
        let response_outbox = ResponseOutbox::new(&budget.replies);
        if !takes_streams(headers) {
            response_outbox.outbox.close();
        }
        if let [Incoming::Frame(Frame::Request { id, method, params })] = &mut messages[..] {
            let (id, mut request) =
                (id.clone(), Request::new(method.clone(), std::mem::take(params), reservation));
            let refuse = |error| Refusal::bad_request(Some(id.clone()), error);
            if header_check::is_stateless(headers, &request).map_err(refuse)? {
                header_check::check(headers, &mut request, &service.hub).await.map_err(refuse)?;
                return Ok(serve_stateless(service, id, request, response_outbox).await);
            }
            if request.method == method::INITIALIZE {
                return self.initialize(service, id, request, response_outbox).await;
            }
            (*params, reservation) = (request.params, request.reservation);
        }
        if let Some(refusal) = unreadable(&messages) {
            // A call may be waiting for this answer, and need not wait any longer.
            if let (Ok(session_guard), Some(answer @ Incoming::Unreadable(_))) =
                (self.clients.session_guard(&service, headers), messages.pop())
            {
                session_guard.session().handle(answer, reservation, &response_outbox.outbox, drop);
            }
            return Err(refusal);
        }
        let is_notification =
            |message: &Incoming| matches!(message, Incoming::Frame(Frame::Notification { .. }));
        if messages.iter().all(is_notification) && !headers.contains_key(SESSION) {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        Ok(serve_in_session(
            self.clients.session_guard(&service, headers)?,
            messages,
            reservation,
            response_outbox,
        )
        .await)
    }

    async fn initialize(
        &self,
        service: Arc<Service>,
        id: Id,
        request: Request,
        response_outbox: ResponseOutbox,
    ) -> Result<Response, Refusal> {
        let session = Session::on_http(service);
        let reply = async { session.begin(&id, request, &response_outbox.outbox)?.reply().await }.await;
        let key = reply.is_ok().then(|| self.clients.admit(session)).transpose()?;
        let mut response = response_outbox.json(StatusCode::OK, &Frame::response(id, reply));
        response.headers_mut().extend(key.map(|key| (SESSION, key)));
        Ok(response)
    }
}

/// The request lives in its response, so a client that leaves has cancelled it.
async fn serve_stateless(
    service: Arc<Service>,
    id: Id,
    request: Request,
    response_outbox: ResponseOutbox,
) -> Response {
    let revoked = service.revoked.clone();
    let work = match &*request.method {
        method::INITIALIZE => Err(RpcError::method_not_found(method::INITIALIZE)),
        _ => Session::on_http(service).begin(&id, request, &response_outbox.outbox),
    };
    let reply = async move {
        let reply = revoked.run_until_cancelled(async { work?.reply().await }).await;
        let reply = reply.unwrap_or_else(|| Err(replies::revoked()));
        Some(Frame::response(id, reply))
    };
    response_outbox.respond(Box::pin(reply), stateless_status, ResponseOutbox::stream).await
}

/// Requests live in the session, so they go on if the client's connection breaks.
async fn serve_in_session(
    session_guard: SessionGuard,
    messages: Vec<Incoming>,
    mut reservation: Reservation,
    response_outbox: ResponseOutbox,
) -> Response {
    let mut replies = Vec::new();
    for message in messages {
        let (deliver, reply) = oneshot::channel();
        if let Incoming::Frame(Frame::Request { id, .. }) = &message {
            replies.push((id.clone(), reply));
        }
        let reservation = reservation.split_off(message.size_hint());
        session_guard
            .session()
            .handle(message, reservation, &response_outbox.outbox, move |frame| _ = deliver.send(frame));
    }
    let Some((id, last)) = replies.pop() else { return StatusCode::ACCEPTED.into_response() };
    let (outbox, resumable) = (response_outbox.outbox.clone(), session_guard.resumable_streams());
    let last = async move {
        // Only a batch has more than one.
        for (_, reply) in replies {
            reply.await.iter().for_each(|frame| _ = outbox.push(frame));
        }
        let is_revoked = || session_guard.session().service.revoked.is_cancelled();
        last.await.ok().or_else(|| is_revoked().then(|| Frame::response(id, Err(replies::revoked()))))
    };
    let stream = |response_outbox: ResponseOutbox, first, last| match resumable {
        Some(streams) => streams.open(response_outbox, first, last),
        None => response_outbox.stream(first, last),
    };
    response_outbox.respond(Box::pin(last), |_| StatusCode::OK, stream).await
}

fn unreadable(messages: &[Incoming]) -> Option<Refusal> {
    let not_json = || Refusal::bad_request(None, replies::not_a_message());
    let refusal = |message: &Incoming| match message {
        Incoming::Frame(Frame::Notification { method, .. }) if method::only_clients_send(method) => {
            Some(Refusal::new(StatusCode::BAD_REQUEST, "A request needs an `id`, which must not be null"))
        }
        Incoming::Frame(_) => None,
        Incoming::Junk(_) => Some(not_json()),
        Incoming::Unreadable(Unreadable { id, is_request, decode_error }) => {
            Some(Refusal::bad_request(id.clone().filter(|_| *is_request), replies::unreadable(*decode_error)))
        }
    };
    messages.iter().find_map(refusal).or_else(|| messages.is_empty().then(not_json))
}

/// A client that takes only JSON goes without progress, logs and questions.
fn takes_streams(headers: &HeaderMap) -> bool {
    let takes = |kinds: &str| ["text/event-stream", "text/*", "*/*"].iter().any(|kind| kinds.contains(kind));
    !headers.contains_key(ACCEPT)
        || headers.get_all(ACCEPT).iter().any(|kinds| kinds.to_str().is_ok_and(takes))
}
