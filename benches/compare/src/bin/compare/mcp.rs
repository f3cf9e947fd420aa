//! The messages that open a session, on any transport.

use anyhow::{Context, Result};
use serde_json::Value;

pub const VERSION: &str = "2025-11-25";
pub const HELLO: &str = r#"{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"compare","version":"1"}}}"#;
pub const READY: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
pub const LIST: &str = r#"{"jsonrpc":"2.0","id":"list","method":"tools/list","params":{}}"#;

/// The names in a reply to [`LIST`].
pub fn tool_names(reply: &str) -> Result<Vec<String>> {
    let parsed: Value = serde_json::from_str(reply)?;
    let tools =
        parsed["result"]["tools"].as_array().with_context(|| format!("not a listing: {reply:.300}"))?;
    Ok(tools.iter().filter_map(|tool| tool["name"].as_str()).map(str::to_owned).collect())
}

/// What a gateway calls the `echo` of its last server.
pub fn echo_tool(names: &[String]) -> Result<String> {
    names.iter().rfind(|name| name.ends_with("echo")).cloned().context("no echo tool is listed")
}
