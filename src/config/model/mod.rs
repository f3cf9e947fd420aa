//! What a config says, as types.

pub(crate) mod child_environment;
pub(crate) mod custom;
pub(crate) mod digest;
pub(crate) mod filter;
pub(crate) mod history;
pub(crate) mod launch;
pub(super) mod oauth;
pub(crate) mod provider;
pub(crate) mod sandbox;
pub(crate) mod secret_commands;
pub(crate) mod selection;
pub(crate) mod server;
pub(crate) mod settings;
pub(crate) mod sharing;
pub(crate) mod user;
