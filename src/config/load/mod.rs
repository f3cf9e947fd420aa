//! Where a config comes from.

pub mod loader;
pub mod source;
pub mod variables;
pub mod wrapped;
