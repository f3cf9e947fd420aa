//! Each server's prompts, resources and templates: asked for, remembered and cached.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{OnceCell, broadcast, watch};
use tokio::time::{Instant, sleep, timeout};

use super::results;
use crate::api::status::ServerState;
use crate::catalog::cache;
use crate::catalog::names::Naming;
use crate::config::Endpoint;
use crate::gateway::change::Change;
use crate::hub::Hub;
use crate::messages::registry::{ConnectionId, ScopedServer, ServerView};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::render::text::one_line;
use crate::util::offload::off_thread_if_large;
use crate::util::sync::lock;
use crate::util::task::spawn_guarded;

/// How long a list waits for one server, before it makes do with what that server said last.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The same for a server that is still starting, and has never given the list.
const TIMEOUT_AT_START: Duration = Duration::from_millis(500);

/// How long an answer is wanted after the list has gone out without it. A reload waits for the request too.
const FETCH_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Prompts,
    Resources,
    Templates,
}

impl Kind {
    /// The member of a result that holds the list.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }

    pub(crate) fn is_offered_by(self, view: &ServerView) -> bool {
        let capability = if self == Self::Prompts { "prompts" } else { "resources" };
        view.listing.as_ref().is_some_and(|listing| listing.server_info.offers(capability))
    }

    fn method(self) -> &'static str {
        match self {
            Self::Prompts => method::LIST_PROMPTS,
            Self::Resources => method::LIST_RESOURCES,
            Self::Templates => method::LIST_TEMPLATES,
        }
    }

    /// The member of an entry by which it is asked for.
    pub(crate) fn handle(self) -> &'static str {
        match self {
            Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

#[derive(PartialEq)]
pub(crate) struct Item {
    pub handle: Arc<str>,
    pub members: Object,
}

pub(crate) type Items = Arc<[Item]>;

/// One server's list. That of a server which is down is not shown, but keeps its claim to names and URIs.
pub(crate) struct ServerList {
    pub scoped: Arc<ScopedServer>,
    pub is_up: bool,
    pub items: Items,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Age<'a> {
    /// Running servers are asked.
    Fresh,
    /// A server is asked only if nothing is known.
    Any,
    /// The same, but the server that would have this name is waited for, however slow it is.
    Awaiting(&'a str),
}

/// What is known of one list of one server. To borrow it twice at once would deadlock with another thread's change.
#[derive(Clone, Default)]
struct Slot {
    items: Option<Items>,
    /// How many fetches have been asked for, and how many of those have ended. They run one at a time.
    wanted: u64,
    ended: u64,
    /// A list has gone out without the answer. None waits again until the server answers in good time.
    is_slow: bool,
    /// A client may hold older items than the next fetch brings.
    owes_notice: bool,
}

type Slots = HashMap<(ConnectionId, Kind), watch::Sender<Slot>>;

pub(crate) struct ListCache {
    hub: Hub,
    slots: Mutex<Slots>,
    changes: broadcast::Sender<Change>,
}

impl ListCache {
    pub(crate) fn new(hub: Hub, changes: broadcast::Sender<Change>) -> Arc<Self> {
        Arc::new(Self { hub, slots: Mutex::default(), changes })
    }

    /// The list of each server that has one, in config order. One that comes too late is announced.
    pub(crate) async fn gather(self: &Arc<Self>, kind: Kind, age: Age<'_>) -> Vec<ServerList> {
        self.hub.listable().await;
        let snapshot = self.hub.snapshot();
        let is_current =
            |connection| snapshot.servers.iter().any(|view| view.scoped.connection == connection);
        lock(&self.slots).retain(|(connection, _), _| is_current(*connection));
        let statuses = OnceCell::new();
        let updates = snapshot.servers.iter().filter(|view| kind.is_offered_by(view)).map(async |view| {
            let name = &view.scoped.server.name;
            let is_up = snapshot.unavailable.iter().all(|(down, _)| down != name);
            let (slot, mut round) = (self.recall(&view.scoped, kind).await, 0);
            let is_wanted = is_up && (age == Age::Fresh || slot.borrow().items.is_none());
            if is_wanted
                && let Some(status) =
                    statuses.get_or_init(|| self.hub.status()).await.iter().find(|it| *it.name == **name)
            {
                round = self.update(view, status.state, &slot, kind, age).await;
            }
            (view.scoped.clone(), is_up, slot, round)
        });
        // The items are read last, so that no announcement can come before the list that it corrects.
        let list_cache =
            join_all(updates.collect::<Vec<_>>()).await.into_iter().map(|(scoped, is_up, slot, round)| {
                slot.send_modify(|slot| slot.owes_notice |= slot.ended < round);
                let items = slot.borrow().items.clone().unwrap_or_default();
                ServerList { scoped, is_up, items }
            });
        list_cache.collect()
    }

    /// Asks the server, unless it rests and need not be woken, and waits for a while. Returns the number of the fetch.
    async fn update(
        self: &Arc<Self>,
        view: &ServerView,
        state: ServerState,
        slot: &watch::Sender<Slot>,
        kind: Kind,
        age: Age<'_>,
    ) -> u64 {
        let Slot { items, is_slow, .. } = slot.borrow().clone();
        let is_known = items.is_some();
        if is_known && state == ServerState::Dormant {
            return 0;
        }
        let (naming, name) = (self.hub.naming(), &view.scoped.server.name);
        let is_starting = matches!(state, ServerState::Connecting | ServerState::Backoff);
        let is_alone = naming == Naming::Own && !is_known;
        let time_limit = match age {
            Age::Awaiting(wanted) if wanted.starts_with(&naming.prefix(name)) => Duration::MAX,
            _ if is_starting && (is_known || !view.is_awaited) => Duration::ZERO,
            _ if is_alone => Duration::MAX,
            _ if is_slow => Duration::ZERO,
            _ if is_starting => TIMEOUT_AT_START,
            _ => TIMEOUT,
        };
        let round =
            self.request(&view.scoped, slot, kind, if is_alone { Duration::MAX } else { FETCH_LIMIT });
        if time_limit.is_zero() {
            return round;
        }
        let (mut progress, mut snapshots) = (slot.subscribe(), self.hub.snapshots());
        let failure = async {
            _ = snapshots.wait_for(|now| now.server(name).is_none_or(|now| !now.is_awaited)).await;
        };
        tokio::select! {
            () = async { _ = progress.wait_for(|slot| slot.ended >= round).await } => {}
            () = failure, if view.is_awaited => {}
            () = sleep(time_limit) => slot.send_modify(|slot| slot.is_slow = true),
        }
        round
    }

    /// Has the list fetched in the background, after any fetch that is running: that one may predate a change.
    fn request(
        self: &Arc<Self>,
        scoped: &Arc<ScopedServer>,
        slot: &watch::Sender<Slot>,
        kind: Kind,
        limit: Duration,
    ) -> u64 {
        let (mut was_idle, mut round) = (false, 0);
        slot.send_modify(|slot| {
            (was_idle, round) = (slot.ended == slot.wanted, slot.wanted + 1);
            slot.wanted = round;
        });
        if was_idle {
            let (this, scoped, slot) = (self.clone(), scoped.clone(), slot.clone());
            let given_up = slot.clone();
            let refills = async move { while this.refill(&scoped, &slot, kind, limit).await {} };
            spawn_guarded("a listing", refills, async move || {
                given_up.send_modify(|slot| slot.ended = slot.wanted)
            });
        }
        round
    }

    /// Says whether another fetch has been asked for meanwhile.
    async fn refill(
        &self,
        scoped: &ScopedServer,
        slot: &watch::Sender<Slot>,
        kind: Kind,
        limit: Duration,
    ) -> bool {
        let Slot { wanted: round, items: before, .. } = slot.borrow().clone();
        let (began, mut is_wanted_again) = (Instant::now(), false);
        let mut items = before.clone();
        if let Some(entries) = self.fetch(scoped, kind, limit).await {
            items = Some(read(entries.clone(), kind).await);
            if items != before {
                cache::store_list(&self.endpoint(scoped), kind.key(), Json::array(entries)).await;
            }
        }
        let has_changed = items.as_deref().unwrap_or_default() != before.as_deref().unwrap_or_default();
        slot.send_modify(|slot| {
            if slot.owes_notice && has_changed {
                _ = self.changes.send(if kind == Kind::Prompts {
                    Change::Prompts
                } else {
                    Change::Resources
                });
            }
            (slot.items, slot.ended) = (items, round);
            is_wanted_again = slot.ended < slot.wanted;
            slot.owes_notice &= is_wanted_again;
            slot.is_slow &= began.elapsed() >= TIMEOUT;
        });
        is_wanted_again
    }

    async fn recall(&self, scoped: &ScopedServer, kind: Kind) -> watch::Sender<Slot> {
        let key = (scoped.connection, kind);
        if let Some(slot) = lock(&self.slots).get(&key) {
            return slot.clone();
        }
        let mut slot = Slot::default();
        if let Some(entries) = cache::load_list(&self.endpoint(scoped), kind.key()).await {
            slot.items = Some(read(entries, kind).await);
        }
        lock(&self.slots).entry(key).or_insert_with(|| watch::Sender::new(slot)).clone()
    }

    async fn fetch(&self, scoped: &ScopedServer, kind: Kind, limit: Duration) -> Option<Vec<Json>> {
        let server = &scoped.server.name;
        let why = match timeout(limit, self.hub.list(server, kind.method(), kind.key(), Some)).await {
            Ok(Ok(entries)) => return Some(entries),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it did not answer".into(),
        };
        if self.hub.snapshot().server(server).is_some() {
            tracing::warn!("the {} of server '{server}' may be out of date: {}", kind.key(), one_line(&why));
        }
        None
    }

    fn endpoint(&self, scoped: &ScopedServer) -> Endpoint {
        Endpoint::new(&self.hub.config(), &scoped.server)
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
