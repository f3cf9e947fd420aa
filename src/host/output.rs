//! What a tool returned.

use crate::protocol::era::Revision;
use crate::protocol::json::{Json, Object};
use crate::protocol::result::tool_result;

/// The result of a tool call. A tool that ran and failed gives one too: see [`ToolOutput::is_error`].
#[derive(Clone, Debug, PartialEq)]
pub struct ToolOutput {
    raw: Json,
}

impl ToolOutput {
    pub(crate) fn new(raw: Json) -> Self {
        Self { raw }
    }

    /// The result exactly as the server sent it.
    pub fn raw(&self) -> &Json {
        &self.raw
    }

    /// Whether the tool says that it failed.
    pub fn is_error(&self) -> bool {
        self.mended().get("isError").and_then(Json::to_bool) == Some(true)
    }

    /// The text blocks, joined by newlines.
    pub fn text(&self) -> String {
        let blocks = self.mended().get("content").and_then(Json::to_array).unwrap_or_default();
        let texts: Vec<String> =
            blocks.iter().filter_map(|block| block.to_object()?.text("text")).map(Into::into).collect();
        texts.join("\n")
    }

    /// The structured result, if the tool gave one.
    pub fn structured(&self) -> Option<Json> {
        self.raw.to_object()?.get("structuredContent").cloned()
    }

    fn mended(&self) -> Object {
        tool_result(self.raw.clone(), Revision::HANDSHAKE).to_object().unwrap_or_default()
    }
}
