//! The ways in which clients reach the gateway.

pub mod daemon;
pub mod http;
pub mod stdio;
mod timeouts;
