//! One JSON-RPC message as a POST, and whatever comes back.

use std::rc::Rc;

use bytes::{Bytes, BytesMut};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};

use super::Link;
use super::headers::{SESSION, VERSION};
use super::request::{Reply, Request};
use super::streams::EVENT_STREAM;
use super::verdict::{Consequence, Trouble, content_type};
use crate::host::failure::Failure;
use crate::lifecycle::state::Fault;
use crate::protocol::codec::Line;
use crate::protocol::decode::{Flaw, Incoming, Unreadable, decode};
use crate::protocol::era::Revision;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::transport::TransportEvent;

const HEADER_MISMATCH: i64 = -32020;
const STATELESS_ERRORS: std::ops::RangeInclusive<i64> = -32022..=HEADER_MISMATCH;

/// The statuses with which a legacy SSE server, or a web site, turns down a POST to its address.
const NOT_STREAMABLE: [u16; 6] = [400, 404, 405, 406, 411, 501];

const EXPIRY_PHRASES: [&str; 5] =
    ["expired session", "session expired", "session not found", "unknown session", "session terminated"];

/// The request that a response or a stream belongs to.
#[derive(Clone, Copy)]
pub struct Asked {
    pub id: u64,
    pub is_initialize: bool,
}

impl Link {
    pub(super) async fn exchange(self: Rc<Self>, id: u64, frame: Frame) {
        let Frame::Request { method, .. } = &frame else { return };
        let asked = Asked { id, is_initialize: *method == method::INITIALIZE };
        let is_discovery = *method == method::DISCOVER && !self.has_listed.get();
        self.has_tried_discovery.set(self.has_tried_discovery.get() || is_discovery);
        let greeted = self.greeted.borrow().clone();
        self.is_open.cancelled().await;
        if let Some(greeted) = greeted {
            greeted.cancelled().await;
        }
        // A subscription never ends by itself, so a lost link does not wait for it.
        if *method == method::LISTEN {
            self.forget(id);
        }

        let mut outcome = self.ask(asked, &frame).await;
        if let Err(trouble) = &outcome
            && asked.is_initialize
            && self.may_be_sse(trouble)
        {
            match self.open_sse().await {
                Ok(()) => outcome = self.ask(asked, &frame).await,
                Err(verdict) if verdict.failure.fault != Fault::TRANSIENT => outcome = Err(verdict),
                Err(_) => {}
            }
        }
        if let Err(trouble) = outcome {
            let may_fall_back = is_discovery || asked.is_initialize && !self.has_tried_discovery.get();
            self.settle(id, trouble, may_fall_back, *method == method::LISTEN).await;
        }
        self.forget(id);
    }

    fn may_be_sse(&self, trouble: &Trouble) -> bool {
        trouble.status.is_some_and(|status| NOT_STREAMABLE.contains(&status.as_u16()))
            && trouble.rpc.as_ref().is_none_or(|rpc| !STATELESS_ERRORS.contains(&rpc.code))
            && self.sse_endpoint.get().is_none()
            && !self.launch.strict_redirect_headers
    }

    async fn settle(self: &Rc<Self>, id: u64, trouble: Trouble, may_fall_back: bool, is_optional: bool) {
        let Trouble { consequence, failure, status, rpc } = trouble;
        let answer =
            |error| TransportEvent::Heard(Incoming::Frame(Frame::response(Id::Number(id), Err(error))));
        let is_busy = matches!(status, Some(StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE));
        if let Fault::Transient { retry_after: Some(wait) } = failure.fault {
            self.pause(wait);
        }
        match rpc.filter(|_| !is_busy) {
            Some(error) => {
                // Our copy of the tool's schema may be out of date.
                if error.code == HEADER_MISMATCH && self.has_listed.get() {
                    let changed = Frame::notification(method::TOOLS_CHANGED, Object::new());
                    self.report(TransportEvent::Heard(Incoming::Frame(changed))).await;
                }
                self.report(answer(self.without_tokens(error))).await;
            }
            // Servers turn down the other era's opening with any status and any body.
            None if may_fall_back && status.is_some() && !is_busy && consequence != Consequence::LinkLost => {
                self.report(answer(RpcError::new(RpcError::METHOD_NOT_FOUND, self.mask(&failure.message))))
                    .await;
            }
            None if consequence == Consequence::LinkLost || !self.has_listed.get() && !is_optional => {
                if consequence != Consequence::Unknown {
                    self.bounced.borrow_mut().insert(id);
                }
                self.lose(failure);
            }
            None => {
                let may_have_run = consequence == Consequence::Unknown;
                self.report(TransportEvent::Failed { id, failure: self.masked(failure), may_have_run }).await;
            }
        }
    }

    async fn ask(self: &Rc<Self>, asked: Asked, frame: &Frame) -> Result<(), Trouble> {
        let Reply { response, had_session } = self.request(&self.posting(frame)).await?;
        if self.sse_endpoint.get().is_some() {
            return self.hear_sse_receipt(response).await;
        }
        let (status, kind, url) = (response.status(), content_type(&response), response.url().clone());
        if !status.is_success() {
            return Err(self.refusal(response, had_session).await);
        }
        if let Some(session) = response.headers().get(SESSION).filter(|_| asked.is_initialize) {
            self.session.replace(Some((url.origin(), session.clone())));
        }
        if kind == EVENT_STREAM {
            return self.follow_stream(asked, response).await;
        }
        // Whatever the type says, since servers get it wrong.
        let Some(body) = self.read_body(response).await? else {
            let flaw = Flaw::TooLarge { limit: self.endpoint.max_message_size };
            self.hear(Incoming::Unreadable(Unreadable { id: None, is_request: false, flaw }), Some(asked))
                .await;
            return Ok(());
        };
        if self.hear_all(Line::Whole(body), Some(asked)).await {
            return Ok(());
        }
        let is_page = !matches!(kind.as_str(), "" | "application/json") && status == StatusCode::OK;
        let trouble = if is_page && !self.launch.skip_preflight {
            Trouble::not_mcp(&url, &kind)
        } else {
            Trouble::unknown(format!("it answered HTTP {status} with no reply to the request"))
        };
        Err(Trouble { status: Some(status), ..trouble })
    }

    /// Sends a notification or a response. Any 2xx is success, and a failure shows in the next request.
    pub(super) async fn post(&self, frame: &Frame) {
        self.is_open.cancelled().await;
        match self.request(&self.posting(frame)).await {
            Ok(Reply { response, .. }) if response.status().is_success() => {}
            Ok(Reply { response, .. }) => {
                tracing::debug!(
                    "server '{}' refused a message: HTTP {}",
                    self.endpoint.server.name,
                    response.status()
                );
            }
            Err(Trouble { failure, .. }) => {
                tracing::debug!(
                    "server '{}' missed a message: {}",
                    self.endpoint.server.name,
                    self.masked(failure)
                );
            }
        }
    }

    fn posting(&self, frame: &Frame) -> Request {
        let mut headers = self.version_header();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if let Frame::Request { method, params, .. } = frame {
            self.mirrors.borrow().describe(method, params, &mut headers);
            // The entry's own header may name another version to open with.
            let offered = params.text("protocolVersion").filter(|_| *method == method::INITIALIZE);
            let offered = offered.filter(|_| !self.launch.headers.contains_key(VERSION.as_str()));
            headers.extend(offered.and_then(|version| Some((VERSION, version.parse().ok()?))));
        }
        let mut body = String::with_capacity(frame.size_hint());
        frame.write(&mut body);
        Request {
            method: Method::POST,
            url: self.sse_endpoint.get().cloned(),
            headers,
            body: Some(body.into()),
        }
    }

    pub(super) fn version_header(&self) -> HeaderMap {
        self.revision
            .get()
            .map(|revision| (VERSION, HeaderValue::from_static(revision.as_str())))
            .into_iter()
            .collect()
    }

    /// `None` if it is larger than the limit.
    pub(super) async fn read_body(&self, mut response: Response) -> Result<Option<Bytes>, Trouble> {
        let (mut body, url) = (BytesMut::new(), response.url().clone());
        let broken =
            |error| Trouble { consequence: Consequence::Unknown, ..Trouble::of_network(&error, &url) };
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > self.endpoint.max_message_size {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Some(body.freeze()))
    }

    /// Passes on the messages in a body or an event, and says whether the reply to `asked` was among them.
    pub(super) async fn hear_all(&self, line: Line, asked: Option<Asked>) -> bool {
        let mut was_answered = false;
        for incoming in line.decode().await {
            was_answered |= self.hear(incoming, asked).await;
        }
        was_answered
    }

    async fn hear(&self, mut incoming: Incoming, asked: Option<Asked>) -> bool {
        let id = match &mut incoming {
            Incoming::Junk(_) => return false,
            Incoming::Frame(Frame::Response { id, .. })
            | Incoming::Unreadable(Unreadable { id, is_request: false, .. }) => {
                // A reply with a useless id belongs to the POST that it came on.
                let ours = id.as_ref().and_then(Id::as_ours).or(asked.map(|asked| asked.id));
                *id = ours.map(Id::Number);
                ours
            }
            _ => None,
        };
        let is_answer = asked.is_some_and(|asked| id == Some(asked.id));
        if let Incoming::Frame(Frame::Response { outcome, .. }) = &mut incoming {
            match outcome {
                Ok(result)
                    if self.revision.get().is_none() && asked.is_none_or(|asked| asked.is_initialize) =>
                {
                    let named = result
                        .to_object()
                        .and_then(|result| Revision::parse(&result.text("protocolVersion")?));
                    self.revision.set(Some(named.unwrap_or(Revision::HANDSHAKE).min(Revision::HANDSHAKE)));
                }
                Ok(_) => {}
                Err(error) => {
                    self.notice_expiry(error);
                    *error = self.without_tokens(error.clone());
                }
            }
        }
        self.report(match asked {
            Some(Asked { id, .. }) => TransportEvent::HeardDuring { id, incoming },
            None => TransportEvent::Heard(incoming),
        })
        .await;
        // A reply that came on another stream ends the wait for it.
        if let Some(task) =
            id.filter(|_| asked.is_none() && self.sse_endpoint.get().is_none()).and_then(|id| self.forget(id))
        {
            task.abort();
        }
        is_answer
    }

    /// Said inside a reply, expiry proves nothing about the call, which keeps its error. The next one gets a
    /// new session.
    fn notice_expiry(&self, error: &RpcError) {
        let message = error.message.to_lowercase();
        if self.session.borrow().is_some() && EXPIRY_PHRASES.iter().any(|phrase| message.contains(phrase)) {
            self.lose(Failure::transient("it says that the session has expired"));
        }
    }

    fn without_tokens(&self, error: RpcError) -> RpcError {
        let Some(dialer) = self.dialer.get() else { return error };
        let is_clean = |data: &Json| dialer.authorizer.mask(data.as_str()) == data.as_str();
        let message = dialer.authorizer.mask(&error.message).into_owned();
        RpcError { code: error.code, message, data: error.data.filter(is_clean) }
    }
}

/// The JSON-RPC error in the body of an HTTP error. A REST-style `{"error": "…"}` is not one.
pub fn error_in(body: &Bytes) -> Option<RpcError> {
    memchr::memmem::find(body, br#""jsonrpc""#)?;
    decode(body.clone()).into_iter().find_map(|incoming| match incoming {
        Incoming::Frame(Frame::Response { outcome: Err(error), .. }) => Some(error),
        _ => None,
    })
}
