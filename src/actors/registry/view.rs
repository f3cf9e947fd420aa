//! One scope's view: its servers' listings, filtered, named and put in order.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Offer;
use super::section::{Section, Source};
use crate::api::error::Error;
use crate::api::event::{Event, ScopeSink};
use crate::api::failure::Failure;
use crate::builtin_tools::search;
use crate::catalog::names::{Names, Naming};
use crate::catalog::tools::{Tool, Tools};
use crate::config::Settings;
use crate::messages::registry::{ConnectionId, Define, OpenView, ScopedServer, ServerView, Snapshot};

const CACHE_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct View {
    names: Names,
    settings: Settings,
    /// By server, in config order.
    sections: IndexMap<Arc<str>, Section>,
    scoped_servers: Vec<Arc<ScopedServer>>,
    blocked: Vec<(Arc<str>, Failure)>,
    first_listing: FirstListing,
    is_listable: bool,
    publisher: watch::Sender<Arc<Snapshot>>,
    sink: ScopeSink,
}

#[derive(Clone, Copy, PartialEq)]
enum FirstListing {
    Undefined,
    /// However short `startup_wait` is, it leaves time to read the cache.
    Waits {
        for_servers: Instant,
        for_cache: Option<Instant>,
    },
    Settled,
}

impl View {
    pub(crate) fn new(OpenView { naming, reserved, publisher, sink, .. }: OpenView) -> Self {
        Self {
            names: Names::new(naming, reserved),
            settings: Settings::default(),
            sections: IndexMap::new(),
            scoped_servers: Vec::new(),
            blocked: Vec::new(),
            first_listing: FirstListing::Undefined,
            is_listable: false,
            publisher,
            sink,
        }
    }

    pub(crate) fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.scoped_servers.iter().map(|scoped| scoped.connection)
    }

    pub(crate) fn connection_of(&self, server: &str) -> Option<ConnectionId> {
        self.scoped_servers
            .iter()
            .find(|scoped| &*scoped.server.name == server)
            .map(|scoped| scoped.connection)
    }

    /// How many tools it has routes for.
    pub(crate) fn size(&self) -> usize {
        self.sections.values().map(|section| section.routes.len()).sum()
    }

    pub(crate) fn settles_at(&self) -> Option<Instant> {
        match self.first_listing {
            FirstListing::Waits { for_servers, for_cache } => for_cache.max(Some(for_servers)),
            FirstListing::Undefined | FirstListing::Settled => None,
        }
    }

    /// The first definition starts the wait for the first listing, and returns its end.
    pub(crate) fn define(
        &mut self,
        Define { scoped_servers, blocked, settings, .. }: Define,
        now: Instant,
    ) -> Option<Instant> {
        let (for_servers, for_cache) = (now + settings.startup_wait, Some(now + CACHE_WAIT));
        (self.scoped_servers, self.blocked, self.settings) = (scoped_servers, blocked, settings);
        (self.first_listing == FirstListing::Undefined).then(|| {
            self.first_listing = FirstListing::Waits { for_servers, for_cache };
            self.settles_at()
        })?
    }

    /// Ends the wait for the cache. Returns the end of the wait for servers, if that comes sooner.
    pub(crate) fn note_cache_loaded(&mut self) -> Option<Instant> {
        let FirstListing::Waits { for_servers, for_cache } = &mut self.first_listing else { return None };
        (for_cache.take()? > *for_servers).then_some(*for_servers)
    }

    pub(crate) fn close(mut self) {
        (self.scoped_servers, self.blocked, self.first_listing) =
            (Vec::new(), Vec::new(), FirstListing::Settled);
        self.publish(&HashMap::new(), Instant::now());
    }

    pub(crate) fn publish(&mut self, offers: &HashMap<ConnectionId, Offer>, now: Instant) {
        let withdrawal = |scoped: &ScopedServer| offers.get(&scoped.connection)?.withdrawn.as_ref();
        let source = |scoped: &Arc<ScopedServer>| Source {
            scoped: scoped.clone(),
            listing: offers.get(&scoped.connection).and_then(|offer| offer.listing.clone()),
        };
        let mut sources: Vec<_> = self.scoped_servers.iter().map(source).collect();
        let naming = self.names.naming();
        let is_awaited =
            |scoped: &ScopedServer| offers.get(&scoped.connection).is_none_or(|it| it.is_awaited(naming));
        let silent = sources.iter().filter(|it| it.listing.is_none() && withdrawal(&it.scoped).is_none());
        let silent: Vec<_> = silent.map(|source| source.scoped.clone()).collect();
        let awaited: Vec<_> = silent.iter().filter(|scoped| is_awaited(scoped)).collect();
        self.end_waits(!silent.is_empty(), !awaited.is_empty(), now);
        if !self.is_listable {
            hold_back_contested(&mut sources, &awaited, naming);
        }
        self.revise_sections(sources);

        let count = self.size();
        let mut snapshot = Snapshot {
            is_settled: self.first_listing == FirstListing::Settled,
            is_listable: self.is_listable,
            naming,
            max_result_chars: self.settings.max_result_chars,
            schemas: self.settings.schemas,
            rules: self.settings.rules.clone(),
            routes: HashMap::with_capacity_and_hasher(count, Default::default()),
            ..Snapshot::default()
        };
        let mut catalog = Vec::with_capacity(count);
        for (server, Section { source: Source { scoped, listing }, routes, notes }) in &self.sections {
            let (cause, before) = (withdrawal(scoped), catalog.len());
            let offered = routes.iter().filter(|(_, route)| cause.is_none() && route.is_offered());
            for (name, route) in offered {
                let list =
                    if route.definition.app.is_for_model { &mut catalog } else { &mut snapshot.app_tools };
                list.push(Tool {
                    name: name.clone(),
                    server: server.clone(),
                    definition: route.definition.clone(),
                });
            }
            snapshot.routes.extend(routes.iter().cloned());
            snapshot.unavailable.extend(cause.map(|cause| unavailable(server, cause)));
            snapshot.servers.push(ServerView {
                scoped: scoped.clone(),
                listing: listing.clone(),
                is_awaited: is_awaited(scoped),
                tools_offered: catalog.len() - before,
                notes: notes.clone(),
            });
        }
        snapshot.unavailable.extend(self.blocked.iter().map(|(server, cause)| unavailable(server, cause)));
        snapshot.catalog = catalog.into();
        self.send(snapshot);
    }

    /// Numbers the snapshot's list of tools, and tells of any change to it.
    fn send(&self, mut snapshot: Snapshot) {
        let list = if self.settings.tool_search {
            search::tools(snapshot.naming, self.sections.keys().map(|server| &**server)).into()
        } else {
            snapshot.catalog.clone()
        };
        let previous = self.publisher.borrow().clone();
        if self.settings.tool_search && previous.catalog == snapshot.catalog {
            snapshot.search_index = previous.search_index.clone();
        }
        let has_changed = previous.tools.list != list
            || !self.settings.tool_search && previous.app_tools != snapshot.app_tools
            || previous.schemas != snapshot.schemas && !list.is_empty();
        let generation = previous.tools.generation + u64::from(has_changed);
        let tools =
            Tools { series: previous.tools.series, generation, list, awaited: Some(snapshot.awaited()) };
        snapshot.tools = tools.clone();
        self.publisher.send_replace(Arc::new(snapshot));
        if has_changed {
            self.sink.emit(|| difference(&previous.tools, &tools));
        }
    }

    /// Makes the sections anew whose source has changed, and logs each note when it first appears.
    fn revise_sections(&mut self, sources: Vec<Source>) {
        let (mut before, limit) = (std::mem::take(&mut self.sections), self.settings.max_name_length);
        let is_new = |source: &&Source| before.get(source.server()).is_none_or(|old| !old.source.is(source));
        let (changed, naming) = (|| sources.iter().filter(is_new), self.names.naming());
        self.names.extend(&changed().flat_map(Source::tool_origins).collect::<Vec<_>>(), limit);
        // Ours come second, so that a server's own tool wins a name that both want.
        self.names.extend(&changed().flat_map(|it| it.utility_origins(naming)).collect::<Vec<_>>(), limit);

        for source in sources {
            let server = source.server().clone();
            let section = match before.swap_remove(&server) {
                Some(old) if old.source.is(&source) => old,
                old => {
                    let new = Section::new(source, &self.names, &self.settings);
                    let is_news = |note: &&String| old.as_ref().is_none_or(|old| !old.notes.contains(note));
                    new.notes
                        .iter()
                        .filter(is_news)
                        .for_each(|note| tracing::warn!("server '{server}': {note}"));
                    new
                }
            };
            self.sections.insert(server, section);
        }
        let sources = self.sections.values().map(|section| &section.source);
        let live = sources.flat_map(|source| source.tool_origins().chain(source.utility_origins(naming)));
        self.names.forget_retired(self.size(), live);
    }

    fn end_waits(&mut self, some_are_silent: bool, some_are_awaited: bool, now: Instant) {
        let FirstListing::Waits { for_cache, .. } = self.first_listing else {
            self.is_listable = self.first_listing == FirstListing::Settled;
            return;
        };
        // `startup_wait` spares a server's neighbours, so it does not cut short one that has none.
        let has_no_limit = self.names.naming() == Naming::Own && some_are_awaited;
        if !some_are_silent || !has_no_limit && self.settles_at().is_some_and(|end| now >= end) {
            (self.first_listing, self.is_listable) = (FirstListing::Settled, true);
        }
        // A server that is not awaited may still have tools in the cache.
        self.is_listable |= !some_are_awaited && for_cache.is_none_or(|end| now >= end);
    }
}

/// A name never moves, so before the first list none is given out that a server which is still awaited might
/// have a better claim to. Names then do not depend on who connects first.
fn hold_back_contested(sources: &mut [Source], awaited: &[&Arc<ScopedServer>], naming: Naming) {
    let awaited: Vec<_> = awaited.iter().map(|scoped| naming.prefix(&scoped.server.name)).collect();
    for source in sources.iter_mut().filter(|source| source.listing.is_some()) {
        let own = naming.prefix(source.server());
        if awaited.iter().any(|other| other.starts_with(&own) || own.starts_with(other)) {
            source.listing = None;
        }
    }
}

fn unavailable(server: &Arc<str>, cause: &Failure) -> (Arc<str>, Error) {
    (server.clone(), Error::unavailable(server, cause))
}

fn difference(old: &Tools, new: &Tools) -> Event {
    let mut before: HashMap<_, _> = old.iter().map(|tool| (&tool.name, tool)).collect();
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    for tool in new {
        match before.remove(&tool.name) {
            None => added.push(tool.name.clone()),
            Some(was) if was != tool => changed.push(tool.name.clone()),
            Some(_) => {}
        }
    }
    let removed = old.iter().map(|tool| tool.name.clone()).filter(|name| before.contains_key(name)).collect();
    Event::Tools { added, removed, changed }
}
