//! Text as a model or a person gets to read it.

pub mod redact;
pub mod text;
