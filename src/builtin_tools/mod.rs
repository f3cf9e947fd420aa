//! The tools that are the hub's own: tool search, and those for a server's resources and prompts.

pub(crate) mod common;
pub(crate) mod index;
pub(crate) mod search;
pub(crate) mod utility;
mod words;
