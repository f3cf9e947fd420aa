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
pub mod api;
#[doc(hidden)]
pub mod auth;
#[doc(hidden)]
pub mod builtin_tools;
#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod config;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod gateway;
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
pub mod sys;
#[doc(hidden)]
pub mod transport;
#[doc(hidden)]
pub mod util;
mod web;

#[cfg(feature = "oauth")]
#[doc(inline)]
pub use self::auth::LoginPrompt;
#[doc(inline)]
pub use self::catalog::conversation::{ConversationTools, Refresh};
pub use self::catalog::pins::HeldTool;
pub use self::catalog::tools::{Tool, Tools};
pub use self::config::{Config, ConfigError, Loader, Provider, Warning};
pub use self::hub::{BlockingHub, Hub, HubBuilder, InputRequired, Outcome, ProbeReport, actor};
pub use self::lifecycle::breaker::BreakerState;
pub use self::protocol::frame::RpcError;
pub use self::protocol::json::Json;
pub use crate::api::caller::{Caller, Cancellation};
pub use crate::api::error::{Error, ErrorKind};
pub use crate::api::event::{Event, Events, LogLevel, LogMessage, Progress};
pub use crate::api::hooks::HookError;
pub use crate::api::hooks::form::Field;
pub use crate::api::hooks::prompter::{Decision, ElicitationCounters, Prompt, Prompter};
pub use crate::api::hooks::sample::Sample;
pub use crate::api::hooks::sampler::{SampleRequest, Sampler, SamplingCounters};
pub use crate::api::output::ToolOutput;
pub use crate::api::prompt::{PromptArgument, PromptMessage, PromptOutput, PromptTemplate};
pub use crate::api::question::{Answer, Question};
pub use crate::api::resource::{Resource, ResourceContents, ResourceTemplate};
pub use crate::api::status::{Changes, ServerState, ServerStatus};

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
