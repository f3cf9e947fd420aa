//! Which tools are offered, and under what names.

pub mod filter;
