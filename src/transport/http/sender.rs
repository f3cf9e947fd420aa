//! One HTTP request, and the new credentials with which it goes again after a 401.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use super::dialer::{Dialer, Reply, Request};
use super::failure::{Consequence, Head, HttpFailure, adopt_hint, answer_in};
use super::quoting::{shown, summarise};
use super::session::HttpSession;
use crate::api::failure::Failure;
use crate::auth::{AccessToken, Challenge};
use crate::config::safety::secrets::header_secrets;
use crate::config::{Endpoint, RemoteLaunch};
use crate::protocol::codec::Line;
use crate::render::text::{printable, shorten};
use crate::util::budget::{MemoryBudget, Reservation};
use crate::web::cookies::Cookies;
use crate::web::response::{ErrorBody, body_within, retry_after};

/// It alone knows the access tokens, so it also masks them.
pub(crate) struct Sender {
    pub endpoint: Endpoint,
    pub launch: Arc<RemoteLaunch>,
    pub budget: MemoryBudget,
    dialer: RefCell<Option<Rc<Dialer>>>,
    cookies: Cookies,
    /// When the entry's commands last ran again, and with what end. Held while they do.
    rerun: Mutex<Option<(Instant, Result<(), Failure>)>>,
    /// New credentials have not helped while connecting, so the next opening asks for none.
    has_given_up: Cell<bool>,
}

/// The ways to new credentials that a request has not used yet.
struct Remedies {
    login: bool,
    commands: bool,
}

impl Sender {
    pub(crate) fn new(endpoint: &Endpoint, launch: &Arc<RemoteLaunch>, budget: &MemoryBudget) -> Self {
        Self {
            endpoint: endpoint.clone(),
            launch: launch.clone(),
            budget: budget.for_new_peer(),
            dialer: RefCell::default(),
            cookies: Cookies::default(),
            rerun: Mutex::default(),
            has_given_up: Cell::new(false),
        }
    }

    /// Makes the client, which every request needs.
    pub(crate) async fn prepare(&self) -> Result<(), Failure> {
        let dialer = Dialer::new(&self.endpoint, &self.launch).await?;
        self.dialer.replace(Some(dialer.into()));
        Ok(())
    }

    /// A refusal of our credentials is an error.
    pub(crate) async fn send(&self, request: &Request, session: &HttpSession) -> Result<Reply, HttpFailure> {
        let may_recover = session.has_handshake() || session.has_listed() || !self.has_given_up.get();
        let mut remedies = Remedies { login: may_recover, commands: may_recover };
        let callers_headers = request.callers_headers.as_deref();
        loop {
            let (sent_at, (dialer, mut token)) = (Instant::now(), self.credentials().await?);
            let reply = dialer.follow(request, Some(session), &self.cookies, token.as_mut()).await?;
            let (status, url) = (reply.response.status(), reply.response.url().clone());
            if status != StatusCode::UNAUTHORIZED && status != StatusCode::FORBIDDEN {
                return Ok(reply);
            }
            let challenge = Challenge::of(&reply.response, token.map(AccessToken::into_text));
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
            } else if callers_headers.is_some_and(|headers| headers.contains_key(AUTHORIZATION)) {
                Failure::permanent("it refuses the `Authorization` header of this call")
            } else {
                match self.recover(&dialer, challenge, sent_at, &mut remedies).await {
                    Ok(()) if is_in_doubt => {
                        let summary = self.summarise(status, &body, callers_headers);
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
            self.has_given_up.set(status == StatusCode::UNAUTHORIZED);
            let message = format!("{} ({})", failure.message, self.summarise(status, &body, callers_headers));
            // What one caller has sent says nothing about the others.
            let is_about_call = status == StatusCode::FORBIDDEN || callers_headers.is_some();
            let consequence = if is_about_call || answer.is_some() || is_in_doubt {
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

    /// With the credentials as they are, whatever the server makes of them.
    pub(crate) async fn send_once(
        &self,
        request: &Request,
        session: Option<&HttpSession>,
    ) -> Result<Reply, HttpFailure> {
        let (dialer, mut token) = self.credentials().await?;
        dialer.follow(request, session, &self.cookies, token.as_mut()).await
    }

    async fn credentials(&self) -> Result<(Rc<Dialer>, Option<AccessToken>), HttpFailure> {
        let lost = |failure| HttpFailure::new(Consequence::TransportLost, failure);
        let dialer = self.dialer().ok_or_else(|| lost(Failure::transient("it is not connected")))?;
        let token = dialer.authorizer.access_token().await.map_err(lost)?;
        Ok((dialer, token))
    }

    /// `Ok` if the request is worth sending again.
    async fn recover(
        &self,
        refused: &Dialer,
        challenge: Challenge,
        sent_at: Instant,
        remedies: &mut Remedies,
    ) -> Result<(), Failure> {
        let may_be_stale = self.launch.headers_helper.is_some()
            || challenge.status == 401 && !self.endpoint.server.secret_commands.is_empty();
        let failure = match std::mem::take(&mut remedies.login) {
            true => match refused.authorizer.recover(challenge).await {
                Ok(()) => return Ok(()),
                Err(failure) => failure,
            },
            false => refused.authorizer.give_up(challenge),
        };
        if !may_be_stale || !std::mem::take(&mut remedies.commands) {
            return Err(failure);
        }
        self.rerun_commands(refused, sent_at).await?;
        remedies.login = self.dialer().is_some_and(|now| now.launch != refused.launch);
        if remedies.login { Ok(()) } else { Err(failure) }
    }

    /// Requests that were refused together share one run.
    async fn rerun_commands(&self, refused: &Dialer, sent_at: Instant) -> Result<(), Failure> {
        let mut latest = self.rerun.lock().await;
        if let Some((_, outcome)) = latest.as_ref().filter(|(ended, _)| *ended > sent_at) {
            return outcome.clone();
        }
        refused.secrets.forget(&self.endpoint);
        refused.authorizer.settled().await;
        let outcome = self.prepare().await;
        *latest = Some((Instant::now(), outcome.clone()));
        outcome
    }

    fn dialer(&self) -> Option<Rc<Dialer>> {
        self.dialer.borrow().clone()
    }

    pub(crate) async fn end_session(&self, session: &HttpSession) {
        let request = Request {
            method: Method::DELETE,
            url: None,
            headers: session.version_header(),
            callers_headers: None,
            body: None,
            call: None,
        };
        let _ = self.send_once(&request, Some(session)).await;
    }

    /// Waits for a renewal of the login that is under way.
    pub(crate) async fn login_saved(&self) {
        if let Some(dialer) = self.dialer() {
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
    pub(crate) async fn refusal(
        &self,
        Reply { response, had_session, call, callers_headers, .. }: Reply,
    ) -> HttpFailure {
        let head = Head {
            status: response.status(),
            url: shown(response.url()),
            retry_after: retry_after(&response),
            had_session,
            call,
            is_elsewhere: self.url().is_some_and(|url| url.origin() != response.url().origin()),
        };
        let body = ErrorBody::of(response).await;
        HttpFailure::of_status(&head, &body, &self.summarise(head.status, &body, callers_headers.as_deref()))
    }

    pub(crate) fn url(&self) -> Option<Url> {
        Some(self.dialer()?.url.clone())
    }

    fn summarise(&self, status: StatusCode, body: &ErrorBody, callers_headers: Option<&HeaderMap>) -> String {
        let text = printable(&String::from_utf8_lossy(&body.bytes)).into_owned();
        let headers = callers_headers.into_iter().flatten();
        let of_caller =
            header_secrets(headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))));
        let redactor = self.endpoint.server.redactor.clone().and(&of_caller);
        let text = if body.is_whole { redactor.mask_known(&text) } else { redactor.mask_part(&text, false) };
        summarise(status, self.mask(&text))
    }

    pub(crate) fn mask_tokens<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.dialer().map_or(text.into(), |dialer| dialer.authorizer.mask(text))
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
