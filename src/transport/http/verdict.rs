//! What a failed HTTP request means for its call and for the link.

use std::time::{Duration, SystemTime};

use bytes::{Bytes, BytesMut};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use url::Url;

use super::{Link, client};
use crate::host::failure::Failure;
use crate::lifecycle::state::Fault;
use crate::protocol::frame::RpcError;
use crate::render::text::{one_line, shorten};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// How much of an error's body is read, and for how long.
const ERROR_BODY_BYTES: usize = 64 << 10;
const ERROR_BODY_PATIENCE: Duration = Duration::from_secs(2);
const QUOTED_CHARACTERS: usize = 300;

pub struct Trouble {
    pub consequence: Consequence,
    pub failure: Failure,
    pub status: Option<StatusCode>,
    /// The JSON-RPC error in the body, if there was one.
    pub rpc: Option<RpcError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequence {
    /// The request was not run, and no other would be until the link is made anew.
    LinkLost,
    /// The request was not run.
    Refused,
    /// The request may have run.
    Unknown,
}

impl Trouble {
    pub fn new(consequence: Consequence, failure: Failure) -> Self {
        Self { consequence, failure, status: None, rpc: None }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self::new(Consequence::Unknown, Failure::transient(message))
    }

    pub fn of_network(error: &reqwest::Error, url: &Url) -> Self {
        let causes = client::causes(error);
        if !error.is_connect() {
            return Self::unknown(format!("the connection to {} broke: {causes}", shown(url)));
        }
        let hint = if causes.contains("certificate") {
            "if its certificate comes from an authority of your own, set `ssl_verify` to that authority's PEM file"
        } else {
            "check the `url`, and that the server is running"
        };
        Self::new(
            Consequence::LinkLost,
            Failure::transient(format!("{} cannot be reached: {causes}", shown(url))).with_hint(hint),
        )
    }

    pub fn not_mcp(url: &Url, content_type: &str) -> Self {
        let failure =
            Failure::permanent(format!("{} answers with {content_type:.60}, which is not MCP", shown(url)))
                .with_hint("the `url` seems to be a web page; it may lack a path such as /mcp");
        Self::new(Consequence::Unknown, failure)
    }
}

impl Link {
    /// For a status that is not a success.
    pub(super) async fn refusal(&self, response: Response, had_session: bool) -> Trouble {
        let (status, retry_after) = (response.status(), retry_after(&response));
        let (url, body) = (shown(response.url()), start_of_body(response).await);
        let rpc = super::exchange::error_in(&body);
        // A tool may have a parameter that is called a session, too.
        let mentions_session = rpc.as_ref().is_none_or(|rpc| rpc.code != -32602)
            && String::from_utf8_lossy(&body).to_lowercase().contains("session");
        let has_expired = had_session
            && (status == StatusCode::NOT_FOUND || status == StatusCode::BAD_REQUEST && mentions_session);
        let summary = self.summarise(status, &body);
        let (consequence, failure) = if has_expired {
            let hint = "if it runs as several replicas, each session must keep to one of them";
            (
                Consequence::LinkLost,
                Failure::transient(format!("it has forgotten the session ({summary})")).with_hint(hint),
            )
        } else {
            let mut failure =
                Failure::new(Fault::Transient { retry_after }, format!("{url} answered {summary}"));
            failure.hint = retry_after.map(|wait| format!("it asks for a wait of {} s", wait.as_secs()));
            (if status.is_client_error() { Consequence::Refused } else { Consequence::Unknown }, failure)
        };
        Trouble { consequence, failure, status: Some(status), rpc: rpc.filter(|_| !has_expired) }
    }

    pub(super) async fn describe(&self, response: Response) -> String {
        self.summarise(response.status(), &start_of_body(response).await)
    }

    /// The status, and the start of the body; of a web page, its title or its words.
    fn summarise(&self, status: StatusCode, body: &[u8]) -> String {
        let body = self.mask(&String::from_utf8_lossy(body));
        let words = if body.trim_start().starts_with('<') { words_of_page(&body) } else { body };
        match one_line(&words) {
            words if words.is_empty() => format!("HTTP {status}"),
            words => format!("HTTP {status}: {}", shorten(&words, QUOTED_CHARACTERS)),
        }
    }
}

fn words_of_page(html: &str) -> String {
    let title = html.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let outside_tags =
        || html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect::<Vec<_>>().join(" ");
    title.map_or_else(outside_tags, |(title, _)| title.to_owned())
}

async fn start_of_body(mut response: Response) -> Bytes {
    let mut body = BytesMut::new();
    let read = async {
        while body.len() < ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = tokio::time::timeout(ERROR_BODY_PATIENCE, read).await;
    body.freeze()
}

fn retry_after(response: &Response) -> Option<Duration> {
    let applies =
        matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    let value = response.headers().get(RETRY_AFTER).filter(|_| applies)?.to_str().ok()?.trim();
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(LONGEST_RETRY_AFTER))
}

/// In lower case and without parameters. Empty if there is none.
pub fn content_type(response: &Response) -> String {
    let value =
        response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// A URL without its credentials and its query.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
