//! The tools that are the hub's own: tool search, and those for a server's resources and prompts.

pub mod common;
pub mod rank;
pub mod search;
pub mod utility;
