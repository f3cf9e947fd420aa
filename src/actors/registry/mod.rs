//! Knows every public name and where it leads, and publishes that to each scope as a snapshot.

mod section;
mod view;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::time::{Instant, sleep_until};

use self::view::View;
use crate::api::failure::Failure;
use crate::catalog::listing::Listing;
use crate::catalog::names::Naming;
use crate::messages::registry::{
    CacheLoaded, CloseView, ConnectionId, Define, Deregister, Flush, OpenView, Register, ScopeId,
    StartFailed, Unlisted,
};

/// A snapshot costs time for each tool in it. Without a rest after a large one, servers that connect one
/// after another would cost time in the square of their number.
const REST_PER_TOOL: Duration = Duration::from_micros(10);
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Registry {
    views: BTreeMap<ScopeId, View>,
    offers: HashMap<ConnectionId, Offer>,
    /// Scopes whose snapshot is out of date.
    stale: HashSet<ScopeId>,
    /// Until then changes only gather, unless somebody waits for them with a [`Flush`].
    rests_until: Option<Instant>,
}

/// What one connection last said. With neither a listing nor a withdrawal, it has not spoken yet.
#[derive(Clone, Default)]
struct Offer {
    listing: Option<Arc<Listing>>,
    withdrawn: Option<Failure>,
    has_failed_to_start: bool,
    was_unlisted: bool,
}

impl Offer {
    fn is_awaited(&self, naming: Naming) -> bool {
        match naming {
            // Its host decides for itself whether to wait.
            Naming::Library => true,
            Naming::Gateway => !self.has_failed_to_start && !self.was_unlisted,
            // It holds up no other server, and its client would have waited for it directly.
            Naming::Own => !self.has_failed_to_start,
        }
    }
}

impl Registry {
    /// Publishing waits until the mailbox is empty, so a burst of changes costs one snapshot.
    fn mark_stale(&mut self, scopes: impl IntoIterator<Item = ScopeId>, context: &mut Context<Self>) {
        if self.stale.is_empty() {
            match self.rests_until.and_then(|end| end.checked_duration_since(Instant::now())) {
                Some(rest) => _ = context.notify_later(Flush, rest),
                None => context.notify(Flush),
            }
        }
        self.stale.extend(scopes);
    }

    fn update(
        &mut self,
        connection: ConnectionId,
        context: &mut Context<Self>,
        change: impl FnOnce(&mut Offer),
    ) {
        let Some(offer) = self.offers.get_mut(&connection) else { return };
        change(offer);
        let users = self.views.iter().filter(|(_, view)| view.connections().any(|used| used == connection));
        self.mark_stale(users.map(|(scope, _)| *scope).collect::<Vec<_>>(), context);
    }

    fn drop_unused_offers(&mut self) {
        let used: HashSet<_> = self.views.values().flat_map(View::connections).collect();
        self.offers.retain(|connection, _| used.contains(connection));
    }

    fn settle_at(&self, scope: ScopeId, when: Instant, context: &mut Context<Self>) {
        let timer = async move { sleep_until(when).await }.into_actor(self);
        context.spawn(timer.map(move |(), this, context| {
            if this.views.get(&scope).is_some_and(|view| view.settles_at().is_some()) {
                this.mark_stale([scope], context);
            }
        }));
    }
}

impl Actor for Registry {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.notify(Flush);
        for (scope, view) in &self.views {
            if let Some(when) = view.settles_at() {
                self.settle_at(*scope, when, context);
            }
        }
    }
}

impl Supervised for Registry {}

impl Handler<OpenView> for Registry {
    type Result = ();

    fn handle(&mut self, message: OpenView, _: &mut Context<Self>) {
        self.views.insert(message.scope, View::new(message));
    }
}

impl Handler<Define> for Registry {
    type Result = ();

    fn handle(&mut self, definition: Define, context: &mut Context<Self>) {
        let scope = definition.scope;
        let Some(view) = self.views.get_mut(&scope) else { return };
        for scoped in &definition.scoped_servers {
            // While a replacement connects, its predecessor's tools stay on offer.
            let inherited = view.connection_of(&scoped.server.name).and_then(|old| self.offers.get(&old));
            let listing = inherited.filter(|it| it.withdrawn.is_none()).and_then(|it| it.listing.clone());
            self.offers.entry(scoped.connection).or_insert(Offer { listing, ..Offer::default() });
        }
        if let Some(when) = view.define(definition, Instant::now()) {
            self.settle_at(scope, when, context);
        }
        self.drop_unused_offers();
        self.mark_stale([scope], context);
    }
}

impl Handler<CacheLoaded> for Registry {
    type Result = ();

    fn handle(&mut self, CacheLoaded(scope): CacheLoaded, context: &mut Context<Self>) {
        if let Some(when) = self.views.get_mut(&scope).and_then(View::note_cache_loaded) {
            self.settle_at(scope, when, context);
        }
        if self.views.get(&scope).is_some_and(|view| view.settles_at().is_some()) {
            self.mark_stale([scope], context);
        }
    }
}

impl Handler<CloseView> for Registry {
    type Result = ();

    fn handle(&mut self, CloseView(scope): CloseView, _: &mut Context<Self>) {
        if let Some(view) = self.views.remove(&scope) {
            view.close();
        }
        self.drop_unused_offers();
    }
}

impl Handler<Register> for Registry {
    type Result = ();

    fn handle(&mut self, Register { connection, listing }: Register, context: &mut Context<Self>) {
        self.update(connection, context, |offer| (offer.listing, offer.withdrawn) = (Some(listing), None));
    }
}

impl Handler<Deregister> for Registry {
    type Result = ();

    fn handle(&mut self, Deregister { connection, cause }: Deregister, context: &mut Context<Self>) {
        self.update(connection, context, |offer| offer.withdrawn = Some(cause));
    }
}

impl Handler<StartFailed> for Registry {
    type Result = ();

    fn handle(&mut self, StartFailed(connection): StartFailed, context: &mut Context<Self>) {
        if self.offers.get(&connection).is_some_and(|offer| !offer.has_failed_to_start) {
            self.update(connection, context, |offer| offer.has_failed_to_start = true);
        }
    }
}

impl Handler<Unlisted> for Registry {
    type Result = ();

    fn handle(&mut self, Unlisted(connections): Unlisted, context: &mut Context<Self>) {
        for connection in connections {
            self.update(connection, context, |offer| offer.was_unlisted = true);
        }
    }
}

impl Handler<Flush> for Registry {
    type Result = ();

    fn handle(&mut self, _: Flush, _: &mut Context<Self>) {
        // One at a time, so that a panic over one scope is not repeated and does not cost the others.
        while let Some(scope) = self.stale.iter().next().copied() {
            self.stale.remove(&scope);
            if let Some(view) = self.views.get_mut(&scope) {
                view.publish(&self.offers, Instant::now());
                let rest = REST_PER_TOOL.saturating_mul(view.size().try_into().unwrap_or(u32::MAX));
                if rest >= SHORTEST_REST {
                    self.rests_until = Some(Instant::now() + rest.min(LONGEST_REST));
                }
            }
        }
    }
}
