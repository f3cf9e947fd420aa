//! What a `Keepalive` receives, beside its own timers.

use std::time::Duration;

use actix::Message;
use tokio::time::Instant;

use super::connection::{Generation, HealthHandle};
use crate::config::ConnectionSettings;

handle! {
    KeepaliveHandle { probe_now: ProbeNow, stop: StopKeepalive }
}

/// The transport that a keepalive is to watch.
pub struct KeepaliveInit {
    pub connection: HealthHandle,
    pub generation: Generation,
    pub connection_settings: ConnectionSettings,
    pub connected_at: Instant,
    /// How long the opening listing took, which a listing as a probe may take again.
    pub listing_took: Duration,
}

/// A call has timed out, so the next probe should not wait for the interval.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct ProbeNow;

/// The transport is gone.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct StopKeepalive;
