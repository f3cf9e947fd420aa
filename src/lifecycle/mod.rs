//! Decisions, with no I/O and no clock: the time and the jitter are inputs.

pub(crate) mod admission;
pub(crate) mod blame;
pub(crate) mod breaker;
pub(crate) mod deadline;
pub(crate) mod state;
