//! One HTTP request with one set of credentials: its redirects, and its tries for a DPoP nonce.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, HeaderMap};
use reqwest::{Client, Method, Response};
use url::Url;

use super::failure::{Consequence, HttpFailure};
use super::headers::SESSION;
use super::quoting::shown;
use super::session::HttpSession;
use crate::api::failure::Failure;
use crate::auth::{AccessToken, Authorizer, Secrets};
use crate::config::{Endpoint, RemoteLaunch};
use crate::util::offload::off_thread;
use crate::web::client;
use crate::web::cookies::Cookies;
use crate::web::headers::configured_headers;
use crate::web::response::location;

const MAX_REDIRECTS: usize = 5;

const COMPRESSIONS: [&str; 6] = ["br", "zstd", "compress", "gzip", "x-gzip", "deflate"];

pub(crate) struct Request {
    pub method: Method,
    /// The configured URL, if none.
    pub url: Option<Url>,
    pub headers: HeaderMap,
    /// They are treated as credentials, and win over the entry's.
    pub callers_headers: Option<Arc<HeaderMap>>,
    pub body: Option<Bytes>,
    /// The id of the request in the body, if it must not run twice.
    pub call: Option<u64>,
}

/// A response that is no redirect.
pub(crate) struct Reply {
    pub response: Response,
    pub had_session: bool,
    pub call: Option<u64>,
    pub callers_headers: Option<Arc<HeaderMap>>,
    /// A redirect has led through another origin, so the credentials stayed behind.
    pub left_origin: bool,
}

pub(super) struct Dialer {
    /// Without any user name or password, which are among the `headers`.
    pub url: Url,
    pub authorizer: Authorizer,
    pub secrets: Secrets,
    /// The entry, with what its commands printed.
    pub launch: Arc<RemoteLaunch>,
    client: Client,
    /// What the entry configures. Only the origin of `url` ever sees it.
    headers: HeaderMap,
}

impl Dialer {
    /// Runs the entry's commands, and reads its certificates.
    pub(super) async fn new(endpoint: &Endpoint, launch: &RemoteLaunch) -> Result<Self, Failure> {
        let secrets = Secrets::of(endpoint).await?;
        let launch = secrets.remote(launch, endpoint).await?;
        let invalid = |why: &str| Failure::permanent(format!("its URL is invalid: {why}"));
        let mut url = Url::parse(&launch.url).map_err(|error| invalid(&error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid("it must start with http:// or https://"));
        }
        let headers = configured_headers(&launch)?;
        let _ = (url.set_username(""), url.set_password(None));
        let (settings, child_environment) = (launch.clone(), endpoint.child_environment.clone());
        let client = off_thread(move || client::build(&settings, &child_environment)).await?;
        let authorizer = Authorizer::new(endpoint, &launch, client.clone());
        Ok(Self { url, authorizer, secrets, launch, client, headers })
    }

    pub(super) async fn follow(
        &self,
        request: &Request,
        session: Option<&HttpSession>,
        cookies: &Cookies,
        token: Option<&mut AccessToken>,
    ) -> Result<Reply, HttpFailure> {
        let mut url = request.url.as_ref().unwrap_or(&self.url).clone();
        let mut left_origin = false;
        let has_own =
            request.callers_headers.as_ref().is_some_and(|headers| headers.contains_key(AUTHORIZATION));
        let (mut token, mut redirects) = (token.filter(|_| !has_own), 0);
        while redirects <= MAX_REDIRECTS {
            let mut headers = request.headers.clone();
            // For good, or another origin could choose where on ours the credentials are spent.
            left_origin |= url.origin() != self.url.origin();
            if !left_origin {
                for (name, value) in &self.headers {
                    headers.entry(name).or_insert_with(|| value.clone());
                }
                token.iter().for_each(|token| token.add_to(&mut headers, &request.method, &url));
                headers.extend(request.callers_headers.as_deref().cloned().unwrap_or_default());
            }
            let has_returned = left_origin && url.origin() == self.url.origin();
            if !has_returned {
                cookies.add_to(&mut headers, &url);
            }
            let id = session.and_then(|session| session.id_for(&url.origin())).filter(|_| !has_returned);
            let had_session = id.map(|id| headers.insert(SESSION, id)).is_some();

            let builder = self.client.request(request.method.clone(), url.clone()).headers(headers);
            let builder = request.body.clone().into_iter().fold(builder, reqwest::RequestBuilder::body);
            let response = builder.send().await.map_err(|error| HttpFailure::of_network(&error, &url))?;
            tracing::debug!("{} {} answered {}", request.method, shown(&url), response.status());
            // A cookie that one caller's credentials have earned must not serve the next.
            if !has_returned && request.callers_headers.is_none() {
                cookies.keep(&response);
            }
            if !left_origin && token.as_mut().is_some_and(|token| token.take_nonce(&response)) {
                continue;
            }
            redirects += 1;
            match redirection(&response, &request.method) {
                None if let Some(failed) = unreadable(&response) => return Err(failed),
                None => {
                    let (call, callers_headers) = (request.call, request.callers_headers.clone());
                    return Ok(Reply { response, had_session, call, callers_headers, left_origin });
                }
                Some(next) if next.scheme() == "https" || next.scheme() == url.scheme() => url = next,
                Some(next) => {
                    let failure = Failure::permanent(format!("it redirects to {}, which is not secure", shown(&next)))
                        .with_hint("check the `url`, such as its last slash: a server behind a proxy often redirects wrongly");
                    return Err(HttpFailure::new(Consequence::Refused, failure));
                }
            }
        }
        let failure = Failure::permanent(format!(
            "it redirects more than {MAX_REDIRECTS} times, last to {}",
            shown(&url)
        ));
        Err(HttpFailure::new(Consequence::Refused, failure))
    }
}

/// A 303 says that a POST was acted on, so it is not followed with the same body.
fn redirection(response: &Response, method: &Method) -> Option<Url> {
    let status = response.status().as_u16();
    let is_followed = matches!(status, 301 | 302 | 307 | 308) || status == 303 && method == Method::GET;
    location(response).filter(|_| is_followed)
}

/// The client takes `Content-Encoding` away from a body that it decompresses.
fn unreadable(response: &Response) -> Option<HttpFailure> {
    let encoding = response.headers().get(CONTENT_ENCODING).and_then(|it| it.to_str().ok());
    // Some servers put a character set there.
    let is_compression = |name: &&str| COMPRESSIONS.iter().any(|it| name.eq_ignore_ascii_case(it));
    let encoding = encoding.filter(is_compression).filter(|_| response.status().is_success())?;
    let failure =
        Failure::transient(format!("its reply is compressed with `{encoding}`, which cannot be read"))
            .with_hint("set `Accept-Encoding: identity` in its `headers`, or have it compress with gzip");
    Some(HttpFailure::new(Consequence::Unknown, failure))
}
