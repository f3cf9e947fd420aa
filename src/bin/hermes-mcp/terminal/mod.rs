//! What a person sees, and is asked.

pub mod logging;
pub mod output;
pub mod prompt;
pub mod table;
