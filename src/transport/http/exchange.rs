//! One JSON-RPC message as a POST, and what becomes of it.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::time::timeout;

use super::Link;
use super::headers::{SESSION, VERSION};
use super::inbound::Asked;
use super::request::{Reply, Request};
use super::streams::EVENT_STREAM;
use super::verdict::{Consequence, Trouble};
use crate::lifecycle::state::Fault;
use crate::protocol::codec::Line;
use crate::protocol::decode::{Flaw, Incoming, Unreadable};
use crate::protocol::frame::{Frame, Id};
use crate::protocol::json::Object;
use crate::protocol::method;
use crate::transport::TransportEvent;
use crate::web::response::content_type;

/// How long a call whose headers were out of date waits for the new listing.
const RELISTING: Duration = Duration::from_secs(10);

/// How long a notification or a response may go unacknowledged.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(30);

impl Link {
    pub(super) async fn exchange(self: Rc<Self>, id: u64, frame: Frame) {
        let Frame::Request { method, params, .. } = &frame else { return };
        let asked = Asked { id, is_initialize: *method == method::INITIALIZE };
        let greeted = self.greeted.borrow().clone();
        self.is_open.cancelled().await;
        if let Some(greeted) = greeted {
            greeted.cancelled().await;
        }
        // A subscription never ends by itself, so a lost link does not wait for it.
        let is_subscription = *method == method::LISTEN;
        if is_subscription {
            self.forget(id);
        }

        let outcome = match &**method {
            method::INITIALIZE | method::DISCOVER if !self.has_listed() => self.greet(asked, &frame).await,
            method::CALL_TOOL => self.call_tool(asked, &frame, params).await,
            _ => self.ask(asked, &frame).await,
        };
        if let Err(mut trouble) = outcome {
            if !is_subscription && self.has_changed_era(&trouble) {
                (trouble.consequence, trouble.rpc) = (Consequence::LinkLost, None);
            }
            self.settle(id, trouble, !self.has_listed() && !is_subscription).await;
        }
        self.forget(id);
    }

    /// A call that is refused for its headers has not run. It goes once more if a new listing changes them.
    async fn call_tool(&self, asked: Asked, frame: &Frame, params: &Object) -> Result<(), Trouble> {
        let mirrored = || self.mirrors.borrow().describe(method::CALL_TOOL, params);
        let sent = mirrored();
        let mismatch = match self.ask(asked, frame).await {
            Err(trouble) if trouble.is_header_mismatch() && !self.has_changed_era(&trouble) => trouble,
            outcome => return outcome,
        };
        if mirrored() == sent {
            let (listings, changed) =
                (self.listings.get(), Frame::notification(method::TOOLS_CHANGED, Object::new()));
            self.report(TransportEvent::Heard(Incoming::Frame(changed))).await;
            let _ = timeout(RELISTING, self.until(|| self.listings.get() > listings)).await;
        }
        if mirrored() == sent { Err(mismatch) } else { self.ask(asked, frame).await }
    }

    /// `is_vital`: without this request there is no connection.
    async fn settle(self: &Rc<Self>, id: u64, trouble: Trouble, is_vital: bool) {
        let Trouble { consequence, failure, rpc, .. } = trouble;
        let may_have_run = consequence == Consequence::Unknown;
        if let Fault::Transient { retry_after: Some(wait) } = failure.fault {
            self.pause(wait);
        }
        if let Some(error) = rpc {
            let answer = Frame::response(Id::Number(id), Err(self.without_tokens(error)));
            self.report(TransportEvent::Heard(Incoming::Frame(answer))).await;
        } else if is_vital || consequence == Consequence::LinkLost {
            if !may_have_run {
                self.bounced.borrow_mut().insert(id);
            }
            self.lose(failure);
        } else {
            self.report(TransportEvent::Failed { id, failure: self.masked(failure), may_have_run }).await;
        }
    }

    pub(super) async fn ask(&self, asked: Asked, frame: &Frame) -> Result<(), Trouble> {
        let Reply { response, had_session, .. } = self.request(&self.posting(frame)).await?;
        if self.is_sse() {
            return self.hear_sse_receipt(asked, response).await;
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
        let why = match timeout(ACKNOWLEDGEMENT, self.request(&self.posting(frame))).await {
            Ok(Ok(Reply { response, .. })) if response.status().is_success() => return,
            Ok(Ok(Reply { response, .. })) => format!("HTTP {}", response.status()),
            Ok(Err(trouble)) => self.mask(&trouble.failure.message),
            Err(_) => "it did not answer".into(),
        };
        tracing::debug!("server '{}' may have missed a message: {why}", self.endpoint.server.name);
    }

    fn posting(&self, frame: &Frame) -> Request {
        let mut headers = self.version_header();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if let Frame::Request { method, params, .. } = frame {
            headers.extend(self.mirrors.borrow().describe(method, params));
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
}
