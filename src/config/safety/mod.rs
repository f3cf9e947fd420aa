//! What in a config is secret, or looks like an attack.

pub(crate) mod secrets;
pub(crate) mod suspicious;
