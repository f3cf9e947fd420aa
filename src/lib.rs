//! Keeps an AI agent's MCP servers working.
//!
//! A [`Hub`] starts the servers of a [`Config`], gathers their tools into one list, and deals with crashes,
//! hangs and leaked processes.
//!
//! ```
//! use hermes_mcp::{Config, Hub};
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! # let config = Config::loader().home(home.path()).file("tests/fixture/notes.yaml").load()?;
//! // `Config::load_default()` reads the user's own file.
//! let hub = Hub::builder(config).start()?;
//! hub.ready().await;
//! for tool in &hub.tools() {
//!     println!("{}: {}", tool.name(), tool.description());
//! }
//! let output = hub.call("mcp__files__read_file", json!({"path": "notes.md"})).await?;
//! assert_eq!(output.for_model(), r#"{"result":"Buy milk."}"#);
//! hub.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! The library never prints or exits: it logs through [`tracing`]. Only what this page lists is public API.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

#[doc(hidden)]
pub mod actors;
#[doc(hidden)]
pub mod auth;
#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod config;
mod disk;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod gateway;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod hub;
#[doc(hidden)]
pub mod lifecycle;
#[doc(hidden)]
pub mod messages;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod render;
#[doc(hidden)]
pub mod slug;
mod sync;
mod task;
#[doc(hidden)]
pub mod transport;
#[cfg(feature = "oauth")]
mod watch;
mod web;

#[cfg(feature = "oauth")]
#[doc(inline)]
pub use self::auth::LoginPrompt;
#[doc(inline)]
pub use self::{
    catalog::conversation::{ConversationTools, Refresh},
    catalog::pins::HeldTool,
    catalog::tools::{Tool, Tools},
    config::{Config, ConfigError, Loader, Provider, Warning},
    host::caller::{Caller, Cancellation},
    host::error::{Error, ErrorKind},
    host::event::{Event, Events, LogLevel, LogMessage, Progress},
    host::hooks::HookError,
    host::hooks::form::Field,
    host::hooks::prompter::{Decision, ElicitationCounters, Prompt, Prompter},
    host::hooks::sampler::{Sample, SampleRequest, Sampler, SamplingCounters},
    host::output::ToolOutput,
    host::prompt::{PromptArgument, PromptMessage, PromptOutput, PromptTemplate},
    host::question::{Answer, Question},
    host::resource::{Resource, ResourceContents, ResourceTemplate},
    host::status::{Changes, ServerState, ServerStatus},
    hub::actor,
    hub::{BlockingHub, Hub, HubBuilder, InputRequired, Outcome, ProbeReport},
    lifecycle::breaker::BreakerState,
    protocol::frame::RpcError,
    protocol::json::Json,
};

/// Compiles the Rust snippets of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/embedding.md")]
    struct Embedding;
    #[cfg(feature = "oauth")]
    #[doc = include_str!("../docs/logins.md")]
    struct Logins;
    #[doc = include_str!("../docs/results.md")]
    struct Results;
    #[doc = include_str!("../docs/schemas.md")]
    struct Schemas;
}
