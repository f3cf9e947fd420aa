//! What operators see and control of a running gateway.

pub mod control;
pub mod metrics;
pub mod reload;
pub mod socket;
