//! What in a config is secret, or looks like an attack.

pub mod secrets;
pub mod suspicious;
