//! The actors at the level of their messages, with mocks for neighbours and a paused clock.

mod connection;
mod discovery_lock;
mod keepalive;
mod registry;
mod simulation;
mod supervisor;
mod support;
mod system;
