//! Decisions, with no I/O and no clock: the time and the jitter are inputs.

pub mod admission;
pub mod breaker;
pub mod deadline;
pub mod state;
