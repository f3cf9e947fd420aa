//! What a `Keepalive` hears, beside its own timers.

use std::time::Duration;

use actix::Message;
use tokio::time::Instant;

use super::connection::{Generation, Patient};
use crate::config::Tuning;

handle! {
    KeepaliveHandle { suspect: Suspect, dismiss: Dismiss }
}

/// The transport that a keepalive is to watch.
pub struct Watch {
    pub patient: Patient,
    pub generation: Generation,
    pub tuning: Tuning,
    pub connected_at: Instant,
    /// How long the opening listing took, which a listing as a probe may take again.
    pub listing_took: Duration,
}

/// A call has timed out, so the next probe should not wait for the interval.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Suspect;

/// The transport is gone.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Dismiss;
