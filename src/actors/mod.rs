//! The actors. They hold each other as `Recipient`s, and get their transports from a factory.

pub mod connection;
pub mod discovery_lock;
pub mod keepalive;
pub mod registry;
pub mod restart;
pub mod supervisor;

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::SetOnce;

use self::connection::{Connection, Wiring};
use self::discovery_lock::DiscoveryLock;
use self::keepalive::Keepalive;
use self::registry::Registry;
use self::restart::supervise;
use self::supervisor::{Neighbours, Supervisor};
use crate::catalog::cache::ListingCache;
use crate::messages::connection::{Controls, Line};
use crate::messages::discovery_lock::LockHandle;
use crate::messages::keepalive::KeepaliveHandle;
use crate::messages::registry::{Directory, Registrar};
use crate::protocol::json::Json;
use crate::transport::Connector;

/// The client capabilities that servers are told of. Handshakes wait until they are known.
pub type Advertised = Arc<SetOnce<Json>>;

/// Where the actors touch the world.
pub struct Edges {
    pub connector: Rc<dyn Connector>,
    pub cache: Rc<dyn ListingCache>,
    pub locker: discovery_lock::Locker,
    pub advertised: Advertised,
    /// Seeds the jitter.
    pub seed: u64,
}

/// Starts the registry on this thread, and returns a supervisor that is wired to the real actors.
pub fn assemble(Edges { connector, cache, locker, advertised, seed }: Edges) -> Supervisor {
    let registry = supervise(Registry::default());
    let wiring = Wiring {
        connector,
        cache: cache.clone(),
        advertised: advertised.clone(),
        registrar: Registrar::of(&registry),
        keepalive: Rc::new(|watch| KeepaliveHandle::of(&supervise(Keepalive::new(watch)))),
        seed,
    };
    Supervisor::new(Neighbours {
        directory: Directory::of(&registry),
        cache,
        advertised,
        connection: Box::new(move |birth| {
            let connection = supervise(Connection::new(birth, wiring.clone()));
            (Line::of(&connection), Controls::of(&connection))
        }),
        lock: Box::new(move |home| LockHandle::of(&supervise(DiscoveryLock::new(home, locker.clone())))),
    })
}
