//! Which tools are offered, and under what names.

pub mod cache;
pub mod conversation;
pub mod definition;
pub mod listing;
pub mod names;
pub mod pins;
pub mod scan;
pub mod schema;
pub mod schema_report;
pub mod tools;
mod unlisted;
