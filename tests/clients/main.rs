//! Other clients' files: reading them, `import` and `connect`. The samples' servers are never started.

mod connecting;
mod importing;
mod mistakes;
mod samples;
mod user;
