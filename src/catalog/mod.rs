//! Which tools are offered, and under what names.

pub mod cache;
pub mod filter;
pub mod names;
pub mod tools;
