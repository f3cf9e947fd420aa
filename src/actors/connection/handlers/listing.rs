//! Keeps a server's listing current.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use futures_util::FutureExt;
use indexmap::IndexMap;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};

use crate::actors::connection::Connection;
use crate::catalog::listing::{self, Listing};
use crate::lifecycle::state::State;
use crate::messages::registry::Register;
use crate::protocol::handshake::{HandshakeError, ServerInfo};
use crate::protocol::json::Json;
use crate::protocol::{extension, method};
use crate::render::text::one_line;

impl Connection {
    pub(super) fn list(
        &self,
        server_info: ServerInfo,
    ) -> impl Future<Output = Result<Listing, HandshakeError>> + use<> {
        let (channel, capabilities) =
            (self.live.as_ref().map(|live| live.channel.clone()), self.capabilities());
        let (cache, endpoint) = (self.deps.cache.clone(), self.endpoint.clone());
        async move {
            let channel = channel.ok_or(HandshakeError::Invalid(method::LIST_TOOLS))?;
            // A server may keep the tools that need a task from a client that cannot follow one.
            let is_told = server_info.revision.is_stateless() && server_info.has_tasks();
            let capabilities = if is_told { extension::with_tasks(&capabilities) } else { capabilities };
            let mut listing = listing::list(&*channel, server_info, &capabilities).await?;
            channel.transport().filter_listing(&mut listing);
            Ok(cache.screen(&endpoint, listing, true).await)
        }
    }

    pub(super) fn owe_refresh(&mut self, context: &mut Context<Self>) {
        if let Some(live) = &mut self.live {
            live.refresh.is_owed = true;
        }
        self.refresh_if_owed(context);
    }

    pub(super) fn refresh_if_owed(&mut self, context: &mut Context<Self>) {
        let is_ready = self.state() == State::Ready;
        if let Some(start) =
            self.live.as_mut().filter(|_| is_ready).and_then(|live| live.refresh.begin(Instant::now()))
        {
            let pause = async move { sleep_until(start).await };
            context.spawn(pause.into_actor(self).map(|(), this, context| this.refresh(context)));
        }
    }

    fn refresh(&mut self, context: &mut Context<Self>) {
        let (Some(live), Some(current)) = (&mut self.live, self.listing.get().cloned()) else { return };
        live.refresh.is_owed = false;
        // A busy server lists only after its call, so the limit is the longer of the two.
        let server = &self.endpoint.server;
        let limit = server
            .connection_settings
            .connect_timeout
            .max(server.call_settings.timeout)
            .unwrap_or(Duration::MAX);
        let listing = timeout(limit, self.list(current.server_info.clone()));
        context.spawn(listing.into_actor(self).map(|listing, this, context| {
            let has_changed = match listing {
                Ok(Ok(listing)) => {
                    this.warn_of_changes(&listing);
                    this.adopt(listing, false)
                }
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
            this.live.iter_mut().for_each(|live| live.refresh.end(has_changed, Instant::now()));
            this.refresh_if_owed(context);
        }));
    }

    /// What a model can do has changed with nobody's say, which whoever runs the server should know.
    fn warn_of_changes(&self, new: &Listing) {
        let Some(old) = self.listing.get() else { return };
        let mut gone: IndexMap<_, _> = old.tools.iter().map(|tool| (&*tool.name, tool)).collect();
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for tool in &new.tools {
            match gone.swap_remove(&*tool.name) {
                None => added.push(&*tool.name),
                Some(was) if was != tool => changed.push(&*tool.name),
                Some(_) => {}
            }
        }
        let lists = [("added", added), ("removed", gone.into_keys().collect()), ("changed", changed)];
        let said: Vec<_> = lists
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb} {}", one_line(&self.quotable(&names.join(", ")))))
            .collect();
        if !said.is_empty() {
            tracing::warn!("server '{}' has other tools now: {}", self.name(), said.join("; "));
        }
    }

    /// Checks the listing against the pins again, since tools may have been approved. Ends when that is done.
    pub(super) fn rescreen(&mut self, context: &mut Context<Self>) -> oneshot::Receiver<()> {
        let (running, done) = oneshot::channel();
        let has_pins = |listing: &Arc<Listing>| self.settings().pin_tools || !listing.held.is_empty();
        let is_offered = !matches!(self.state(), State::Parked { .. } | State::Stopped)
            && !self.lifecycle.is_on_probation();
        if let Some(old) = self
            .listing
            .get()
            .cloned()
            .filter(has_pins)
            .filter(|_| is_offered || self.state() == State::Ready)
        {
            let screened =
                self.deps.cache.screen(&self.endpoint, (*old).clone(), self.state() == State::Ready);
            context.spawn(screened.into_actor(self).map(move |new, this, _| {
                if this.listing.get().is_some_and(|now| Arc::ptr_eq(now, &old)) && new.held != old.held {
                    this.offer(new.into());
                }
                drop(running);
            }));
        }
        done
    }

    /// Takes a live listing, and says whether it differs from the one before.
    pub(super) fn adopt(&mut self, listing: Listing, is_first: bool) -> bool {
        let unchanged = self.listing.get().cloned().filter(|old| **old == listing);
        let has_changed = unchanged.is_none();
        let listing = unchanged.unwrap_or_else(|| Arc::new(listing));
        if has_changed {
            self.cleanup.write_cache(self.deps.cache.store(
                &self.endpoint,
                &self.advertised(),
                listing.clone(),
            ));
        }
        if has_changed || is_first {
            self.offer(listing);
        }
        has_changed
    }

    pub(super) fn mark_listed(&mut self) {
        if !self.lifecycle.has_ever_connected() {
            let mark = self.live.as_mut().and_then(|live| live.unlisted_mark.take());
            self.cleanup.write_cache(self.deps.cache.mark_listed(&self.endpoint).map(|()| drop(mark)));
        }
    }

    fn advertised(&self) -> Json {
        self.deps.advertised.get().cloned().unwrap_or(Json::EMPTY_OBJECT)
    }

    pub(super) fn offer(&mut self, listing: Arc<Listing>) {
        self.listing.set(listing.clone());
        self.deps.observers.notify(|observer| observer.tools_listed(&self.endpoint, &listing));
        self.deps.registrar.register.do_send(Register { connection: self.id, listing });
    }
}
