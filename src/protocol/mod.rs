//! JSON-RPC frames and the two protocol eras, shared by the client side and the gateway.
//!
//! Reading is lenient and writing is strict. What is only carried stays raw text from one end to the other.

mod check;
pub(crate) mod codec;
pub(crate) mod decode;
pub(crate) mod era;
pub(crate) mod extension;
pub(crate) mod frame;
pub(crate) mod handshake;
pub(crate) mod json;
pub(crate) mod method;
pub(crate) mod outbox;
pub(crate) mod reader;
mod repair;
pub(crate) mod split;
pub(crate) mod task;
