//! The servers' prompts, resources and templates as one list of each, and the way back from an entry to its
//! server.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::sync::broadcast;

use super::list_cache::{Age, Item, Kind, ListCache, ServerList};
use super::uris;
use super::views::Views;
use crate::catalog::names::{Names, Naming, Origin};
use crate::config::Trust;
use crate::gateway::change::Change;
use crate::hub::Hub;
use crate::hub::subscriptions::Location;
use crate::protocol::json::Json;
use crate::util::sync::lock;

pub(crate) struct MergedLists {
    hub: Hub,
    list_cache: Arc<ListCache>,
    /// The servers that a listing has been made with, or without for want of an answer.
    shown: Mutex<HashSet<(Arc<str>, Kind)>>,
    prompt_names: Mutex<Option<Names>>,
}

impl MergedLists {
    pub(crate) fn new(hub: Hub, changes: broadcast::Sender<Change>) -> Self {
        Self {
            list_cache: ListCache::new(hub.clone(), changes),
            hub,
            shown: Mutex::default(),
            prompt_names: Mutex::default(),
        }
    }

    /// Whether a client may hold this server's part of a list.
    pub(crate) fn has_shown(&self, server: &Arc<str>, kind: Kind) -> bool {
        lock(&self.shown).contains(&(server.clone(), kind))
    }

    /// The entries under their public names, in config order.
    pub(crate) async fn list(&self, kind: Kind) -> Vec<Json> {
        let list_cache = self.list_cache.gather(kind, Age::Fresh).await;
        let family = if kind == Kind::Templates { Kind::Resources } else { kind };
        lock(&self.shown)
            .extend(list_cache.iter().map(|server_list| (server_list.scoped.server.name.clone(), family)));
        let entries =
            self.publish(kind, &list_cache).into_iter().filter(|(server_list, ..)| server_list.is_up);
        entries
            .map(|(_, item, public)| item.members.clone().with(kind.handle(), Json::string(&public)).into())
            .collect()
    }

    /// The server of a prompt, and its name there.
    pub(crate) async fn find_prompt(&self, name: &str) -> Option<Origin> {
        if let Some(server) = self.sole_server().await {
            return Some((server, name.into()));
        }
        for age in [Age::Any, Age::Fresh, Age::Awaiting(name)] {
            let list_cache = self.list_cache.gather(Kind::Prompts, age).await;
            if let Some((server_list, item, _)) =
                self.publish(Kind::Prompts, &list_cache).iter().find(|(.., public)| **public == *name)
            {
                return Some((server_list.scoped.server.name.clone(), item.handle.clone()));
            }
        }
        None
    }

    /// Where a resource or a template is. For one that no server lists: where it may be, likeliest first.
    pub(crate) async fn locate(&self, uri: &str) -> Vec<Location> {
        let at = |server: &Arc<str>| Location { server: server.clone(), uri: uri.into() };
        if let Some(server) = self.sole_server().await {
            return vec![at(&server)];
        }
        if let Some(location) = self.alias(uri) {
            return vec![location];
        }
        if uri.starts_with(uris::VIEW_SCHEME)
            && let Some(server) = Views::of(&self.hub.snapshot()).owner(uri)
        {
            return vec![at(server)];
        }
        let mut list_cache = Vec::new();
        for age in [Age::Any, Age::Fresh] {
            let (resources, templates) = tokio::join!(
                self.list_cache.gather(Kind::Resources, age),
                self.list_cache.gather(Kind::Templates, age)
            );
            if let Some(server_list) = owner(uri, &resources, &templates) {
                return vec![at(&server_list.scoped.server.name)];
            }
            list_cache = resources.into_iter().chain(templates).collect();
        }
        // Tools link to resources that are in no list. An untrusted server is not shown what may be another's.
        let is_alone = list_cache.iter().all(|server_list| {
            list_cache.first().is_some_and(|first| first.scoped.connection == server_list.scoped.connection)
        });
        list_cache.retain(|server_list| {
            server_list.is_up && (is_alone || server_list.scoped.server.call_settings.trust == Trust::Full)
        });
        list_cache.sort_by_key(|server_list| {
            server_list.items.iter().all(|item| uris::scheme(&item.handle) != uris::scheme(uri))
        });
        let mut seen = HashSet::new();
        list_cache.retain(|server_list| seen.insert(server_list.scoped.connection));
        list_cache.iter().map(|server_list| at(&server_list.scoped.server.name)).collect()
    }

    /// What `uri` stands for, if it is an alias of ours.
    pub(crate) fn alias(&self, uri: &str) -> Option<Location> {
        Location::of_alias(uri).filter(|_| self.hub.snapshot().naming != Naming::Own)
    }

    /// The server of a scope that stands for one, to which any name or URI goes.
    async fn sole_server(&self) -> Option<Arc<str>> {
        self.hub.listable().await;
        let snapshot = self.hub.snapshot();
        let view = snapshot.servers.first().filter(|_| snapshot.naming == Naming::Own)?;
        Some(view.scoped.server.name.clone())
    }

    /// Gives each entry its public name or URI.
    fn publish<'a>(
        &self,
        kind: Kind,
        list_cache: &'a [ServerList],
    ) -> Vec<(&'a ServerList, &'a Item, Arc<str>)> {
        let entries = || {
            list_cache
                .iter()
                .flat_map(|server_list| server_list.items.iter().map(move |item| (server_list, item)))
        };
        let naming = self.hub.snapshot().naming;
        if naming == Naming::Own {
            return entries().map(|(server_list, item)| (server_list, item, item.handle.clone())).collect();
        }
        if kind == Kind::Prompts {
            let origin = |server_list: &ServerList, item: &Item| {
                (server_list.scoped.server.name.clone(), item.handle.clone())
            };
            let mut names = lock(&self.prompt_names);
            let names = names.get_or_insert_with(|| Names::new(naming, []));
            let origins: Vec<_> = entries().map(|(server_list, item)| origin(server_list, item)).collect();
            names.forget_retired(origins.len(), origins.iter().cloned());
            names.extend(&origins, self.hub.config().settings().max_name_length);
            return entries()
                .filter_map(|(server_list, item)| {
                    Some((server_list, item, names.get(&origin(server_list, item))?.clone()))
                })
                .collect();
        }
        // Templates that differ only in what they call their variables stand for the same URIs.
        let (mut owners, views) = (HashMap::new(), Views::of(&self.hub.snapshot()));
        let publish = |(server_list, item): (&'a ServerList, &'a Item)| {
            let (server, uri) = (&server_list.scoped.server.name, &item.handle);
            let is_first = *owners.entry(uris::literals(uri)).or_insert(server) == server;
            let is_owner = views.owner(uri).map_or(is_first, |owner| owner == server);
            let is_plain = is_owner && Location::of_alias(uri).is_none();
            (server_list, item, if is_plain { uri.clone() } else { uris::alias(server, uri).into() })
        };
        entries().map(publish).collect()
    }
}

/// The first server that lists the URI, or else the first whose template fits it most closely.
fn owner<'a>(uri: &str, resources: &'a [ServerList], templates: &'a [ServerList]) -> Option<&'a ServerList> {
    let lists_it = |server_list: &&ServerList| server_list.items.iter().any(|item| *item.handle == *uri);
    resources.iter().chain(templates).find(lists_it).or_else(|| {
        let fit = |server_list: &'a ServerList| {
            Some((
                server_list.items.iter().filter_map(|item| uris::fit(&item.handle, uri)).max()?,
                server_list,
            ))
        };
        templates.iter().rev().filter_map(fit).max_by_key(|(fit, _)| *fit).map(|(_, server_list)| server_list)
    })
}
