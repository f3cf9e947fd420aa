//! Loading a config, and the filters and redactors that come out of it.

#![cfg(unix)]

mod documents;
mod entries;
mod filters;
mod homes;
mod hosting;
mod launches;
mod managed;
mod redaction;
#[cfg(all(feature = "sandbox", target_os = "linux"))]
mod sandbox;
mod support;
mod values;
mod variables;
