//! Other clients' files: reading them, `wrap`, `import` and `connect`. The samples' servers are never started.

#![cfg(unix)]

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod cli;
#[path = "../e2e/gateway.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod gateway;
#[path = "../e2e/reply.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod reply;
#[path = "../support/mod.rs"]
mod support;

mod carrying;
mod connecting;
mod diagnosing;
mod dialects;
mod guards;
mod helpers;
mod importing;
mod installed;
mod mistakes;
mod samples;
#[cfg(target_os = "linux")]
mod sandbox;
mod user;
mod wrapped;
mod wrapping;
