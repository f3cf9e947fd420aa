//! Keeps an AI agent's MCP servers working.

#[doc(hidden)]
pub mod config;
