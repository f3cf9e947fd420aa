//! The hub as an MCP server.
//!
//! A transport (`stdio`, `http`) hands each client's messages to that client's `Session`. The sessions of one
//! scope share a `Service`. All of it runs on the actors' thread, so no lock is ever contended: they are
//! there because axum wants `Send`.

mod announcements;
mod completion;
mod continuations;
pub mod control;
pub mod daemon;
mod greeting;
pub mod http;
mod instructions;
mod inventory;
mod known_clients;
mod listener;
pub mod metrics;
mod questions;
mod relay;
pub mod reload;
mod replies;
mod request;
mod restart_note;
mod results;
mod seal;
mod service;
mod session;
mod shelves;
mod socket;
pub mod stdio;
mod streams;
mod uris;
mod watches;

pub use self::service::Company;
use crate::protocol::frame::RpcError;
use crate::protocol::json::Json;

type Reply = Result<Json, RpcError>;
