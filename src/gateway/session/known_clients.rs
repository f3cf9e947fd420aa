//! What is known of particular clients, by the name in their `clientInfo`.

use std::sync::Arc;

use crate::api::caller::client_name;
use crate::protocol::json::Json;

/// An agent that shows its model the instructions, and reaches resources and prompts by its own means.
#[derive(Clone, Copy)]
pub(crate) struct KnownClient {
    /// How many bytes of the instructions it is sure to keep.
    pub instructions_limit: usize,
    /// With full access it accepts a form without fields, and where it may not ask it declines, with no person's say.
    pub answers_by_itself: bool,
}

impl KnownClient {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let instructions_limit = match name {
            // Some versions keep twice as much.
            "claude-code" => 2048,
            "codex-mcp-client" | "gemini-cli-mcp-client" | "opencode" => usize::MAX,
            _ => return None,
        };
        Some(Self { instructions_limit, answers_by_itself: name == "codex-mcp-client" })
    }
}

pub(crate) fn name_in(client_info: Option<&Json>) -> Option<Arc<str>> {
    Some(client_name(&client_info?.to_object()?.text("name")?))
}
