//! One scope's view: its servers' listings, filtered, named and put in order.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::Instant;

use super::Offer;
use crate::catalog::names::{Names, Naming, Origin};
use crate::catalog::scan;
use crate::catalog::schema::Provider;
use crate::catalog::search;
use crate::catalog::tools::{Tool, Tools};
use crate::catalog::utility::Utility;
use crate::host::error::Error;
use crate::host::event::{Audience, Event};
use crate::host::failure::Failure;
use crate::messages::registry::{ConnectionId, Define, Member, OpenView, Route, ServerView, Snapshot};
use crate::protocol::tool::ToolDefinition;
use crate::render::text::one_line;

pub struct View {
    names: Names,
    max_name_length: usize,
    max_result_chars: usize,
    tool_search: bool,
    schemas: Provider,
    members: Vec<Arc<Member>>,
    blocked: Vec<(Arc<str>, Failure)>,
    first_listing: FirstListing,
    publisher: watch::Sender<Arc<Snapshot>>,
    audience: Audience,
}

#[derive(Clone, Copy, PartialEq)]
enum FirstListing {
    Undefined,
    WaitsUntil(Instant),
    Settled,
}

impl View {
    pub fn new(OpenView { naming, reserved, publisher, audience, .. }: OpenView) -> Self {
        Self {
            names: Names::new(naming, reserved),
            max_name_length: usize::MAX,
            max_result_chars: usize::MAX,
            tool_search: false,
            schemas: Provider::Mcp,
            members: Vec::new(),
            blocked: Vec::new(),
            first_listing: FirstListing::Undefined,
            publisher,
            audience,
        }
    }

    pub fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.members.iter().map(|member| member.connection)
    }

    pub fn connection_of(&self, server: &str) -> Option<ConnectionId> {
        self.members.iter().find(|member| &*member.server.name == server).map(|member| member.connection)
    }

    pub fn settles_at(&self) -> Option<Instant> {
        match self.first_listing {
            FirstListing::WaitsUntil(when) => Some(when),
            FirstListing::Undefined | FirstListing::Settled => None,
        }
    }

    /// The first definition starts the wait for the first listing, and returns its end.
    pub fn define(
        &mut self,
        Define { members, blocked, settings, .. }: Define,
        now: Instant,
    ) -> Option<Instant> {
        (self.members, self.blocked, self.max_name_length) = (members, blocked, settings.max_name_length);
        (self.max_result_chars, self.tool_search) = (settings.max_result_chars, settings.tool_search);
        self.schemas = settings.schemas;
        (self.first_listing == FirstListing::Undefined).then(|| {
            self.first_listing = FirstListing::WaitsUntil(now + settings.startup_wait);
            now + settings.startup_wait
        })
    }

    pub fn close(mut self) {
        (self.members, self.blocked, self.first_listing) = (Vec::new(), Vec::new(), FirstListing::Settled);
        self.publish(&HashMap::new(), Instant::now());
    }

    pub fn publish(&mut self, offers: &HashMap<ConnectionId, Offer>, now: Instant) {
        let offer = |member: &Member| offers.get(&member.connection).cloned().unwrap_or_default();
        let mut members: Vec<_> = self.members.iter().map(|member| (member.clone(), offer(member))).collect();
        self.hold_back_contested(&mut members, now);

        let origins = members
            .iter()
            .flat_map(|(member, offer)| allowed(member, offer).map(|tool| origin(member, tool)));
        let mut origins: Vec<_> = origins.collect();
        self.names.assign(&origins, self.max_name_length);
        // Ours come second, so that a server's own tool wins a name that both want.
        for (member, offer) in &members {
            origins.extend(
                utilities(member, offer, self.names.naming())
                    .map(|it| (member.server.name.clone(), it.name().into())),
            );
        }
        self.names.assign(&origins, self.max_name_length);

        let previous = self.publisher.borrow().clone();
        let mut snapshot = Snapshot {
            is_settled: self.first_listing == FirstListing::Settled,
            naming: self.names.naming(),
            max_result_chars: self.max_result_chars,
            schemas: self.schemas,
            ..Snapshot::default()
        };
        let mut tools = Vec::new();
        for (member, offer) in members {
            let (server, before) = (member.server.name.clone(), tools.len());
            for definition in allowed(&member, &offer) {
                let Some(name) = self.names.get(&origin(&member, definition)) else { continue };
                let is_held =
                    offer.listing.as_ref().is_some_and(|listing| listing.held.contains(&definition.name));
                let route =
                    Route { member: member.clone(), definition: definition.clone(), is_held, utility: None };
                snapshot.routes.insert(name.clone(), route);
                if offer.withdrawn.is_none() && !is_held {
                    tools.push(Tool {
                        name: name.clone(),
                        server: server.clone(),
                        definition: definition.clone(),
                    });
                }
            }
            tools.extend(self.route_utilities(&member, &offer, &mut snapshot.routes));
            let notes = self.notes(&member, &offer, previous.server(&server));
            snapshot.unavailable.extend(offer.withdrawn.map(|cause| unavailable(&server, &cause)));
            snapshot.servers.push(ServerView {
                member,
                listing: offer.listing,
                tools_offered: tools.len() - before,
                notes,
            });
        }
        snapshot.unavailable.extend(self.blocked.iter().map(|(server, cause)| unavailable(server, cause)));

        snapshot.catalog = tools.into();
        let tools = if self.tool_search {
            search::tools(snapshot.naming, self.members.iter().map(|member| &*member.server.name)).into()
        } else {
            snapshot.catalog.clone()
        };
        let has_changed =
            previous.tools.list != tools || previous.schemas != self.schemas && !tools.is_empty();
        let tools = Tools {
            generation: previous.tools.generation + u64::from(has_changed),
            list: tools,
            awaited: Some(snapshot.awaited()),
        };
        snapshot.tools = tools.clone();
        self.publisher.send_replace(Arc::new(snapshot));
        if has_changed {
            self.audience.tell(|| difference(&previous.tools, &tools));
        }
    }

    /// Adds a server's utility tools to `routes`, which has its own by now, and gives those on offer.
    fn route_utilities(
        &self,
        member: &Arc<Member>,
        offer: &Offer,
        routes: &mut HashMap<Arc<str>, Route>,
    ) -> Vec<Tool> {
        let (server, mut tools) = (&member.server.name, Vec::new());
        for utility in utilities(member, offer, self.names.naming()) {
            let wanted = self.names.naming().plain(server, utility.name(), self.max_name_length);
            let is_native = |name: &str| routes.get(name).is_some_and(|it| Arc::ptr_eq(&it.member, member));
            let definition = utility.definition(server);
            let name = self.names.get(&origin(member, &definition));
            let Some(name) = name.filter(|name| !is_native(name) && !is_native(&wanted)) else { continue };
            if offer.withdrawn.is_none() {
                tools.push(Tool {
                    name: name.clone(),
                    server: server.clone(),
                    definition: definition.clone(),
                });
            }
            routes.insert(
                name.clone(),
                Route { member: member.clone(), definition, is_held: false, utility: Some(utility) },
            );
        }
        tools
    }

    /// A name never moves, so until the first listing settles none is given out that a server which has
    /// not spoken yet might have a better claim to. Names then do not depend on who connects first.
    fn hold_back_contested(&mut self, members: &mut [(Arc<Member>, Offer)], now: Instant) {
        let Some(deadline) = self.settles_at() else { return };
        let silent = members.iter().filter(|(_, offer)| offer.listing.is_none() && offer.withdrawn.is_none());
        let prefix = |member: &Member| self.names.naming().prefix(&member.server.name);
        let silent: Vec<_> = silent.map(|(member, _)| prefix(member)).collect();
        if silent.is_empty() || now >= deadline {
            self.first_listing = FirstListing::Settled;
            return;
        }
        for (member, offer) in members {
            let own = prefix(member);
            if silent.iter().any(|other| other.starts_with(&own) || own.starts_with(other)) {
                offer.listing = None;
            }
        }
    }

    /// What was left out or renamed. Each note is logged when it first appears.
    fn notes(&self, member: &Arc<Member>, offer: &Offer, previous: Option<&ServerView>) -> Vec<String> {
        let Some(listing) = &offer.listing else { return Vec::new() };
        let is_same = |view: &&ServerView| {
            Arc::ptr_eq(&view.member, member)
                && view.listing.as_ref().is_some_and(|old| Arc::ptr_eq(old, listing))
        };
        if let Some(view) = previous.filter(is_same) {
            return view.notes.clone();
        }
        let server = &member.server;
        let raw_names: Vec<&str> = listing.tools.iter().map(|tool| &*tool.name).collect();
        let unmatched = server.filter.unmatched(&raw_names);
        let unmatched = unmatched.iter().map(|entry| format!("the filter entry `{entry}` matches no tool"));
        let renamed = allowed(member, offer).filter_map(|tool| {
            let name = self.names.get(&origin(member, tool))?;
            let wanted = self.names.naming().plain(&server.name, &tool.name, usize::MAX);
            let why =
                if wanted.len() > self.max_name_length { "is too long" } else { "belongs to another tool" };
            (**name != wanted)
                .then(|| format!("tool `{}` is offered as `{name}`, since `{wanted}` {why}", tool.name))
        });
        let findings =
            scan::notes(allowed(member, offer), listing.greeting.instructions.as_deref(), &server.redactor);
        let held = allowed(member, offer).filter(|tool| listing.held.contains(&tool.name)).map(|tool| {
            format!(
                "tool `{}` is new or has changed, and is held until `hermes-mcp approve {}`",
                tool.name, server.name
            )
        });
        let notes = listing.notes.iter().cloned().chain(held).chain(unmatched).chain(renamed).chain(findings);
        let notes: Vec<_> = notes.map(|note| one_line(&server.redactor.mask_known(&note))).collect();
        for note in notes.iter().filter(|note| previous.is_none_or(|view| !view.notes.contains(note))) {
            tracing::warn!("server '{}': {note}", server.name);
        }
        notes
    }
}

fn allowed<'a>(member: &'a Member, offer: &'a Offer) -> impl Iterator<Item = &'a Arc<ToolDefinition>> {
    offer
        .listing
        .iter()
        .flat_map(|listing| &listing.tools)
        .filter(|tool| member.server.filter.allows(&tool.name))
}

/// A server that is offered under its own names is to look like itself, and gets none.
fn utilities(member: &Member, offer: &Offer, naming: Naming) -> impl Iterator<Item = Utility> {
    let listing = offer.listing.iter().filter(move |_| naming != Naming::Own);
    listing.flat_map(|listing| Utility::offered(&member.server, &listing.greeting))
}

fn origin(member: &Member, tool: &ToolDefinition) -> Origin {
    (member.server.name.clone(), tool.name.clone())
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
