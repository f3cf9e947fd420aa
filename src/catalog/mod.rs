//! Which tools are offered, and under what names.

mod app;
pub(crate) mod cache;
pub(crate) mod conversation;
pub(crate) mod definition;
pub(crate) mod listing;
pub(crate) mod names;
pub(crate) mod pins;
pub(crate) mod scan;
pub(crate) mod schema;
pub mod schema_report;
pub(crate) mod tools;
mod unlisted;
