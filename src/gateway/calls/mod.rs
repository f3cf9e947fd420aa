//! What a client's request carries on its way to a server and back.

pub mod continuations;
pub mod notifier;
pub mod questions;
pub mod request;
pub mod signer;
