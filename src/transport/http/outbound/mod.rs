//! One JSON-RPC message as a POST, and what becomes of it.

mod failed;
mod opening;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::opening::Opening;
use super::Parts;
use super::dialer::{Reply, Request};
use super::events::EVENT_STREAM;
use super::failure::HttpFailure;
use super::headers::{SESSION, VERSION};
use super::in_flight::Waiting;
use super::inbound::Pending;
use super::quirks::HeaderForm;
use super::streams::Streams;
use crate::api::failure::Failure;
use crate::protocol::codec::Line;
use crate::protocol::decode::{DecodeError, Incoming, Unreadable};
use crate::protocol::frame::{Frame, Id};
use crate::protocol::json::Object;
use crate::protocol::method;
use crate::protocol::outbox::Receipt;
use crate::transport::TransportEvent;
use crate::util::budget::Reservation;
use crate::util::buffer::capacity_for;
use crate::web::response::content_type;

/// How long a call whose headers were out of date waits for the new listing.
const RELISTING: Duration = Duration::from_secs(10);

/// How long a notification or a response may go unacknowledged.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(30);

pub(crate) struct Outbound {
    parts: Rc<Parts>,
    streams: Streams,
    /// Frames may leave.
    is_open: CancellationToken,
    /// Fires when `notifications/initialized` has arrived, which no later request may overtake.
    greeted: RefCell<Option<CancellationToken>>,
    opening: Opening,
}

impl Outbound {
    pub(crate) fn new(parts: Rc<Parts>, streams: Streams) -> Self {
        let (is_open, greeted, opening) = Default::default();
        Self { parts, streams, is_open, greeted, opening }
    }

    pub(crate) fn send(self: &Rc<Self>, frame: Frame, callers_headers: Option<Arc<HeaderMap>>) -> Receipt {
        match &frame {
            Frame::Request { id, .. } => {
                let id = id.as_ours().unwrap_or_default();
                self.spawn_request(id, frame, callers_headers);
                return Receipt(id);
            }
            Frame::Notification { method, params } if *method == method::CANCELLED => {
                let id = params.get("requestId").and_then(Id::read).and_then(|id| id.as_ours());
                id.and_then(|id| self.parts.in_flight.remove_request(id)).inspect(AbortHandle::abort);
                // In the stateless era, closing the stream is the cancellation.
                if self.parts.session.has_handshake() {
                    self.spawn_message(frame);
                }
            }
            _ => self.spawn_message(frame),
        }
        Receipt(0)
    }

    fn spawn_request(self: &Rc<Self>, id: u64, frame: Frame, callers_headers: Option<Arc<HeaderMap>>) {
        let (this, parts) = (self.clone(), self.parts.clone());
        let after_panic = async move || {
            parts.in_flight.remove_request(id);
            let failure = Failure::after_panic();
            parts.tasks.report(TransportEvent::Failed { id, failure, may_have_run: true }).await;
        };
        let is_ping = matches!(&frame, Frame::Request { method, .. } if *method == method::PING);
        let task = self.parts.tasks.spawn_or(async move { this.exchange(id, frame).await }, after_panic);
        self.parts.in_flight.add_request(id, Waiting { task, callers_headers, is_ping });
    }

    fn spawn_message(self: &Rc<Self>, frame: Frame) {
        let is_initialized =
            matches!(&frame, Frame::Notification { method, .. } if *method == method::INITIALIZED);
        let greeted =
            is_initialized.then(|| self.greeted.borrow_mut().insert(CancellationToken::new()).clone());
        let this = self.clone();
        self.parts.in_flight.add_message();
        self.parts.tasks.spawn(async move {
            this.post(&frame).await;
            if let Some(greeted) = greeted {
                this.streams.listen_in_background().await;
                greeted.cancel();
            }
            if this.parts.in_flight.remove_message() {
                this.parts.tasks.report(TransportEvent::Room).await;
            }
        });
    }

    async fn exchange(&self, id: u64, frame: Frame) {
        let Frame::Request { method, params, .. } = &frame else { return };
        let Parts { session, in_flight, .. } = &*self.parts;
        let pending = Pending { id, is_initialize: *method == method::INITIALIZE };
        let greeted = self.greeted.borrow().clone();
        self.is_open.cancelled().await;
        if let Some(greeted) = greeted {
            greeted.cancelled().await;
        }
        // A subscription never ends by itself, so a lost transport does not wait for it.
        let is_subscription = *method == method::LISTEN;
        if is_subscription {
            in_flight.remove_request(id);
        }

        tracing::debug!("request {id} is posted");
        let outcome = match &**method {
            method::INITIALIZE | method::DISCOVER if !session.has_listed() => {
                Box::pin(self.greet(pending, &frame)).await
            }
            method::CALL_TOOL => self.call_tool(pending, &frame, params).await,
            _ => self.request(pending, &frame).await,
        };
        if let Err(failed) = outcome {
            self.settle(id, failed, is_subscription).await;
        }
        in_flight.remove_request(id);
    }

    /// A call that is refused for its headers has not run. It goes once more if a new listing changes them.
    async fn call_tool(&self, pending: Pending, frame: &Frame, params: &Object) -> Result<(), HttpFailure> {
        let headers = || self.parts.session.headers_for(method::CALL_TOOL, params);
        let sent = headers();
        let mismatch = match self.request(pending, frame).await {
            Err(failed) if failed.is_header_mismatch() && !self.has_changed_era(&failed) => failed,
            outcome => return outcome,
        };
        if headers() == sent {
            let listed = self.parts.session.next_listing();
            let changed = Frame::notification(method::TOOLS_CHANGED, Object::new());
            self.parts.tasks.report(Incoming::Frame(changed).into()).await;
            let _ = timeout(RELISTING, listed).await;
        }
        if headers() == sent { Err(mismatch) } else { self.request(pending, frame).await }
    }

    async fn request(&self, pending: Pending, frame: &Frame) -> Result<(), HttpFailure> {
        let (Parts { sender, session, .. }, inbound) = (&*self.parts, &self.streams.inbound);
        let reply = {
            let _copy_in_body = sender.budget.requests.reserve(frame.size_hint());
            self.send_frame(frame).await?
        };
        if session.is_sse() {
            return self.streams.read_sse_receipt(pending, reply).await;
        }
        if !reply.response.status().is_success() {
            return Err(sender.refusal(reply).await);
        }
        let response = reply.response;
        let (status, kind, url) = (response.status(), content_type(&response), response.url().clone());
        if let Some(id) = response.headers().get(SESSION).filter(|_| pending.is_initialize) {
            // A clone would keep the connection's whole read buffer.
            session
                .set_id(url.origin(), HeaderValue::from_bytes(id.as_bytes()).unwrap_or_else(|_| id.clone()));
        }
        if kind == EVENT_STREAM {
            return self.streams.follow_stream(pending, response).await;
        }
        // Whatever the type says, since servers get it wrong.
        let Some((body, reservation)) = sender.read_body(response).await? else {
            let decode_error = DecodeError::TooLarge { limit: sender.endpoint.max_message_size };
            inbound
                .receive(
                    Incoming::Unreadable(Unreadable { id: None, is_request: false, decode_error }),
                    Reservation::default(),
                    Some(pending),
                )
                .await;
            return Ok(());
        };
        let is_receipt =
            status == StatusCode::ACCEPTED || matches!(&body, Line::Whole(it) if it.trim_ascii().is_empty());
        if inbound.receive_all(body, reservation, Some(pending)).await {
            return Ok(());
        }
        if is_receipt {
            // A reply that comes on the standing stream ends this task.
            self.streams.standing.ended().await;
        }
        let is_page = !matches!(kind.as_str(), "" | "application/json") && status == StatusCode::OK;
        let failed = if is_page && !sender.launch.skip_preflight {
            HttpFailure::not_mcp(&url, &kind)
        } else {
            HttpFailure::unknown(format!("it answered HTTP {status} with no reply to the request"))
        };
        Err(HttpFailure { status: Some(status), ..failed })
    }

    /// Sends a notification or a response. Any 2xx is success, and a failure shows in the next request.
    async fn post(&self, frame: &Frame) {
        self.is_open.cancelled().await;
        let sender = &self.parts.sender;
        let why = match timeout(ACKNOWLEDGEMENT, self.send_frame(frame)).await {
            Ok(Ok(Reply { response, .. })) if response.status().is_success() => return,
            Ok(Ok(Reply { response, .. })) => format!("HTTP {}", response.status()),
            Ok(Err(failed)) => sender.mask(&failed.failure.message),
            Err(_) => "it did not answer".into(),
        };
        tracing::debug!("server '{}' may have missed a message: {why}", sender.endpoint.server.name);
    }

    async fn send_frame(&self, frame: &Frame) -> Result<Reply, HttpFailure> {
        let (Parts { sender, session, .. }, standing) = (&*self.parts, &self.streams.standing);
        let note_answer = standing.on_answer();
        let reply = sender.send(&self.posting(frame, session.quirks.headers.get()), session).await?;
        note_answer();
        if reply.response.status().is_success() || session.has_listed() {
            return Ok(reply);
        }
        Ok(Box::pin(self.try_other_headers(frame, reply.response.status())).await.unwrap_or(reply))
    }

    fn posting(&self, frame: &Frame, form: HeaderForm) -> Request {
        let Parts { sender, session, in_flight, .. } = &*self.parts;
        let mut headers = session.post_headers(form);
        if let Frame::Request { method, params, .. } = frame {
            headers.extend(session.headers_for(method, params));
            // The entry's own header may name another version to open with.
            let offered = params.text("protocolVersion").filter(|_| *method == method::INITIALIZE);
            let offered = offered.filter(|_| {
                !form.no_version_on_initialize && !sender.launch.headers.contains_key(VERSION.as_str())
            });
            headers.extend(offered.and_then(|version| Some((VERSION, version.parse().ok()?))));
        }
        let mut body = String::with_capacity(capacity_for(frame.size_hint()));
        frame.write(&mut body);
        Request {
            method: Method::POST,
            url: session.sse_endpoint().cloned(),
            headers,
            callers_headers: match frame {
                Frame::Request { id, .. } => id.as_ours().and_then(|id| in_flight.callers_headers(id)),
                _ => None,
            },
            body: Some(body.into()),
            call: match frame {
                Frame::Request { id, method, .. } if method::may_write(method) => id.as_ours(),
                _ => None,
            },
        }
    }
}
