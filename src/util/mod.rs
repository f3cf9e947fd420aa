//! Small helpers that know nothing of MCP.

pub mod offload;
#[cfg(feature = "oauth")]
pub mod random;
pub mod slug;
pub mod suggest;
pub mod sync;
pub mod task;
#[cfg(feature = "oauth")]
pub mod watch;
