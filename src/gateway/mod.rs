//! The hub as an MCP server.

pub mod control;
pub mod reload;
mod replies;
mod session;
pub mod stdio;
