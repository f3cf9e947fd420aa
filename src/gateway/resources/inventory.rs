//! The servers' prompts, resources and templates as one list of each, and the way back from an entry to its
//! server.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::sync::broadcast;

use super::shelves::{Age, Item, Kind, Shelf, Shelves};
use super::uris::{self, Location};
use crate::catalog::names::{Names, Naming, Origin};
use crate::config::Trust;
use crate::gateway::change::Change;
use crate::hub::Hub;
use crate::protocol::json::Json;
use crate::util::sync::lock;

pub struct Inventory {
    hub: Hub,
    shelves: Arc<Shelves>,
    /// The servers that a listing has been made with, or without for want of an answer.
    shown: Mutex<HashSet<(Arc<str>, Kind)>>,
    prompt_names: Mutex<Option<Names>>,
}

impl Inventory {
    pub fn new(hub: Hub, changes: broadcast::Sender<Change>) -> Self {
        Self {
            shelves: Shelves::new(hub.clone(), changes),
            hub,
            shown: Mutex::default(),
            prompt_names: Mutex::default(),
        }
    }

    /// Whether a client may hold this server's part of a list.
    pub fn has_shown(&self, server: &Arc<str>, kind: Kind) -> bool {
        lock(&self.shown).contains(&(server.clone(), kind))
    }

    /// The entries under their public names, in config order.
    pub async fn list(&self, kind: Kind) -> Vec<Json> {
        let shelves = self.shelves.gather(kind, Age::Fresh).await;
        let family = if kind == Kind::Templates { Kind::Resources } else { kind };
        lock(&self.shown).extend(shelves.iter().map(|shelf| (shelf.member.server.name.clone(), family)));
        let entries = self.publish(kind, &shelves).into_iter().filter(|(shelf, ..)| shelf.is_up);
        entries
            .map(|(_, item, public)| item.members.clone().with(kind.handle(), Json::string(&public)).into())
            .collect()
    }

    /// The server of a prompt, and its name there.
    pub async fn find_prompt(&self, name: &str) -> Option<Origin> {
        if let Some(server) = self.sole_server().await {
            return Some((server, name.into()));
        }
        for age in [Age::Any, Age::Fresh, Age::Awaiting(name)] {
            let shelves = self.shelves.gather(Kind::Prompts, age).await;
            if let Some((shelf, item, _)) =
                self.publish(Kind::Prompts, &shelves).iter().find(|(.., public)| **public == *name)
            {
                return Some((shelf.member.server.name.clone(), item.handle.clone()));
            }
        }
        None
    }

    /// Where a resource or a template is. For one that no server lists: where it may be, likeliest first.
    pub async fn locate(&self, uri: &str) -> Vec<Location> {
        let at = |server: &Arc<str>| Location { server: server.clone(), uri: uri.into() };
        if let Some(server) = self.sole_server().await {
            return vec![at(&server)];
        }
        if let Some(location) = self.alias(uri) {
            return vec![location];
        }
        let mut shelves = Vec::new();
        for age in [Age::Any, Age::Fresh] {
            let (resources, templates) = tokio::join!(
                self.shelves.gather(Kind::Resources, age),
                self.shelves.gather(Kind::Templates, age)
            );
            if let Some(shelf) = owner(uri, &resources, &templates) {
                return vec![at(&shelf.member.server.name)];
            }
            shelves = resources.into_iter().chain(templates).collect();
        }
        // Tools link to resources that are in no list. An untrusted server is not shown what may be another's.
        let is_alone = shelves.iter().all(|shelf| {
            shelves.first().is_some_and(|first| first.member.connection == shelf.member.connection)
        });
        shelves.retain(|shelf| shelf.is_up && (is_alone || shelf.member.server.policy.trust == Trust::Full));
        shelves.sort_by_key(|shelf| {
            shelf.items.iter().all(|item| uris::scheme(&item.handle) != uris::scheme(uri))
        });
        let mut seen = HashSet::new();
        shelves.retain(|shelf| seen.insert(shelf.member.connection));
        shelves.iter().map(|shelf| at(&shelf.member.server.name)).collect()
    }

    /// What `uri` stands for, if it is an alias of ours.
    pub fn alias(&self, uri: &str) -> Option<Location> {
        Location::of_alias(uri).filter(|_| self.hub.snapshot().naming != Naming::Own)
    }

    /// The server of a scope that stands for one, to which any name or URI goes.
    async fn sole_server(&self) -> Option<Arc<str>> {
        self.hub.listable().await;
        let snapshot = self.hub.snapshot();
        let view = snapshot.servers.first().filter(|_| snapshot.naming == Naming::Own)?;
        Some(view.member.server.name.clone())
    }

    /// Gives each entry its public name or URI.
    fn publish<'a>(&self, kind: Kind, shelves: &'a [Shelf]) -> Vec<(&'a Shelf, &'a Item, Arc<str>)> {
        let entries = || shelves.iter().flat_map(|shelf| shelf.items.iter().map(move |item| (shelf, item)));
        let naming = self.hub.snapshot().naming;
        if naming == Naming::Own {
            return entries().map(|(shelf, item)| (shelf, item, item.handle.clone())).collect();
        }
        if kind == Kind::Prompts {
            let origin = |shelf: &Shelf, item: &Item| (shelf.member.server.name.clone(), item.handle.clone());
            let mut names = lock(&self.prompt_names);
            let names = names.get_or_insert_with(|| Names::new(naming, []));
            let origins: Vec<_> = entries().map(|(shelf, item)| origin(shelf, item)).collect();
            names.forget_retired(origins.len(), origins.iter().cloned());
            names.extend(&origins, self.hub.config().settings().max_name_length);
            return entries()
                .filter_map(|(shelf, item)| Some((shelf, item, names.get(&origin(shelf, item))?.clone())))
                .collect();
        }
        // Templates that differ only in what they call their variables stand for the same URIs.
        let mut owners = HashMap::new();
        let publish = |(shelf, item): (&'a Shelf, &'a Item)| {
            let (server, uri) = (&shelf.member.server.name, &item.handle);
            let is_first = *owners.entry(uris::literals(uri)).or_insert(server) == server;
            let is_plain = is_first && Location::of_alias(uri).is_none();
            (shelf, item, if is_plain { uri.clone() } else { uris::alias(server, uri).into() })
        };
        entries().map(publish).collect()
    }
}

/// The first server that lists the URI, or else the first whose template fits it most closely.
fn owner<'a>(uri: &str, resources: &'a [Shelf], templates: &'a [Shelf]) -> Option<&'a Shelf> {
    let lists_it = |shelf: &&Shelf| shelf.items.iter().any(|item| *item.handle == *uri);
    resources.iter().chain(templates).find(lists_it).or_else(|| {
        let fit = |shelf: &'a Shelf| {
            Some((shelf.items.iter().filter_map(|item| uris::fit(&item.handle, uri)).max()?, shelf))
        };
        templates.iter().rev().filter_map(fit).max_by_key(|(fit, _)| *fit).map(|(_, shelf)| shelf)
    })
}
