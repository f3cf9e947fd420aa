//! A server that tries to get out, on files, processes and listeners that the test has made. Needs `python3` and `cc`.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod files;
mod hosts;
mod launchers;
mod network;
mod processes;
mod site;
mod user;
