//! One HTTP request, with its credentials, its redirects and its one retry after a 401.

use std::borrow::Cow;
use std::cell::OnceCell;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::failure::{Consequence, Head, HttpFailure, adopt_hint, answer_in};
use super::headers::SESSION;
use super::quoting::{shown, summarise};
use super::session::HttpSession;
use crate::api::failure::Failure;
use crate::auth::{Authorizer, Challenge};
use crate::config::{Endpoint, RemoteLaunch};
use crate::protocol::codec::Line;
use crate::render::text::{printable, shorten};
use crate::util::budget::{MemoryBudget, Reservation};
use crate::util::offload::off_thread;
use crate::web::client;
use crate::web::headers::{configured_headers, sensitive};
use crate::web::response::{ErrorBody, body_within, location, retry_after};

const MAX_REDIRECTS: usize = 5;

pub(crate) struct Request {
    pub method: Method,
    /// The configured URL, if none.
    pub url: Option<Url>,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// The id of the request in the body, if it must not run twice.
    pub call: Option<u64>,
}

/// A response that is neither a redirect nor a refusal of our credentials.
pub(crate) struct Reply {
    pub response: Response,
    pub had_session: bool,
    call: Option<u64>,
    /// A redirect has led through another origin, so the credentials stayed behind.
    left_origin: bool,
}

/// It alone knows the access tokens, so it also masks them.
pub(crate) struct Sender {
    pub endpoint: Endpoint,
    pub launch: RemoteLaunch,
    pub budget: MemoryBudget,
    dialer: OnceCell<Dialer>,
}

impl Sender {
    pub(crate) fn new(endpoint: &Endpoint, launch: &RemoteLaunch, budget: &MemoryBudget) -> Self {
        Self {
            endpoint: endpoint.clone(),
            launch: launch.clone(),
            budget: budget.for_new_peer(),
            dialer: OnceCell::new(),
        }
    }

    /// Reads certificates and makes the client, which every request needs.
    pub(crate) async fn prepare(&self) -> Result<(), Failure> {
        let dialer = Dialer::new(&self.endpoint, &self.launch).await?;
        self.dialer.get_or_init(|| dialer);
        Ok(())
    }

    pub(crate) async fn send(&self, request: &Request, session: &HttpSession) -> Result<Reply, HttpFailure> {
        let Some(dialer) = self.dialer.get() else {
            return Err(HttpFailure::new(
                Consequence::TransportLost,
                Failure::transient("it is not connected"),
            ));
        };
        let mut may_recover = true;
        loop {
            let token = dialer
                .authorizer
                .bearer()
                .await
                .map_err(|failure| HttpFailure::new(Consequence::TransportLost, failure))?;
            let reply = dialer.follow(request, session, token.as_deref()).await?;
            let (status, url) = (reply.response.status(), reply.response.url().clone());
            if status != StatusCode::UNAUTHORIZED && status != StatusCode::FORBIDDEN {
                return Ok(reply);
            }
            let challenge = Challenge::of(&reply.response, token);
            let asks_for_login = reply.response.headers().contains_key(WWW_AUTHENTICATE);
            let body = ErrorBody::of(reply.response).await;
            let answer = request.call.and_then(|call| answer_in(&body.bytes, call));
            // What was not read of the body may hold the call's id.
            let is_in_doubt = request.call.is_some() && !body.is_whole;
            let failure = if reply.left_origin {
                Failure::permanent(format!(
                    "it redirects to {}, where its credentials are not sent",
                    shown(&url)
                ))
                .with_hint(adopt_hint(&shown(&url)))
            } else if !std::mem::take(&mut may_recover) {
                dialer.authorizer.give_up(challenge)
            } else {
                match dialer.authorizer.recover(challenge).await {
                    Ok(()) if is_in_doubt => {
                        let summary = self.summarise(status, &body);
                        return Err(HttpFailure::unknown(format!("{} answered {summary}", shown(&url))));
                    }
                    Ok(()) if answer.is_none() => continue,
                    Ok(()) => {
                        let failure = Failure::transient("its login had to be renewed");
                        return Err(HttpFailure {
                            answer,
                            ..HttpFailure::new(Consequence::LoginRenewed, failure)
                        });
                    }
                    Err(failure) => failure,
                }
            };
            let message = format!("{} ({})", failure.message, self.summarise(status, &body));
            let consequence = if status == StatusCode::FORBIDDEN || answer.is_some() || is_in_doubt {
                Consequence::Refused
            } else {
                Consequence::TransportLost
            };
            return Err(HttpFailure {
                status: Some(status),
                // Without a challenge, it is the tool that was turned away somewhere.
                answer: answer.filter(|_| !asks_for_login),
                ..HttpFailure::new(consequence, Failure { message, ..failure })
            });
        }
    }

    pub(crate) async fn end_session(&self, session: &HttpSession) {
        let request = Request {
            method: Method::DELETE,
            url: None,
            headers: session.version_header(),
            body: None,
            call: None,
        };
        let _ = self.send(&request, session).await;
    }

    /// Waits for a renewal of the login that is under way.
    pub(crate) async fn login_saved(&self) {
        if let Some(dialer) = self.dialer.get() {
            dialer.authorizer.settled().await;
        }
    }

    /// `None` if it is larger than the limit.
    pub(crate) async fn read_body(
        &self,
        response: Response,
    ) -> Result<Option<(Line, Reservation)>, HttpFailure> {
        let url = response.url().clone();
        let broken = |error| HttpFailure {
            consequence: Consequence::Unknown,
            ..HttpFailure::of_network(&error, &url)
        };
        let mut reservation = self.budget.replies.reserve(0);
        let body =
            body_within(response, self.endpoint.max_message_size, &mut reservation).await.map_err(broken)?;
        Ok(body.map(|body| (Line::Whole(body), reservation)))
    }

    /// For a status that is not a success.
    pub(crate) async fn refusal(&self, Reply { response, had_session, call, .. }: Reply) -> HttpFailure {
        let head = Head {
            status: response.status(),
            url: shown(response.url()),
            retry_after: retry_after(&response),
            had_session,
            call,
            is_elsewhere: self.url().is_some_and(|url| url.origin() != response.url().origin()),
        };
        let body = ErrorBody::of(response).await;
        HttpFailure::of_status(&head, &body, &self.summarise(head.status, &body))
    }

    pub(crate) fn url(&self) -> Option<&Url> {
        Some(&self.dialer.get()?.url)
    }

    fn summarise(&self, status: StatusCode, body: &ErrorBody) -> String {
        let text = printable(&String::from_utf8_lossy(&body.bytes)).into_owned();
        let text = if body.is_whole {
            text.as_str().into()
        } else {
            self.endpoint.server.redactor.mask_part(&text, false)
        };
        summarise(status, self.mask(&text))
    }

    pub(crate) fn mask_tokens<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.dialer.get().map_or(text.into(), |dialer| dialer.authorizer.mask(text))
    }

    /// Printable, and without any secret.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.endpoint.server.redactor.redact(&self.mask_tokens(&printable(text))).into_owned()
    }

    pub(crate) fn masked(&self, failure: Failure) -> Failure {
        let mask = |text: String| shorten(&self.mask(&text), 2000).into_owned();
        Failure { message: mask(failure.message), hint: failure.hint.map(mask), ..failure }
    }
}

struct Dialer {
    client: Client,
    /// Without any user name or password, which are among the `headers`.
    url: Url,
    /// What the entry configures. Only the origin of `url` ever sees it.
    headers: HeaderMap,
    authorizer: Authorizer,
}

impl Dialer {
    async fn new(endpoint: &Endpoint, launch: &RemoteLaunch) -> Result<Self, Failure> {
        let mut url = Url::parse(&launch.url)
            .map_err(|error| Failure::permanent(format!("its URL is invalid: {error}")))?;
        let headers = configured_headers(launch)?;
        let _ = (url.set_username(""), url.set_password(None));
        let (settings, child_environment) = (launch.clone(), endpoint.child_environment.clone());
        let client = off_thread(move || client::build(&settings, &child_environment)).await?;
        Ok(Self { authorizer: Authorizer::new(endpoint, launch, client.clone()), client, url, headers })
    }

    async fn follow(
        &self,
        request: &Request,
        session: &HttpSession,
        token: Option<&str>,
    ) -> Result<Reply, HttpFailure> {
        let mut url = request.url.as_ref().unwrap_or(&self.url).clone();
        let mut left_origin = false;
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = request.headers.clone();
            // For good, or another origin could choose where on ours the credentials are spent.
            left_origin |= url.origin() != self.url.origin();
            if !left_origin {
                self.add_credentials(&mut headers, token);
            }
            let id =
                session.id_for(&url.origin()).filter(|_| !left_origin || url.origin() != self.url.origin());
            let had_session = id.map(|id| headers.insert(SESSION, id)).is_some();

            let builder = self.client.request(request.method.clone(), url.clone()).headers(headers);
            let builder = request.body.clone().into_iter().fold(builder, reqwest::RequestBuilder::body);
            let response = builder.send().await.map_err(|error| HttpFailure::of_network(&error, &url))?;
            tracing::debug!("{} {} answered {}", request.method, shown(&url), response.status());
            match redirection(&response, &request.method) {
                None => return Ok(Reply { response, had_session, call: request.call, left_origin }),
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

    /// Adds the entry's headers where the protocol has set none, and the access token.
    fn add_credentials(&self, headers: &mut HeaderMap, token: Option<&str>) {
        for (name, value) in &self.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        if let Some(bearer) = token.and_then(|token| sensitive(&format!("Bearer {token}"))) {
            headers.insert(AUTHORIZATION, bearer);
        }
    }
}

/// A 303 says that a POST was acted on, so it is not followed with the same body.
fn redirection(response: &Response, method: &Method) -> Option<Url> {
    let status = response.status().as_u16();
    let is_followed = matches!(status, 301 | 302 | 307 | 308) || status == 303 && method == Method::GET;
    location(response).filter(|_| is_followed)
}
