//! What the user asked for: the config file, read into typed entries.

mod server;
mod settings;

pub use server::{Concurrency, EraChoice, Policy, Retries, StdioLaunch, Trust, Tuning};
pub use settings::Settings;
