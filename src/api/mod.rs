//! What a host supplies and what it hears.

pub mod caller;
pub mod error;
pub mod event;
pub mod failure;
pub mod hooks;
pub mod output;
pub mod prompt;
pub mod question;
pub mod resource;
pub mod roots;
pub mod status;
pub mod usage;
