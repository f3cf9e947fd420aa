//! The legacy HTTP+SSE transport: one stream for all that the server says, and an address for our messages.

use std::rc::Rc;
use std::time::Duration;

use reqwest::Response;
use tokio::time::timeout;

use super::Link;
use super::events::{Bookmark, EventStream};
use super::inbound::Asked;
use super::quoting::shown;
use super::verdict::{Consequence, Trouble};
use crate::config::RemoteTransport;
use crate::host::failure::Failure;
use crate::protocol::codec::Line;
use crate::web::response::content_type;

/// How long a server that is only suspected of speaking SSE gets to name its endpoint.
const DETECTION: Duration = Duration::from_secs(5);

impl Link {
    pub(super) async fn open_sse(self: &Rc<Self>) -> Result<(), Trouble> {
        let patience = if self.launch.transport == RemoteTransport::Sse { Duration::MAX } else { DETECTION };
        let silent = |_| Trouble::unknown("its event stream named no endpoint");
        let mut stream = timeout(patience, self.find_endpoint()).await.map_err(silent)??;
        self.speaks_sse.set(true);
        let link = self.clone();
        self.spawn(async move {
            link.read_stream(&mut stream, None).await;
            // A new stream is a new session, which needs the whole handshake.
            link.lose(Failure::transient("its event stream ended"));
        });
        Ok(())
    }

    async fn find_endpoint(&self) -> Result<EventStream, Trouble> {
        let response = self.open_stream(&Bookmark::default()).await?;
        let base = response.url().clone();
        let mut stream = EventStream::new(response, self.endpoint.max_message_size, Bookmark::default());
        let announced = loop {
            let event = stream
                .next()
                .await
                .ok_or_else(|| Trouble::unknown("its event stream ended before it named an endpoint"))?;
            if let ("endpoint", Line::Whole(data)) = (event.kind.as_str(), event.data) {
                break base.join(String::from_utf8_lossy(&data).trim());
            }
        };
        let refuse = |message: String| Trouble::new(Consequence::Refused, Failure::permanent(message));
        let endpoint =
            announced.map_err(|error| refuse(format!("the endpoint that it names is not a URL: {error}")))?;
        if endpoint.origin() != base.origin() {
            let [theirs, ours] = [&endpoint, &base].map(|url| url.origin().ascii_serialization());
            return Err(refuse(format!(
                "its stream at {ours} names an endpoint on another origin, {theirs}, so nothing was sent"
            )));
        }
        self.sse_endpoint.get_or_init(|| endpoint);
        Ok(stream)
    }

    /// The reply itself comes on the stream, though some servers put it here.
    pub(super) async fn hear_sse_receipt(&self, asked: Asked, response: Response) -> Result<(), Trouble> {
        let (status, endpoint) = (response.status(), shown(response.url()));
        if status == reqwest::StatusCode::NOT_FOUND && !self.has_listed() {
            let stream = self.dialer.get().map(|dialer| shown(&dialer.url)).unwrap_or_default();
            let failure = Failure::permanent(format!(
                "its stream at {stream} names the endpoint {endpoint}, which is not found"
            ))
            .with_hint("a proxy in front of it may add a path prefix that the server does not know of");
            return Err(Trouble::new(Consequence::LinkLost, failure));
        }
        if !status.is_success() {
            return Err(self.refusal(response, true).await);
        }
        if content_type(&response) == "application/json"
            && let Ok(Some(body)) = self.read_body(response).await
            && memchr::memmem::find(&body, br#""jsonrpc""#).is_some()
        {
            self.hear_all(Line::Whole(body), Some(asked)).await;
        }
        Ok(())
    }
}
