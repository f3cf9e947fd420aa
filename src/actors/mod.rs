//! The actors. They hold each other as `Recipient`s, and get their transports from a factory.

pub(crate) mod connection;
pub(crate) mod discovery_lock;
pub(crate) mod keepalive;
pub(crate) mod registry;
pub(crate) mod restart;
pub(crate) mod supervisor;

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::SetOnce;

use self::connection::{Connection, ConnectionDeps};
use self::discovery_lock::DiscoveryLock;
use self::keepalive::Keepalive;
use self::registry::Registry;
use self::restart::supervise;
use self::supervisor::{Supervisor, SupervisorDeps};
use crate::catalog::cache::{IsProbed, ListingCache};
use crate::messages::connection::{CallHandle, ControlHandle};
use crate::messages::discovery_lock::LockHandle;
use crate::messages::keepalive::KeepaliveHandle;
use crate::messages::registry::{Registrar, ViewHandle};
use crate::observe::Observers;
use crate::protocol::json::Json;
use crate::transport::Connector;
use crate::util::budget::MemoryBudget;

/// The client capabilities that servers are told of. Handshakes wait until they are known.
pub(crate) type Advertised = Arc<SetOnce<Json>>;

/// Where the actors touch the world.
pub struct SystemDeps {
    pub connector: Rc<dyn Connector>,
    pub cache: Rc<dyn ListingCache>,
    pub locker: discovery_lock::Locker,
    pub advertised: Advertised,
    /// The one that the cache heeds.
    pub is_probed: IsProbed,
    /// Seeds the jitter.
    pub seed: u64,
    /// The one that the connector's transports count their messages in.
    pub budget: MemoryBudget,
}

/// Starts the registry on this thread, and returns a supervisor that is wired to the real actors.
pub(crate) fn assemble(
    SystemDeps { connector, cache, locker, advertised, seed, .. }: SystemDeps,
    observers: Observers,
) -> Supervisor {
    let registry = supervise(Registry::default());
    let deps = ConnectionDeps {
        connector,
        cache: cache.clone(),
        advertised: advertised.clone(),
        registrar: Registrar::of(&registry),
        keepalive: Rc::new(|watch| KeepaliveHandle::of(&supervise(Keepalive::new(watch)))),
        observers,
        seed,
    };
    Supervisor::new(SupervisorDeps {
        views: ViewHandle::of(&registry),
        cache,
        advertised,
        connection: Box::new(move |init| {
            let connection = supervise(Connection::new(init, deps.clone()));
            (CallHandle::of(&connection), ControlHandle::of(&connection))
        }),
        lock: Box::new(move |home| LockHandle::of(&supervise(DiscoveryLock::new(home, locker.clone())))),
    })
}
