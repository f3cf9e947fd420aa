//! Text as a model or a person gets to read it.

pub mod invisible;
pub mod redact;
pub mod text;
