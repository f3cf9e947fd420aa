//! The servers' prompts and resources, as one server's.

pub mod list_cache;
pub mod merged_lists;
pub mod results;
pub mod subscriptions;
pub mod uris;
