//! HTTP that knows nothing of MCP, for remote servers, logins and the malware check alike.

pub mod client;
pub mod headers;
mod proxy;
pub mod response;
mod tls;
mod verifier;
