//! Reading the headers and the body of an HTTP response, within bounds.

use std::time::{Duration, SystemTime};

use bytes::{Bytes, BytesMut};
use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use url::Url;

use crate::util::budget::Reservation;
use crate::util::buffer;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// How much of an error's body is read, and for how long.
const ERROR_BODY_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

/// `None` if it is larger than `limit`.
pub(crate) async fn body_within(
    mut response: Response,
    limit: usize,
    reservation: &mut Reservation,
) -> reqwest::Result<Option<Bytes>> {
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        buffer::append(&mut body, &chunk);
        reservation.room_after(body.len()).await;
    }
    Ok(Some(body.freeze()))
}

/// As much of an error's body as it takes to explain it.
pub(crate) struct ErrorBody {
    pub bytes: Bytes,
    pub is_whole: bool,
}

impl ErrorBody {
    pub(crate) async fn of(mut response: Response) -> Self {
        let mut body = BytesMut::new();
        let read = async {
            while body.len() < ERROR_BODY_BYTES {
                let Some(chunk) = response.chunk().await.ok()? else { return Some(()) };
                body.extend_from_slice(&chunk);
            }
            None
        };
        let is_whole = tokio::time::timeout(ERROR_BODY_TIMEOUT, read).await == Ok(Some(()));
        if !is_whole {
            // Half a word may be half a token.
            body.truncate(body.iter().rposition(|byte| b" \n\"<>".contains(byte)).unwrap_or(0));
        }
        Self { bytes: body.freeze(), is_whole }
    }
}

/// Where a redirect leads.
pub(crate) fn location(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(location.to_str().ok()?).ok()
}

pub(crate) fn is_busy(status: StatusCode) -> bool {
    matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
}

pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    let value =
        response.headers().get(RETRY_AFTER).filter(|_| is_busy(response.status()))?.to_str().ok()?.trim();
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(LONGEST_RETRY_AFTER))
}

/// In lower case and without parameters. Empty if there is none.
pub(crate) fn content_type(response: &Response) -> String {
    let value =
        response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
