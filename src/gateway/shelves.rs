//! Each server's prompts, resources and templates: asked for, remembered and cached.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::results;
use crate::catalog::cache;
use crate::config::Endpoint;
use crate::host::status::ServerState;
use crate::hub::Hub;
use crate::messages::registry::{ConnectionId, Member, ServerView};
use crate::protocol::json::{Json, Object};
use crate::protocol::{method, off_thread_if_large};
use crate::render::text::one_line;
use crate::sync::lock;

/// How long a listing waits for one server, before it makes do with what that server said last.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Prompts,
    Resources,
    Templates,
}

impl Kind {
    /// The member of a result that holds the list.
    pub fn key(self) -> &'static str {
        match self {
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }

    pub fn is_offered_by(self, view: &ServerView) -> bool {
        let capability = if self == Self::Prompts { "prompts" } else { "resources" };
        view.listing.as_ref().is_some_and(|listing| listing.greeting.offers(capability))
    }

    fn method(self) -> &'static str {
        match self {
            Self::Prompts => method::LIST_PROMPTS,
            Self::Resources => method::LIST_RESOURCES,
            Self::Templates => method::LIST_TEMPLATES,
        }
    }

    /// The member of an entry by which it is asked for.
    pub fn handle(self) -> &'static str {
        match self {
            Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

#[derive(PartialEq)]
pub struct Item {
    pub handle: Arc<str>,
    pub members: Object,
}

pub type Items = Arc<[Item]>;

/// One server's list. That of a server which is down is not shown, but keeps its claim to names and URIs.
pub struct Shelf {
    pub member: Arc<Member>,
    pub is_up: bool,
    pub items: Items,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// Running servers are asked.
    Fresh,
    /// A server is asked only if nothing is known.
    Any,
}

pub struct Shelves {
    hub: Hub,
    known: Mutex<HashMap<(ConnectionId, Kind), Items>>,
}

impl Shelves {
    pub fn new(hub: Hub) -> Self {
        Self { hub, known: Mutex::default() }
    }

    /// The list of each server that has one, in config order.
    pub async fn gather(&self, kind: Kind, age: Age) -> Vec<Shelf> {
        self.hub.ready().await;
        let statuses = if age == Age::Fresh { self.hub.status().await } else { Vec::new() };
        let snapshot = self.hub.snapshot();
        let is_current =
            |connection| snapshot.servers.iter().any(|view| view.member.connection == connection);
        lock(&self.known).retain(|(connection, _), _| is_current(*connection));
        let shelves = snapshot.servers.iter().filter(|view| kind.is_offered_by(view)).map(async |view| {
            let (member, name) = (&view.member, &view.member.server.name);
            let is_up = snapshot.unavailable.iter().all(|(down, _)| down != name);
            let is_running = statuses.iter().any(|it| *it.name == **name && it.state != ServerState::Dormant);
            let mut items = self.recall(member, kind).await;
            if is_up && (is_running || items.is_none()) {
                items = self.fetch(member, kind).await.or(items);
            }
            Shelf { member: member.clone(), is_up, items: items.unwrap_or_default() }
        });
        join_all(shelves.collect::<Vec<_>>()).await
    }

    async fn recall(&self, member: &Member, kind: Kind) -> Option<Items> {
        let key = (member.connection, kind);
        if let Some(items) = lock(&self.known).get(&key) {
            return Some(items.clone());
        }
        let items = read(cache::load_list(&self.endpoint(member), kind.key()).await?, kind).await;
        Some(lock(&self.known).entry(key).or_insert(items).clone())
    }

    async fn fetch(&self, member: &Member, kind: Kind) -> Option<Items> {
        let server = &member.server.name;
        let entries = match timeout(PATIENCE, self.hub.list(server, kind.method(), kind.key(), Some)).await {
            Ok(Ok(entries)) => entries,
            failed => {
                let why =
                    failed.ok().and_then(Result::err).map_or("it did not answer".into(), |it| it.to_string());
                tracing::warn!(
                    "the {} of server '{server}' may be out of date: {}",
                    kind.key(),
                    one_line(&why)
                );
                return None;
            }
        };
        let items = read(entries.clone(), kind).await;
        let before = lock(&self.known).insert((member.connection, kind), items.clone());
        if before.as_ref() != Some(&items) {
            cache::store_list(&self.endpoint(member), kind.key(), Json::array(entries)).await;
        }
        Some(items)
    }

    fn endpoint(&self, member: &Member) -> Endpoint {
        Endpoint::new(&self.hub.config(), &member.server)
    }
}

async fn read(entries: Vec<Json>, kind: Kind) -> Items {
    // Reading an entry costs some twenty times as much as passing its bytes on.
    let cost = entries.iter().map(Json::len).sum::<usize>().saturating_mul(20);
    off_thread_if_large(cost, move || {
        let mut seen = HashSet::new();
        let item = |entry: &Json| {
            let members = entry.to_object()?;
            let handle: Arc<str> = (*members.text(kind.handle())?).into();
            seen.insert(handle.clone()).then(|| Item { members: results::entry(members, &handle), handle })
        };
        entries.iter().filter_map(item).collect()
    })
    .await
}
