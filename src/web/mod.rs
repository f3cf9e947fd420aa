//! HTTP that knows nothing of MCP, for remote servers, logins and the malware check alike.

pub(crate) mod client;
pub(crate) mod cookies;
pub(crate) mod headers;
pub(crate) mod proxy;
pub(crate) mod response;
mod tls;
mod verifier;
