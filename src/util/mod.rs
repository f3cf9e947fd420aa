//! Small helpers that know nothing of MCP.

pub(crate) mod awake;
pub(crate) mod budget;
pub(crate) mod buffer;
pub(crate) mod glob;
pub(crate) mod offload;
pub(crate) mod poll;
#[cfg(feature = "oauth")]
pub(crate) mod random;
pub(crate) mod runtime;
pub(crate) mod slug;
pub(crate) mod suggest;
pub(crate) mod sync;
pub(crate) mod task;
#[cfg(feature = "oauth")]
pub(crate) mod watch;
