//! Logins, against a provider on loopback.

#![cfg(unix)]

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "shared with the end-to-end tests")]
mod cli;
#[path = "../support/rsa.rs"]
mod rsa;
#[path = "../support/mod.rs"]
mod support;

mod assertions;
mod commands;
mod dpop;
mod leniency;
mod login;
mod logout;
mod proofs;
mod provider;
mod refresh;
mod rig;
mod storage;
mod unattended;
mod users;
