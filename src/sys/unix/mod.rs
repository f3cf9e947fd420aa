//! Linux and macOS.

pub mod conventions;
#[cfg(feature = "cli")]
pub mod daemon;
#[cfg(feature = "cli")]
pub mod descriptors;
pub(super) mod files;
mod growing_pipe;
pub(crate) mod pipe;
pub mod places;
#[cfg(feature = "cli")]
pub mod ports;
pub(crate) mod program;
#[cfg(feature = "cli")]
pub(crate) mod signals;
#[cfg(feature = "cli")]
pub(crate) mod socket;
#[cfg(feature = "cli")]
pub(crate) mod stdio;
#[cfg(feature = "cli")]
pub(crate) mod terminal;
pub(super) mod tree;
pub(crate) mod watchdog;
