//! The hub as an MCP server.

pub mod control;
pub mod daemon;
mod questions;
pub mod reload;
mod replies;
mod session;
pub mod stdio;

pub use self::session::Company;
