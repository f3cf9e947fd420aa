//! Text as a model or a person gets to read it.

pub mod arguments;
pub mod block;
pub mod cap;
mod content;
pub mod envelope;
pub mod file_name;
pub mod invisible;
pub mod json;
pub mod media;
pub mod plain;
pub mod redact;
pub mod repair_result;
pub mod text;
