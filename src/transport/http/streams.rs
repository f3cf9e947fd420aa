//! The event streams of Streamable HTTP: a request's own, its resumption, and the optional standing one.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Link;
use super::events::{Bookmark, EventStream};
use super::inbound::Asked;
use super::request::{Reply, Request};
use super::verdict::{Consequence, Trouble};
use crate::protocol::codec::Line;
use crate::web::response::content_type;

pub const EVENT_STREAM: &str = "text/event-stream";

/// The wait before a stream is opened again, unless the server has named one.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A stream that lasted this long was cut for being idle, and is opened again without delay.
const STEADY: Duration = Duration::from_secs(10);

/// How many resumptions in a row may bring nothing.
const MAX_IDLE_RESUMPTIONS: u32 = 4;

/// A stream that ends this soon after its reply leaves its connection fit for reuse.
const STREAM_END: Duration = Duration::from_millis(500);

/// How long requests wait for the standing stream, on which the server may want to answer them.
const HEAD_START: Duration = Duration::from_millis(100);

impl Link {
    /// Reads a request's stream until its reply. If it ends early it is resumed, but never posted again.
    pub(super) async fn follow_stream(&self, asked: Asked, response: Response) -> Result<(), Trouble> {
        let (mut response, mut bookmark, mut idle_resumptions) = (Some(response), Bookmark::default(), 0);
        loop {
            idle_resumptions += 1;
            if let Some(response) = response {
                let mut stream = EventStream::new(response, self.endpoint.max_message_size, bookmark.clone());
                if self.read_stream(&mut stream, Some(asked)).await {
                    self.forget(asked.id);
                    let _ = timeout(STREAM_END, self.read_stream(&mut stream, None)).await;
                    return Ok(());
                }
                // A server that names a pause has asked to be polled.
                if stream.parser.bookmark != bookmark || bookmark.retry.is_some() {
                    idle_resumptions = 0;
                }
                bookmark = stream.parser.bookmark;
            }
            let is_resumable =
                bookmark.last_id.is_some() && (self.revision.get().is_some() || asked.is_initialize);
            if !is_resumable || idle_resumptions > MAX_IDLE_RESUMPTIONS {
                return Err(Trouble::unknown("its event stream ended before the reply"));
            }
            sleep(bookmark.retry.unwrap_or(SHORTEST_PAUSE * (1 << idle_resumptions)).max(SHORTEST_PAUSE))
                .await;
            response = match self.open_stream(&bookmark).await {
                Ok(response) => Some(response),
                Err(trouble) if is_final(&trouble) => {
                    return Err(Trouble::unknown(format!(
                        "its event stream ended before the reply, and {}",
                        trouble.failure
                    )));
                }
                Err(trouble) => {
                    sleep(trouble.retry_after()).await;
                    None
                }
            };
        }
    }

    /// Says whether the reply to `asked` came. Otherwise the stream has ended.
    pub(super) async fn read_stream(&self, stream: &mut EventStream, asked: Option<Asked>) -> bool {
        while let Some(event) = stream.next().await {
            let is_message = matches!(event.kind.as_str(), "" | "message" | "error")
                || matches!(event.data, Line::Skipped(_));
            if is_message && self.hear_all(event.data, asked).await {
                return true;
            }
        }
        false
    }

    pub(super) async fn open_stream(&self, bookmark: &Bookmark) -> Result<Response, Trouble> {
        let mut headers = self.version_header();
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        if let Some(Ok(id)) = bookmark.last_id.as_deref().map(HeaderValue::from_bytes) {
            headers.insert("last-event-id", id);
        }
        let Reply { response, .. } =
            self.request(&Request { method: Method::GET, url: None, headers, body: None }).await?;
        let status = response.status();
        match content_type(&response) {
            _ if !status.is_success() => Err(self.refusal(response, false).await),
            kind if kind == EVENT_STREAM => Ok(response),
            kind if kind == "text/html" => {
                Err(Trouble { status: Some(status), ..Trouble::not_mcp(response.url(), &kind) })
            }
            _ => {
                Err(Trouble { status: Some(status), ..Trouble::unknown("it answered with no event stream") })
            }
        }
    }

    /// Keeps open the stream on which a handshake-era server speaks unasked, if it has one.
    pub(super) async fn listen_in_background(self: &Rc<Self>) {
        if self.is_sse() {
            return;
        }
        let (link, tried) = (self.clone(), CancellationToken::new());
        let first_try = tried.clone();
        self.spawn(async move {
            let (mut bookmark, mut pause) = (Bookmark::default(), SHORTEST_PAUSE);
            loop {
                let (began, opened) = (Instant::now(), link.open_stream(&bookmark).await);
                tried.cancel();
                match opened {
                    Ok(response) => {
                        let mut stream = EventStream::new(response, link.endpoint.max_message_size, bookmark);
                        link.read_stream(&mut stream, None).await;
                        bookmark = stream.parser.bookmark;
                    }
                    // It may only have forgotten that event.
                    Err(trouble) if is_final(&trouble) && bookmark.last_id.take().is_none() => return,
                    Err(trouble) => sleep(trouble.retry_after()).await,
                }
                pause =
                    if began.elapsed() > STEADY { SHORTEST_PAUSE } else { (pause * 4).min(LONGEST_PAUSE) };
                sleep(pause.max(bookmark.retry.unwrap_or_default())).await;
            }
        });
        let _ = timeout(HEAD_START, first_try.cancelled()).await;
    }
}

/// Whether asking for the stream again would get the same answer. A conflict means that the server has not
/// yet noticed the end of the old one.
fn is_final(Trouble { status, consequence, .. }: &Trouble) -> bool {
    match *status {
        Some(StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS) => false,
        Some(status) => !status.is_server_error() || status == StatusCode::NOT_IMPLEMENTED,
        None => *consequence == Consequence::Refused,
    }
}
