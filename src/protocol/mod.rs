//! JSON-RPC frames and the two protocol eras, shared by the client side and the gateway.
//!
//! Reading is lenient and writing is strict. What is only carried stays raw text from one end to the other.

mod check;
pub mod codec;
pub mod decode;
pub mod era;
pub mod frame;
pub mod handshake;
pub mod json;
pub mod method;
pub mod outbox;
mod repair;
pub mod split;
