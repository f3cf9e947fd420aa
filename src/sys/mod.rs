//! All that depends on the operating system. No other module names `rustix` or `std::os`.

#[cfg(feature = "cli")]
pub mod descriptors;
pub mod disk;
pub(crate) mod pipe;
pub(crate) mod process;
#[cfg(feature = "cli")]
pub(crate) mod signals;
#[cfg(feature = "cli")]
pub(crate) mod socket;
#[cfg(feature = "cli")]
pub(crate) mod stdio;
#[cfg(feature = "cli")]
pub(crate) mod terminal;
pub(crate) mod watchdog;
