//! The servers' prompts and resources, as one server's.

pub(crate) mod list_cache;
pub(crate) mod merged_lists;
pub(crate) mod results;
pub(crate) mod uris;
pub(crate) mod views;
