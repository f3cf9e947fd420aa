//! Black-box tests of `hermes-mcp run --listen`, with the fixture as its servers. Everything is on loopback.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "it is shared with the stdio tests")]
#[path = "../e2e/cli.rs"]
mod cli;
mod client;
mod http;
mod listening;

mod agents;
mod guards;
mod limits;
mod memory;
mod operations;
mod questions;
mod replicas;
mod resources;
mod resuming;
mod sharing;
mod threads;
mod transport;
