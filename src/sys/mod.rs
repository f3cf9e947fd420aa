//! All that depends on the operating system. No other module names `rustix` or `std::os`.

#[cfg(feature = "cli")]
pub mod descriptors;
pub mod disk;
pub mod pipe;
pub mod process;
#[cfg(feature = "cli")]
pub mod signals;
#[cfg(feature = "cli")]
pub mod socket;
#[cfg(feature = "cli")]
pub mod stdio;
#[cfg(feature = "cli")]
pub mod terminal;
pub mod watchdog;
