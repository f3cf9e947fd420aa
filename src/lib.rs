//! Keeps an AI agent's MCP servers working.

#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod render;

pub use config::{Config, ConfigError, Loader, Warning};
