//! What a config says, as types.

pub mod child_environment;
pub mod digest;
pub mod endpoint;
pub mod filter;
pub mod launch;
pub mod provider;
pub mod selection;
pub mod server;
pub mod settings;
pub mod sharing;
