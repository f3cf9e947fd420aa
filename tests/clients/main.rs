//! Other clients' files: reading them, `import` and `connect`. The samples' servers are never started.

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod cli;
#[path = "../support/mod.rs"]
mod support;

mod connecting;
mod importing;
mod mistakes;
mod samples;
mod user;
