//! The sessions of handshake-era clients.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Limits;
use super::responses::{Refusal, ResponseOutbox};
use super::resumable::ResumableStreams;
use crate::gateway::serve::timeouts::SHORTEST_IDLENESS;
use crate::gateway::service::Service;
use crate::gateway::session::Session;
use crate::protocol::era::Revision;
pub(crate) use crate::transport::http::headers::SESSION;
use crate::util::budget::Pool;
use crate::util::random::secret;
use crate::util::sync::lock;

pub(crate) struct Clients {
    limits: Limits,
    by_key: Mutex<HashMap<HeaderValue, Arc<Client>>>,
}

struct Client {
    session: Arc<Session>,
    requests: Pool,
    presence: Mutex<Presence>,
    ended: CancellationToken,
    /// Ends the standing stream, of which there is one at a time.
    stream: Mutex<CancellationToken>,
    /// `None` before 2025-11-25, whose clients would stumble over an event without data.
    resumable: Option<Arc<ResumableStreams>>,
}

#[derive(Clone, Copy)]
struct Presence {
    /// How many requests and streams are open.
    open: usize,
    /// How many of those are streams.
    streams: usize,
    /// When the last one ended.
    left: Instant,
}

/// One use of a session, which does not expire meanwhile.
pub(crate) struct SessionGuard {
    client: Arc<Client>,
    is_stream: bool,
}

impl Clients {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, by_key: Mutex::default() }
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.by_key).len()
    }

    /// Keeps a session until its client ends it or stays away too long. Returns its key.
    pub(crate) fn admit(self: &Arc<Self>, session: Arc<Session>) -> Result<HeaderValue, Refusal> {
        let mut by_key = lock(&self.by_key);
        if by_key.len() >= self.limits.sessions && !end_longest_idle(&mut by_key) {
            let message = format!(
                "The gateway has its limit of {} sessions (--max-sessions), all in use",
                self.limits.sessions
            );
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let key = HeaderValue::try_from(secret()).expect("Base64 is fit for a header");
        let (presence, ended) = (
            Mutex::new(Presence { open: 0, streams: 0, left: Instant::now() }),
            session.service.revoked.child_token(),
        );
        let requests = session.service.hub.budget().requests.for_new_peer();
        let resumable = (session.revision() >= Some(Revision::HANDSHAKE)).then(Arc::default);
        let client =
            Arc::new(Client { session, requests, presence, ended, stream: Mutex::default(), resumable });
        by_key.insert(key.clone(), client.clone());
        let (clients, own_key) = (self.clone(), key.clone());
        actix_rt::spawn(async move {
            client.ended.run_until_cancelled(clients.abandonment(&client)).await;
            lock(&clients.by_key).remove(&own_key);
            client.session.close();
        });
        Ok(key)
    }

    /// Where the requests of this session are counted, if there is one.
    pub(crate) fn request_pool(&self, headers: &HeaderMap) -> Option<Pool> {
        let key = headers.get(SESSION)?;
        lock(&self.by_key).get(key).map(|client| client.requests.clone())
    }

    pub(crate) fn session_guard(
        &self,
        service: &Arc<Service>,
        headers: &HeaderMap,
    ) -> Result<SessionGuard, Refusal> {
        let key = headers.get(SESSION).ok_or_else(|| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                "The Mcp-Session-Id header is missing: begin with `initialize`",
            )
        })?;
        // Held until the use is counted, so that the session is not ended as idle in between.
        let by_key = lock(&self.by_key);
        let client = by_key.get(key).cloned();
        let client = client
            .filter(|client| Arc::ptr_eq(&client.session.service, service) && !client.ended.is_cancelled());
        let client = client.ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "The session has ended, or belongs to another replica: `initialize` again",
            )
        })?;
        lock(&client.presence).open += 1;
        Ok(SessionGuard { client, is_stream: false })
    }

    /// Completes once the client has stayed away for the whole limit.
    async fn abandonment(&self, client: &Client) {
        loop {
            let absence = match *lock(&client.presence) {
                Presence { open: 0, left, .. } => left.elapsed(),
                _ => Duration::ZERO,
            };
            match self.limits.idle_session.checked_sub(absence).filter(|rest| !rest.is_zero()) {
                Some(rest) => sleep(rest).await,
                None => return,
            }
        }
    }
}

/// Says whether there was one. A client that still holds its stream is there, so it goes after any that does not.
fn end_longest_idle(by_key: &mut HashMap<HeaderValue, Arc<Client>>) -> bool {
    let idle = by_key.iter().filter_map(|(key, client)| {
        let Presence { open, streams, left } = *lock(&client.presence);
        let is_idle = open == streams && client.session.is_idle() && left.elapsed() >= SHORTEST_IDLENESS;
        is_idle.then_some((streams > 0, left, key))
    });
    let longest = idle.min().map(|(.., key)| key.clone());
    longest.and_then(|key| by_key.remove(&key)).inspect(|client| client.ended.cancel()).is_some()
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        let Presence { open, streams, left } = &mut *lock(&self.client.presence);
        (*open, *streams, *left) = (*open - 1, *streams - usize::from(self.is_stream), Instant::now());
    }
}

impl SessionGuard {
    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.client.session
    }

    pub(crate) fn end_session(self) {
        self.client.ended.cancel();
    }

    pub(super) fn resumable_streams(&self) -> Option<Arc<ResumableStreams>> {
        self.client.resumable.clone()
    }

    /// The answer to a GET: the rest of the response whose event it names, or else the standing stream.
    pub(crate) fn stream(self, headers: &HeaderMap) -> Response {
        let Some((streams, last_event)) = self.client.resumable.as_ref().zip(headers.get("last-event-id"))
        else {
            return self.open_standing_stream();
        };
        // With the standing stream in its place, the client would wait for a reply that never comes.
        streams.resume(last_event).unwrap_or_else(|| StatusCode::NO_CONTENT.into_response())
    }

    /// The stream on which changes are announced. It replaces any earlier one.
    fn open_standing_stream(mut self) -> Response {
        self.is_stream = true;
        lock(&self.client.presence).streams += 1;
        let (response_outbox, wanted) = (
            ResponseOutbox::new(&self.session().service.hub.budget().replies),
            self.client.ended.child_token(),
        );
        std::mem::replace(&mut *lock(&self.client.stream), wanted.clone()).cancel();
        let announcing = self.session().announce(response_outbox.outbox.clone());
        let until_ended = async move {
            let _session_guard = self;
            wanted.run_until_cancelled(announcing).await;
            None
        };
        response_outbox.stream(None, Box::pin(until_ended))
    }
}
