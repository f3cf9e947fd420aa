//! One scope offered as an MCP server: what its clients have in common.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::admin::metrics::Metrics;
use super::calls::continuations::Continuations;
use super::change::Change;
use super::resources::inventory::Inventory;
use super::resources::shelves::Kind;
use super::resources::watches::Watches;
use crate::api::event::{Event, Events};
use crate::api::status::ServerState;
use crate::hub::Hub;
use crate::messages::registry::Snapshot;
use crate::protocol::json::Json;

/// How many changes a client may fall behind before it is told that everything has changed.
const BACKLOG: usize = 256;

/// Whether a client has its servers to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    /// Servers are told what this client can do, and it hears all that they log.
    Alone,
    /// It hears only what servers log during its own requests.
    Shared,
}

impl Company {
    /// What servers are told when their client could be anybody.
    pub fn capabilities() -> Json {
        json!({"elicitation": {}, "sampling": {}}).into()
    }
}

pub struct Service {
    pub hub: Hub,
    pub company: Company,
    pub continuations: Continuations,
    pub inventory: Inventory,
    pub watches: Arc<Watches>,
    pub metrics: Option<Arc<Metrics>>,
    changes: broadcast::Sender<Change>,
    ending: CancellationToken,
}

impl Service {
    /// It follows the hub until [`Service::end_subscriptions`].
    pub fn start(
        hub: Hub,
        company: Company,
        continuations: Continuations,
        metrics: Option<Arc<Metrics>>,
    ) -> Arc<Self> {
        if company == Company::Shared {
            hub.advertise(Company::capabilities());
        }
        let changes = broadcast::Sender::new(BACKLOG);
        let service = Arc::new(Self {
            inventory: Inventory::new(hub.clone(), changes.clone()),
            watches: Arc::new(Watches::new(hub.clone())),
            changes,
            ending: CancellationToken::new(),
            hub,
            company,
            continuations,
            metrics,
        });
        let (this, events) = (service.clone(), service.hub.events());
        actix_rt::spawn(async move {
            let following = async { tokio::join!(this.follow_snapshots(), this.follow_events(events)) };
            this.ending.run_until_cancelled(following).await;
        });
        service
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    /// Ends the requests and streams that only wait for changes. Others are still served.
    pub fn end_subscriptions(&self) {
        self.ending.cancel();
    }

    pub async fn subscriptions_ended(&self) {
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
                self.tell(Change::Tools { generation: now.tools.generation() });
            }
            for (kind, change) in [(Kind::Prompts, Change::Prompts), (Kind::Resources, Change::Resources)] {
                if before.is_listable && !providers(&now, kind).eq(providers(&before, kind)) {
                    self.tell(change);
                }
            }
            before = now;
        }
    }

    async fn follow_events(&self, mut events: Events) {
        while let Some(event) = events.next().await {
            match event {
                Event::Prompts { .. } => self.tell(Change::Prompts),
                Event::Resources { .. } => self.tell(Change::Resources),
                Event::ResourceUpdated { server, uri } => self.tell(Change::Updated { server, uri }),
                Event::State { server, state: ServerState::Ready, .. } => self.welcome(&server),
                // This wakes it: a server that rests announces nothing.
                Event::State { server, state: ServerState::Dormant, .. } => {
                    _ = self.watches.renew(Some(&server))
                }
                Event::Missed(_) => {
                    self.watches.renew(None);
                    self.tell(Change::Anything);
                }
                _ => {}
            }
        }
    }

    /// A new process knows no subscriptions, and what it offers may differ from what the last one did.
    fn welcome(&self, server: &Arc<str>) {
        for uri in self.watches.renew(Some(server)) {
            self.tell(Change::Updated { server: server.clone(), uri });
        }
        for (kind, change) in [(Kind::Prompts, Change::Prompts), (Kind::Resources, Change::Resources)] {
            if self.inventory.has_shown(server, kind) {
                self.tell(change);
            }
        }
    }

    fn tell(&self, change: Change) {
        let _ = self.changes.send(change);
    }
}

/// The available servers that have such a list.
fn providers(snapshot: &Snapshot, kind: Kind) -> impl Iterator<Item = &Arc<str>> {
    let names = snapshot
        .servers
        .iter()
        .filter(move |view| kind.is_offered_by(view))
        .map(|view| &view.member.server.name);
    names.filter(|name| snapshot.unavailable.iter().all(|(down, _)| down != *name))
}
