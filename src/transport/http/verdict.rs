//! What a failed HTTP request means for its call and for the link.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use bytes::{Bytes, BytesMut};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use url::Url;

use super::inbound::error_in;
use super::{Link, client};
use crate::host::failure::Failure;
use crate::lifecycle::state::Fault;
use crate::protocol::frame::RpcError;
use crate::render::text::{one_line, shorten};

const HEADER_MISMATCH: i64 = -32020;

/// The codes that only a server of the stateless era sends.
pub const STATELESS_ERRORS: RangeInclusive<i64> = -32022..=HEADER_MISMATCH;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// How much of an error's body is read, and for how long.
const ERROR_BODY_BYTES: usize = 64 << 10;
const ERROR_BODY_PATIENCE: Duration = Duration::from_secs(2);
const QUOTED_CHARACTERS: usize = 300;

const CERTIFICATE_ALERTS: [&str; 4] =
    ["CertificateRequired", "BadCertificate", "UnknownCA", "CertificateExpired"];

pub struct Trouble {
    pub consequence: Consequence,
    pub failure: Failure,
    pub status: Option<StatusCode>,
    /// The JSON-RPC error in the body, if that is the answer to the request.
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
        // In TLS 1.3 a server judges our certificate only after the connection seems made.
        let wants_certificate =
            CERTIFICATE_ALERTS.iter().any(|alert| causes.contains(&format!("alert: {alert}")));
        if !error.is_connect() && !wants_certificate {
            return Self::unknown(format!("the connection to {} broke: {causes}", shown(url)));
        }
        let hint = if wants_certificate {
            "it wants a client certificate that it trusts: check `client_cert`"
        } else if causes.contains("certificate") {
            "if its certificate comes from an authority of your own, set `ssl_verify` to that authority's PEM file"
        } else {
            "check the `url`, and that the server is running"
        };
        Self::new(
            if error.is_connect() { Consequence::LinkLost } else { Consequence::Unknown },
            Failure::transient(format!("{} cannot be reached: {causes}", shown(url))).with_hint(hint),
        )
    }

    pub fn is_busy(&self) -> bool {
        self.status.is_some_and(is_busy)
    }

    pub fn is_header_mismatch(&self) -> bool {
        self.status == Some(StatusCode::BAD_REQUEST)
            && self.rpc.as_ref().is_some_and(|rpc| rpc.code == HEADER_MISMATCH)
    }

    /// Zero unless the server has asked for a wait.
    pub fn retry_after(&self) -> Duration {
        match self.failure.fault {
            Fault::Transient { retry_after } => retry_after.unwrap_or_default(),
            Fault::Permanent | Fault::Auth => Duration::ZERO,
        }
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
        let is_elsewhere =
            self.dialer.get().is_some_and(|dialer| dialer.url.origin() != response.url().origin());
        let (url, body) = (shown(response.url()), start_of_body(response).await);
        let rpc = error_in(&body);
        // A tool may have a parameter that is called a session, too.
        let mentions_session = rpc.as_ref().is_none_or(|rpc| rpc.code != -32602)
            && String::from_utf8_lossy(&body).to_lowercase().contains("session");
        let lacks_method = rpc.as_ref().is_some_and(|rpc| rpc.code == RpcError::METHOD_NOT_FOUND);
        let has_expired = match status {
            StatusCode::NOT_FOUND => had_session && (mentions_session || !lacks_method),
            StatusCode::BAD_REQUEST => had_session && mentions_session,
            _ => false,
        };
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
            failure.hint = failure.hint.or_else(|| is_elsewhere.then(|| adopt_hint(&url)));
            (if status.is_client_error() { Consequence::Refused } else { Consequence::Unknown }, failure)
        };
        Trouble {
            consequence,
            failure,
            status: Some(status),
            rpc: rpc.filter(|_| !has_expired && !is_busy(status)),
        }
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
    let is_code = |tag: &str| tag.starts_with("script") || tag.starts_with("style");
    let pieces = html.split('<').filter_map(|piece| piece.split_once('>')).filter(|(tag, _)| !is_code(tag));
    let outside_tags = || pieces.map(|(_, words)| words).collect::<Vec<_>>().join(" ");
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

fn is_busy(status: StatusCode) -> bool {
    matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
}

/// For a failure at another origin, to which a redirect has led.
pub fn adopt_hint(target: &str) -> String {
    format!("no credentials follow a redirect; if you trust that address, make it the `url`: {target}")
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    let value =
        response.headers().get(RETRY_AFTER).filter(|_| is_busy(response.status()))?.to_str().ok()?.trim();
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(LONGEST_RETRY_AFTER))
}

/// In lower case and without parameters. Empty if there is none.
pub fn content_type(response: &Response) -> String {
    let value =
        response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// A URL without its credentials, its query, and the keys that some services put in the path.
pub fn shown(url: &Url) -> String {
    let is_key = |segment: &str| segment.len() >= 20 && segment.contains(|it: char| it.is_ascii_digit());
    let path: Vec<_> =
        url.path().split('/').map(|segment| if is_key(segment) { "[REDACTED]" } else { segment }).collect();
    format!("{}{}", url.origin().ascii_serialization(), path.join("/"))
}
