//! All that depends on the operating system. `unix` and `windows` have the same modules, with the same names in them.

pub mod disk;
pub(crate) mod process;
#[cfg_attr(
    not(all(
        feature = "sandbox",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_sandbox.rs"
)]
pub(crate) mod sandbox;
#[cfg(unix)]
mod unix;
mod user_folders;
#[cfg(windows)]
mod windows;

pub use self::system::{conventions, places};
#[cfg(feature = "cli")]
pub use self::system::{daemon, descriptors, ports};
pub(crate) use self::system::{pipe, program, watchdog};
#[cfg(feature = "cli")]
pub(crate) use self::system::{signals, socket, stdio, terminal};
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;
