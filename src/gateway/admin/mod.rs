//! What operators see and control of a running gateway.

pub mod control;
pub(crate) mod reload;
pub(crate) mod socket;
