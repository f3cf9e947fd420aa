//! Opening a transport, and keeping its listing current.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use futures_util::stream::poll_fn;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::link::Link;
use super::{Connection, Live};
use crate::config::Circle;
use crate::config::{EraChoice, Launch, RemoteTransport};
use crate::host::failure::Failure;
use crate::lifecycle::state::{Event, State};
use crate::messages::connection::FromTransport;
use crate::messages::registry::Register;
use crate::protocol::era::Revision;
use crate::protocol::handshake::{self, Greeting, HandshakeError, Listing};
use crate::protocol::json::Json;
use crate::protocol::method;
use crate::render::text::{one_line, printable, shorten};

/// How many events a transport may be ahead of the actor before it stops reading.
const EVENT_BACKLOG: usize = 64;

/// The pause between two refreshes. It doubles while they find nothing new.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Lets a burst of notifications arrive before the first refresh.
const GATHERING: Duration = Duration::from_millis(20);

/// At most one refresh runs, and at most one more is owed.
pub struct Refresh {
    is_owed: bool,
    is_running: bool,
    not_before: Instant,
    pause: Duration,
}

impl Refresh {
    pub fn is_running(&self) -> bool {
        self.is_running
    }
}

impl Connection {
    /// What the server is told that its client can do.
    pub(super) fn capabilities(&self) -> Json {
        self.permitted(self.wiring.advertised.get())
    }

    /// `capabilities` without those that the server's entry turns off.
    pub(super) fn permitted(&self, capabilities: Option<&Json>) -> Json {
        let Some(mut capabilities) = capabilities.and_then(Json::to_object) else {
            return Json::EMPTY_OBJECT;
        };
        let server = &self.endpoint.server;
        capabilities.retain(|name, _| match name {
            "sampling" => server.sampling.enabled,
            "elicitation" => server.elicitation,
            "roots" => !server.circle.as_ref().is_some_and(Circle::spans_projects),
            _ => true,
        });
        // Strict servers refuse a handshake that mentions it.
        if let Some(mut sampling) =
            capabilities.object("sampling").filter(|_| !server.sampling.expose_client_tools)
        {
            sampling.remove("tools");
            capabilities.set("sampling", sampling);
        }
        capabilities.into()
    }

    pub(super) fn connect(&mut self, context: &mut Context<Self>) {
        let teardown = self.teardown.clone();
        let cleared = async move {
            if let Some(teardown) = teardown {
                teardown.complete().await;
            }
        };
        context.spawn(cleared.into_actor(self).map(|(), this, context| this.open(context)));
    }

    fn open(&mut self, context: &mut Context<Self>) {
        self.generation.0 += 1;
        let (generation, now, (events, mut heard)) =
            (self.generation, Instant::now(), mpsc::channel(EVENT_BACKLOG));
        let link = Rc::new(Link::new(self.wiring.connector.connect(&self.endpoint, events)));
        context.add_message_stream(poll_fn(move |task| {
            heard.poll_recv(task).map(|event| event.map(|event| FromTransport { generation, event }))
        }));
        self.live = Some(Live {
            link: link.clone(),
            keepalive: None,
            connected_at: None,
            listing_took: Duration::ZERO,
            last_heard: now,
            refresh: Refresh { is_owed: false, is_running: false, not_before: now, pause: SHORTEST_PAUSE },
            questions: Vec::new(),
            subscriptions: Default::default(),
            stray_error: None,
            abandoned: Default::default(),
            roots_follower: None,
        });
        let advertised = self.wiring.advertised.clone();
        let known = async move {
            advertised.wait().await;
        };
        context.spawn(known.into_actor(self).map(|(), this, context| this.greet(link, context)));
    }

    fn greet(&mut self, link: Rc<Link>, context: &mut Context<Self>) {
        if let Some(limit) = self.lifecycle.begin_attempt(Instant::now(), &self.endpoint.server.tuning) {
            context.run_later(limit, move |this, context| {
                if this.state() == State::Connecting {
                    let message = format!("it did not finish connecting within {:.1} s", limit.as_secs_f64());
                    this.fail_to_open(
                        Failure::transient(message).with_hint("if it is slow, raise `connect_timeout`"),
                        context,
                    );
                }
            });
        }
        let era = self.endpoint.server.era;
        let is_streamable = matches!(&self.endpoint.server.launch, Launch::Remote(remote) if remote.transport == RemoteTransport::StreamableHttp);
        let first = match (era, self.lead.take()) {
            (EraChoice::Legacy, _) => Revision::HANDSHAKE,
            (_, Some(lead)) if lead.is_stateless() => lead,
            (EraChoice::Stateless, None) => Revision::STATELESS,
            (EraChoice::Auto, None) if is_streamable => Revision::STATELESS,
            _ => Revision::HANDSHAKE,
        };
        self.lead = match self.endpoint.server.launch {
            // Should this opening kill the server, the next attempt uses the other.
            Launch::Stdio(_) => first.is_stateless().then_some(Revision::HANDSHAKE),
            // An outage says nothing about its era.
            Launch::Remote(_) => Some(first),
        };
        let capabilities = self.capabilities();
        let greeting =
            async move { handshake::greet(&*link, first, era != EraChoice::Legacy, &capabilities).await };
        context.spawn(greeting.into_actor(self).map(|greeting, this, context| match greeting {
            Ok(greeting) => this.list_first(greeting, context),
            Err(error) => this.fail_to_open(refusal(&error), context),
        }));
    }

    fn list_first(&mut self, greeting: Greeting, context: &mut Context<Self>) {
        self.lead = Some(greeting.revision);
        if greeting.revision.is_stateless() {
            self.listen_for(&greeting, context);
        } else {
            self.follow_roots(context);
        }
        let (began, listing) = (Instant::now(), self.list(greeting));
        context.spawn(listing.into_actor(self).map(move |listing, this, context| match listing {
            Ok(listing) => {
                if let Some(live) = &mut this.live {
                    live.listing_took = began.elapsed();
                }
                this.breaker.close();
                this.adopt(listing, true);
                this.apply(Event::Connected, context);
                this.refresh_if_owed(context);
            }
            Err(error) => this.fail_to_open(refusal(&error), context),
        }));
    }

    fn list(&self, greeting: Greeting) -> impl Future<Output = Result<Listing, HandshakeError>> + use<> {
        let (link, capabilities) = (self.live.as_ref().map(|live| live.link.clone()), self.capabilities());
        let (cache, endpoint) = (self.wiring.cache.clone(), self.endpoint.clone());
        async move {
            let link = link.ok_or(HandshakeError::Invalid(method::LIST_TOOLS))?;
            let mut listing = handshake::list(&*link, greeting, &capabilities).await?;
            link.transport().vet(&mut listing);
            Ok(cache.screen(&endpoint, listing, true).await)
        }
    }

    fn fail_to_open(&mut self, mut failure: Failure, context: &mut Context<Self>) {
        let Some(live) = &self.live else { return };
        if let Some(stray) = &live.stray_error {
            failure.message += &format!("; {stray}");
        }
        failure.message = self.quotable(&failure.message);
        self.fail(live.link.transport().explain(failure), context);
    }

    /// A server's words, fit for an error or a log.
    pub(super) fn quotable(&self, text: &str) -> String {
        let masked = self.endpoint.server.redactor.redact(&printable(&shorten(text, 16_000))).into_owned();
        shorten(&masked, 2000).into_owned()
    }

    pub(super) fn owe_refresh(&mut self, context: &mut Context<Self>) {
        if let Some(live) = &mut self.live {
            live.refresh.is_owed = true;
        }
        self.refresh_if_owed(context);
    }

    fn refresh_if_owed(&mut self, context: &mut Context<Self>) {
        let is_ready = self.state() == State::Ready;
        let Some(Live { refresh, .. }) = &mut self.live else { return };
        if is_ready && refresh.is_owed && !std::mem::replace(&mut refresh.is_running, true) {
            let start = refresh.not_before.max(Instant::now() + GATHERING);
            let pause = async move { sleep_until(start).await };
            context.spawn(pause.into_actor(self).map(|(), this, context| this.refresh(context)));
        }
    }

    fn refresh(&mut self, context: &mut Context<Self>) {
        let (Some(live), Some(current)) = (&mut self.live, self.listing.clone()) else { return };
        live.refresh.is_owed = false;
        // A busy server lists only after its call, so the limit is the longer of the two.
        let server = &self.endpoint.server;
        let limit = server.tuning.connect_timeout.max(server.policy.timeout).unwrap_or(Duration::MAX);
        let listing = timeout(limit, self.list(current.greeting.clone()));
        context.spawn(listing.into_actor(self).map(|listing, this, context| {
            let has_changed = match listing {
                Ok(Ok(listing)) => this.adopt(listing, false),
                failed => {
                    let why = failed
                        .ok()
                        .and_then(Result::err)
                        .map_or("it did not answer".into(), |it| it.to_string());
                    tracing::warn!(
                        "server '{}' keeps its old tools: {}",
                        this.name(),
                        one_line(&this.quotable(&why))
                    );
                    false
                }
            };
            if let Some(Live { refresh, .. }) = &mut this.live {
                let is_nagging = !has_changed && Instant::now() < refresh.not_before + LONGEST_PAUSE;
                refresh.pause =
                    if is_nagging { (refresh.pause * 2).min(LONGEST_PAUSE) } else { SHORTEST_PAUSE };
                (refresh.is_running, refresh.not_before) = (false, Instant::now() + refresh.pause);
            }
            this.refresh_if_owed(context);
        }));
    }

    /// Checks the listing against the pins again, since tools may have been approved. Ends when that is done.
    pub(super) fn rescreen(&mut self, context: &mut Context<Self>) -> oneshot::Receiver<()> {
        let (running, done) = oneshot::channel();
        let has_pins = |listing: &Arc<Listing>| self.tuning().pin_tools || !listing.held.is_empty();
        let is_offered = !matches!(self.state(), State::Parked { .. } | State::Stopped)
            && !self.lifecycle.is_on_probation();
        if let Some(old) =
            self.listing.clone().filter(has_pins).filter(|_| is_offered || self.state() == State::Ready)
        {
            let screened =
                self.wiring.cache.screen(&self.endpoint, (*old).clone(), self.state() == State::Ready);
            context.spawn(screened.into_actor(self).map(move |new, this, _| {
                if this.listing.as_ref().is_some_and(|now| Arc::ptr_eq(now, &old)) && new.held != old.held {
                    this.offer(new.into());
                }
                drop(running);
            }));
        }
        done
    }

    /// Takes a live listing, and says whether it differs from the one before.
    fn adopt(&mut self, listing: Listing, is_first: bool) -> bool {
        let unchanged = self.listing.clone().filter(|old| **old == listing);
        let has_changed = unchanged.is_none();
        let listing = unchanged.unwrap_or_else(|| Arc::new(listing));
        if has_changed {
            let earlier = self.cache_write.take();
            let store = self.wiring.cache.store(&self.endpoint, &self.advertised(), listing.clone());
            self.cache_write = Some(actix_rt::spawn(async move {
                if let Some(earlier) = earlier {
                    let _ = earlier.await;
                }
                store.await;
            }));
        }
        if has_changed || is_first {
            self.offer(listing);
        }
        has_changed
    }

    fn advertised(&self) -> Json {
        self.wiring.advertised.get().cloned().unwrap_or(Json::EMPTY_OBJECT)
    }

    pub(super) fn offer(&mut self, listing: Arc<Listing>) {
        self.hints = listing.tools.iter().map(|tool| (tool.name.clone(), tool.hints)).collect();
        self.listing = Some(listing.clone());
        self.wiring.registrar.register.do_send(Register { connection: self.id, listing });
    }
}

fn refusal(error: &HandshakeError) -> Failure {
    match error {
        HandshakeError::Unsupported(_) => {
            Failure::permanent(error.to_string()).with_hint("try a newer hermes-mcp")
        }
        HandshakeError::Refused { .. } | HandshakeError::Invalid(_) => Failure::transient(error.to_string()),
    }
}
