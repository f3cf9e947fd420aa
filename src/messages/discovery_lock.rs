//! What a `DiscoveryLock` receives.

use std::time::Duration;

use actix::Message;

handle! {
    LockHandle { acquire: Acquire, release: Release }
}

/// Answered with a permit, or with none after `wait` or if locking is impossible. A permit lapses after `wait`.
#[derive(Debug, Message)]
#[rtype(result = "Option<LockTicket>")]
pub struct Acquire {
    pub wait: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockTicket(pub u64);

#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Release(pub LockTicket);
