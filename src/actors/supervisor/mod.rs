//! Owns the wanted servers: starts, replaces and stops their connections.

mod discovery;
mod status;
mod wanted;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use futures_util::future::join_all;
use indexmap::IndexMap;
use tokio::sync::watch;
use tokio::time::timeout;

use self::wanted::{Identity, compare, wanted};
use super::Advertised;
use super::connection::ConnectionInit;
use crate::api::event::ScopeSink;
use crate::api::failure::Failure;
use crate::api::status::Changes;
use crate::catalog::cache::ListingCache;
use crate::catalog::names::Naming;
use crate::config::{Config, Endpoint, EntryState, User};
use crate::messages::connection::{CallHandle, ControlHandle, Reconnect, Retire, UpdateSettings};
use crate::messages::discovery_lock::LockHandle;
use crate::messages::registry::{
    CloseView, ConnectionId, Define, Flush, ScopeId, ScopedServer, Snapshot, ViewHandle,
};
use crate::messages::supervisor::{Apply, OpenScope, Restart, Shutdown};
use crate::transport::Teardown;

/// How long calls in flight may go on after a shutdown begins.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(15);

pub struct SupervisorDeps {
    pub views: ViewHandle,
    pub cache: Rc<dyn ListingCache>,
    pub advertised: Advertised,
    pub connection: Box<dyn Fn(ConnectionInit) -> (CallHandle, ControlHandle)>,
    /// Makes the lock of one home.
    pub lock: Box<dyn Fn(&Path) -> LockHandle>,
}

pub struct Supervisor {
    deps: SupervisorDeps,
    scopes: BTreeMap<ScopeId, Scope>,
    connections: HashMap<Identity, Managed>,
    /// The scopes that use each connection, the oldest first.
    used_by: HashMap<ConnectionId, BTreeSet<ScopeId>>,
    /// Connections that are no longer wanted, and not yet gone.
    retiring: Vec<(Identity, Managed)>,
    locks: HashMap<PathBuf, LockHandle>,
    created_connections: u64,
    is_shut_down: bool,
}

struct Scope {
    config: Config,
    user: Option<Arc<User>>,
    owner: Option<ScopeId>,
    naming: Naming,
    /// In config order.
    servers: IndexMap<Identity, Endpoint>,
    sink: ScopeSink,
    snapshots: watch::Receiver<Arc<Snapshot>>,
}

#[derive(Clone)]
struct Managed {
    id: ConnectionId,
    calls: CallHandle,
    control: ControlHandle,
    gone: Teardown,
    was_shared: bool,
    /// The scope that was last to let go of it.
    retired_by: Option<ScopeId>,
}

impl Supervisor {
    pub fn new(deps: SupervisorDeps) -> Self {
        Self {
            deps,
            scopes: BTreeMap::new(),
            connections: HashMap::new(),
            used_by: HashMap::new(),
            retiring: Vec::new(),
            locks: HashMap::new(),
            created_connections: 0,
            is_shut_down: false,
        }
    }

    fn apply(&mut self, id: ScopeId, config: Config) -> Changes {
        let Some(scope) = self.scopes.get_mut(&id) else { return Changes::default() };
        let (before, after) = (
            std::mem::replace(&mut scope.servers, wanted(&config, scope.user.as_deref())),
            scope.servers.clone(),
        );
        scope.config = config.clone();
        let changes = compare(&before, &after);

        self.forget_gone();
        let unwanted =
            self.release(id, before.keys().filter(|identity| !after.contains_key(*identity)), Some(id), true);
        let mut scoped_servers = Vec::new();
        for (identity, endpoint) in &after {
            let Managed { id: connection, calls, .. } = self.connection(identity, endpoint);
            self.used_by.entry(connection).or_default().insert(id);
            scoped_servers.push(Arc::new(ScopedServer {
                server: endpoint.server.clone(),
                connection,
                calls,
            }));
        }
        for (identity, managed) in unwanted {
            // Another scope's calls must not reach a server that has this one's credentials.
            let successor = scoped_servers
                .iter()
                .find(|scoped| scoped.server.name == identity.name && !managed.was_shared);
            managed
                .control
                .retire
                .do_send(Retire { grace: None, successor: successor.map(|it| it.calls.clone()) });
        }
        let blocked = config.entries().iter().filter_map(|entry| match &entry.state {
            EntryState::Blocked(reason) => Some((entry.name.clone(), blocked(reason))),
            EntryState::Enabled(_) | EntryState::Disabled => None,
        });
        let settings = config.settings().clone();
        self.deps.views.define.do_send(Define {
            scope: id,
            scoped_servers,
            blocked: blocked.collect(),
            settings,
        });

        let is_touched = |(identity, endpoint): &(&Identity, &Endpoint)| {
            before
                .get(*identity)
                .is_none_or(|old| old.server.connection_settings != endpoint.server.connection_settings)
        };
        let touched: Vec<_> = after.iter().filter(is_touched).map(|(identity, _)| identity).collect();
        self.update_settings(after.keys().chain(before.keys()));
        actix_rt::spawn(self.pass(id, touched));
        changes
    }

    fn forget_gone(&mut self) {
        self.retiring.retain(|(_, managed)| !managed.gone.is_complete());
    }

    /// Takes these connections from a scope. Those that no other uses go to `retiring`, and are returned.
    fn release<'a>(
        &mut self,
        scope: ScopeId,
        identities: impl Iterator<Item = &'a Identity>,
        retired_by: Option<ScopeId>,
        with_users: bool,
    ) -> Vec<(Identity, Managed)> {
        let release = |identity| {
            let id = self.connections.get(identity)?.id;
            let scopes = self.used_by.get_mut(&id)?;
            // Its users are about to follow. Until then, they must not keep a replaced server running.
            let is_own = |other: &ScopeId| {
                *other == scope
                    || with_users && self.scopes.get(other).is_some_and(|it| it.owner == Some(scope))
            };
            scopes.retain(|other| !is_own(other));
            scopes.is_empty().then(|| self.used_by.remove(&id))?;
            let (identity, managed) = self.connections.remove_entry(identity)?;
            Some((identity, Managed { retired_by, ..managed }))
        };
        let unwanted: Vec<_> = identities.filter_map(release).collect();
        self.retiring.extend(unwanted.iter().cloned());
        unwanted
    }

    fn connection(&mut self, identity: &Identity, endpoint: &Endpoint) -> Managed {
        if let Some(managed) = self.connections.get(identity) {
            return managed.clone();
        }
        self.created_connections += 1;
        let (id, gone) = (ConnectionId(self.created_connections), Teardown::default());
        let is_replaced =
            |old: &Identity| old.is_namesake(identity) && old.share_group == identity.share_group;
        let predecessor =
            self.retiring.iter().rfind(|(old, _)| is_replaced(old)).map(|(_, old)| old.gone.clone());
        let init = ConnectionInit { id, endpoint: endpoint.clone(), predecessor, gone: gone.clone() };
        let (calls, control) = (self.deps.connection)(init);
        let managed = Managed { id, calls, control, gone, was_shared: false, retired_by: None };
        self.connections.insert(identity.clone(), managed.clone());
        managed
    }

    /// A shared connection takes its settings from the oldest scope that uses it.
    fn update_settings<'a>(&mut self, identities: impl IntoIterator<Item = &'a Identity>) {
        for identity in identities.into_iter().collect::<indexmap::IndexSet<_>>() {
            let Some(managed) = self.connections.get_mut(identity) else { continue };
            let scopes =
                self.used_by.get(&managed.id).into_iter().flatten().filter_map(|id| self.scopes.get(id));
            let Some(endpoint) = scopes.clone().next().and_then(|scope| scope.servers.get(identity)) else {
                continue;
            };
            managed.was_shared |= scopes.clone().filter(|scope| scope.owner.is_none()).nth(1).is_some();
            // One user must not follow another's calls.
            let sink = |scope: &Scope| {
                scope.sink.clone().hiding_calls(scope.user.is_some() && identity.user.is_none())
            };
            let sinks = scopes.map(sink).collect();
            managed.control.update_settings.do_send(UpdateSettings { endpoint: endpoint.clone(), sinks });
        }
    }
}

fn blocked(reason: &str) -> Failure {
    Failure::permanent(reason).with_hint("fix its entry in the config")
}

impl Actor for Supervisor {
    type Context = Context<Self>;
}

impl Supervised for Supervisor {}

impl Handler<OpenScope> for Supervisor {
    type Result = ();

    fn handle(&mut self, OpenScope { view, config, user, owner }: OpenScope, _: &mut Context<Self>) {
        if self.is_shut_down {
            return;
        }
        let (id, sink, snapshots) = (view.scope, view.sink.clone(), view.publisher.subscribe());
        self.scopes.insert(
            id,
            Scope {
                config: config.clone(),
                user,
                owner,
                naming: view.naming,
                servers: IndexMap::new(),
                sink,
                snapshots,
            },
        );
        self.deps.views.open.do_send(view);
        self.apply(id, config);
    }
}

impl Handler<Apply> for Supervisor {
    type Result = ResponseFuture<Changes>;

    fn handle(&mut self, Apply { scope, config }: Apply, _: &mut Context<Self>) -> Self::Result {
        let changes = self.apply(scope, config);
        let published = self.deps.views.flush.send(Flush);
        Box::pin(async move {
            let _ = published.await;
            changes
        })
    }
}

impl Handler<Restart> for Supervisor {
    type Result = Vec<String>;

    fn handle(&mut self, Restart { scope, server }: Restart, _: &mut Context<Self>) -> Vec<String> {
        let identities = self.scopes.get(&scope).into_iter().flat_map(|scope| scope.servers.keys());
        let chosen =
            identities.filter(|identity| server.as_deref().is_none_or(|name| name == &*identity.name));
        let reconnect = |identity: &Identity| {
            self.connections.get(identity)?.control.reconnect.do_send(Reconnect);
            Some(identity.name.to_string())
        };
        chosen.filter_map(reconnect).collect()
    }
}

impl Handler<Shutdown> for Supervisor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, Shutdown(only): Shutdown, _: &mut Context<Self>) -> Self::Result {
        self.is_shut_down |= only.is_none();
        self.forget_gone();
        let closed: Vec<_> =
            self.scopes.extract_if(.., |id, _| only.is_none_or(|only| only == *id)).collect();
        for (id, scope) in &closed {
            self.deps.views.close.do_send(CloseView(*id));
            self.release(*id, scope.servers.keys(), only, false);
            self.update_settings(scope.servers.keys());
        }
        // These include what the scope's reloads left draining, and what an earlier shutdown still waits for.
        let retiring = self.retiring.iter().map(|(_, managed)| managed);
        let ending = retiring.filter(|managed| self.scopes.is_empty() || managed.retired_by == only);
        let gone = join_all(ending.map(|managed| {
            managed.control.retire.do_send(Retire { grace: Some(SHUTDOWN_GRACE), successor: None });
            managed.gone.clone().complete()
        }));
        let published = self.deps.views.flush.send(Flush);
        Box::pin(async move {
            let _ = tokio::join!(published, timeout(SHUTDOWN_LIMIT, gone));
        })
    }
}
