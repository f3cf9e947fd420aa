//! One scope offered as an MCP server: what its clients have in common.

use std::sync::Arc;

use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::apps::OpenApps;
use super::calls::continuations::Continuations;
use super::calls::task_table::TaskTable;
use super::change::Change;
use super::resources::list_cache::Kind;
use super::resources::merged_lists::MergedLists;
use crate::api::event::{Event, Events};
use crate::api::status::ServerState;
use crate::hub::Hub;
use crate::messages::registry::Snapshot;
use crate::protocol::extension;
use crate::protocol::json::Json;

/// How many changes a client may fall behind before it is told that everything has changed.
const BACKLOG: usize = 256;

/// Whether a client has its servers to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientMode {
    /// Servers are told what this client can do, and it gets all that they log.
    Alone,
    /// It gets only what servers log during its own requests.
    Shared,
}

impl ClientMode {
    /// What servers are told when their client could be anybody.
    pub fn capabilities() -> Json {
        extension::CAPABILITIES_OF_ANYBODY
    }
}

pub(crate) struct Service {
    pub hub: Hub,
    pub client_mode: ClientMode,
    pub continuations: Continuations,
    pub merged_lists: MergedLists,
    /// Those of its stateless clients, which have no session on HTTP.
    pub open_apps: OpenApps,
    pub tasks: TaskTable,

    changes: broadcast::Sender<Change>,
    /// Its clients may no longer be served at all, so their sessions, requests and tasks end.
    pub revoked: CancellationToken,
    ending: CancellationToken,
}

impl Service {
    /// It follows the hub until [`Service::end_subscriptions`].
    pub(crate) fn start(hub: Hub, client_mode: ClientMode, continuations: Continuations) -> Arc<Self> {
        if client_mode == ClientMode::Shared {
            hub.advertise(ClientMode::capabilities());
        }
        let changes = broadcast::Sender::new(BACKLOG);
        let service = Arc::new(Self {
            merged_lists: MergedLists::new(hub.clone(), changes.clone()),
            open_apps: OpenApps::default(),
            tasks: TaskTable::default(),
            changes,
            revoked: CancellationToken::new(),
            ending: CancellationToken::new(),
            hub,
            client_mode,
            continuations,
        });
        let (this, events) = (service.clone(), service.hub.events().with_notifications());
        actix_rt::spawn(async move {
            let following = async { tokio::join!(this.follow_snapshots(), this.follow_events(events)) };
            this.ending.run_until_cancelled(following).await;
        });
        service
    }

    pub(crate) fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    /// Ends the requests and streams that only wait for changes. Others are still served.
    pub(crate) fn end_subscriptions(&self) {
        self.ending.cancel();
    }

    pub(crate) async fn subscriptions_ended(&self) {
        self.ending.cancelled().await;
    }

    async fn follow_snapshots(&self) {
        let (mut snapshots, mut before) = (self.hub.snapshots(), self.hub.snapshot());
        while snapshots.changed().await.is_ok() {
            let now = snapshots.borrow_and_update().clone();
            if !now.is_listable {
                continue;
            }
            if now.tools.generation() != before.tools.generation() {
                self.emit(Change::Tools { generation: now.tools.generation() });
            }
            for (kind, change) in [(Kind::Prompts, Change::Prompts), (Kind::Resources, Change::Resources)] {
                if before.is_listable && !providers(&now, kind).eq(providers(&before, kind)) {
                    self.emit(change);
                }
            }
            before = now;
        }
    }

    async fn follow_events(&self, mut events: Events) {
        while let Some(event) = events.next().await {
            match event {
                Event::Prompts { .. } => self.emit(Change::Prompts),
                Event::Resources { .. } => self.emit(Change::Resources),
                Event::ResourceUpdated { server, uri } => self.emit(Change::Updated { server, uri }),
                Event::State { server, state: ServerState::Ready, .. } => self.handle_ready(&server),
                Event::Notification { server, method, params } => {
                    self.emit(Change::Notification { server, method, params })
                }
                Event::Missed(_) => self.emit(Change::Anything),
                _ => {}
            }
        }
    }

    /// What a new process has and offers may differ from what the last one did.
    fn handle_ready(&self, server: &Arc<str>) {
        for uri in self.hub.subscribed(server) {
            self.emit(Change::Updated { server: server.clone(), uri });
        }
        for (kind, change) in [(Kind::Prompts, Change::Prompts), (Kind::Resources, Change::Resources)] {
            if self.merged_lists.has_shown(server, kind) {
                self.emit(change);
            }
        }
    }

    pub(crate) fn emit(&self, change: Change) {
        let _ = self.changes.send(change);
    }
}

/// The available servers that have such a list.
fn providers(snapshot: &Snapshot, kind: Kind) -> impl Iterator<Item = &Arc<str>> {
    let names = snapshot
        .servers
        .iter()
        .filter(move |view| kind.is_offered_by(view))
        .map(|view| &view.scoped.server.name);
    names.filter(|name| snapshot.unavailable.iter().all(|(down, _)| down != *name))
}
