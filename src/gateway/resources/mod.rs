//! The servers' prompts and resources, as one server's.

pub mod inventory;
pub mod results;
pub mod shelves;
pub mod uris;
pub mod watches;
