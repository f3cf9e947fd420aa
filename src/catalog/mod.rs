//! Which tools are offered, and under what names.

pub mod cache;
pub mod conversation;
pub mod definition;
pub mod listing;
pub mod names;
pub mod own;
pub mod pins;
mod rank;
pub mod scan;
pub mod schema;
pub mod search;
pub mod tools;
mod unlisted;
pub mod utility;
