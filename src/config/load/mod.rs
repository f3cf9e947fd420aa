//! Where a config comes from.

pub(crate) mod loader;
pub(crate) mod managed;
pub(crate) mod source;
pub(crate) mod traces;
pub(crate) mod variables;
pub(crate) mod wrapped;
