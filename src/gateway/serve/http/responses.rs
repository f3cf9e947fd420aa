//! The three shapes of a response: one JSON message, a stream of them, or a refusal.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{Stream, iter, unfold};
use tokio::time::timeout;

use crate::auth::Challenge;
use crate::gateway::replies::{HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::outbox::{Outbox, Receipt};
use crate::util::budget::Pool;

/// Proxies cut a stream that stays silent, and only a write shows that its reader has gone.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// A larger body is sent from the buffer that it was read into.
const COPIED_BODY: usize = 64 << 10;

/// A request that is not served, for a reason that HTTP has a status for.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    id: Option<Id>,
    error: RpcError,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, id: None, error: RpcError::new(RpcError::INVALID_REQUEST, message) }
    }

    pub(crate) fn bad_request(id: Option<Id>, error: RpcError) -> Self {
        Self { status: StatusCode::BAD_REQUEST, id, error }
    }

    pub(crate) fn unavailable(id: Option<Id>, error: RpcError) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, id, error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response =
            json(self.status, &Frame::Response { id: self.id, outcome: Err(self.error) }, Outbox::default);
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, Challenge::OF_GATEWAY)),
            StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "POST")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// A large one is sent through `outbox`.
fn json(status: StatusCode, frame: &Frame, outbox: impl FnOnce() -> Outbox) -> Response {
    let kind = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    if frame.size_hint() <= COPIED_BODY {
        let mut body = String::with_capacity(frame.size_hint());
        frame.write(&mut body);
        return (status, kind, Body::from(body)).into_response();
    }
    let outbox = outbox();
    let Receipt(before_newline) = outbox.push(frame);
    outbox.close();
    let pieces = unfold(outbox, async |outbox| Some((Ok::<_, Infallible>(outbox.take().await?), outbox)));
    (status, kind, [(CONTENT_LENGTH, before_newline + 1)], Body::from_stream(pieces)).into_response()
}

/// The stateless era gives some errors a status of their own.
pub(crate) fn stateless_status(reply: &Frame) -> StatusCode {
    match reply {
        Frame::Response { outcome: Err(error), .. } => match error.code {
            RpcError::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
            HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        },
        _ => StatusCode::OK,
    }
}

/// The outbox of one response. Once nobody can read it, it takes no more notifications or questions.
pub(crate) struct ResponseOutbox {
    pub outbox: Arc<Outbox>,
    pub replies: Pool,
}

/// The reply. Without one, a stream just ends.
pub(crate) type LastMessage = BoxFuture<'static, Option<Frame>>;

impl ResponseOutbox {
    pub(crate) fn new(replies: &Pool) -> Self {
        Self { outbox: Arc::new(Outbox::of_events().counted_in(replies)), replies: replies.clone() }
    }

    pub(crate) fn json(&self, status: StatusCode, frame: &Frame) -> Response {
        json(status, frame, || Outbox::default().counted_in(&self.replies))
    }

    /// What is queued next, or a comment if that takes long. `None` once closed and empty.
    pub(super) async fn next(&self) -> Option<Bytes> {
        timeout(HEARTBEAT, self.outbox.take()).await.unwrap_or(Some(Bytes::from_static(b":\n\n")))
    }

    pub(super) fn end_with(&self, last: Option<Frame>) {
        last.inspect(|frame| _ = self.outbox.push(frame));
        self.outbox.close();
    }

    /// Plain JSON if the reply is the first thing to say, and a `stream` from the moment that anything else is.
    pub(crate) async fn respond(
        self,
        mut reply: LastMessage,
        status: fn(&Frame) -> StatusCode,
        stream: impl FnOnce(Self, Option<Bytes>, LastMessage) -> Response,
    ) -> Response {
        let first = tokio::select! {
            biased;
            Some(first) = self.next() => first,
            frame = &mut reply => match frame {
                Some(frame) if self.outbox.is_empty() => return self.json(status(&frame), &frame),
                frame => return stream(self, None, Box::pin(async { frame })),
            },
        };
        stream(self, Some(first), reply)
    }

    /// Streams what is queued until `last` gives the final message. If the client leaves, `last` is dropped.
    pub(crate) fn stream(self, first: Option<Bytes>, last: LastMessage) -> Response {
        let events = unfold((self, Some(last)), async |(response_outbox, mut last)| {
            while let Some(pending) = &mut last {
                tokio::select! {
                    biased;
                    Some(chunk) = response_outbox.next() => return Some((chunk, (response_outbox, last))),
                    frame = pending => {
                        response_outbox.end_with(frame);
                        last = None;
                    }
                }
            }
            Some((response_outbox.outbox.take().await?, (response_outbox, last)))
        });
        event_stream(iter(first).chain(events))
    }
}

pub(super) fn event_stream(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let headers = [
        (CONTENT_TYPE, "text/event-stream"),
        (CACHE_CONTROL, "no-cache"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}

impl Drop for ResponseOutbox {
    fn drop(&mut self) {
        self.outbox.abandon();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::json::Json;

    async fn body_of_slow_reply(response_outbox: ResponseOutbox) -> Bytes {
        let reply = async {
            tokio::time::sleep(HEARTBEAT * 5 / 2).await;
            Some(Frame::response(Id::Number(1), Ok(Json::EMPTY_OBJECT)))
        };
        let response =
            response_outbox.respond(Box::pin(reply), stateless_status, ResponseOutbox::stream).await;
        axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reply_is_preceded_by_heartbeats_if_the_client_takes_a_stream() {
        let reply = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
        assert_eq!(
            body_of_slow_reply(ResponseOutbox::new(&Pool::default())).await,
            format!(":\n\n:\n\nevent: message\ndata: {reply}\n\n")
        );

        let json_only = ResponseOutbox::new(&Pool::default());
        json_only.outbox.close();
        assert_eq!(body_of_slow_reply(json_only).await, reply);
    }
}
