//! Confines a child on Linux, with no namespace, no privilege and no program of ours.
//!
//! Landlock closes the files. A seccomp filter refuses the system calls that lead round it, and hands to a broker
//! those that can be judged only by what their arguments point to. Both bind the thread that applies them and what
//! it starts, so a thread is made for the one spawn.

mod abilities;
mod bpf;
mod broker;
mod files;
mod filter;
mod rules;
mod spawn;

pub use self::abilities::Abilities;
pub(crate) use self::broker::Broker;
pub(crate) use self::files::{is_executable, is_readable};
pub(crate) use self::rules::{Files, HostList, Network, Route, Rules};
pub(crate) use self::spawn::spawn;
