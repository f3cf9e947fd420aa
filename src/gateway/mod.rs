//! The hub as an MCP server.
//!
//! A transport (`stdio`, `http`) hands each client's messages to that client's `Session`. The sessions of one
//! scope share a `Service`. All of it runs on the actors' thread, so no lock is ever contended: they are
//! there because axum wants `Send`.

pub(crate) mod admin;
mod apps;
pub(crate) mod calls;
pub(crate) mod change;
mod replies;
pub(crate) mod resources;
pub(crate) mod serve;
mod service;
mod session;

pub use self::service::ClientMode;
use crate::protocol::frame::RpcError;
use crate::protocol::json::Json;

type Reply = Result<Json, RpcError>;
