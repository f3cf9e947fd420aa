//! Whose file it is.

use std::ffi::OsStr;
use std::path::Path;

use super::find;
use crate::config::document::{Document, Format, Kind, Node};

/// The clients whose files differ in meaning, and not just in their keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Ours, which is never rewritten.
    #[default]
    Hermes,
    ClaudeCode,
    ClaudeDesktop,
    Cline,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    Opencode,
    VsCode,
    Windsurf,
    Zed,
    /// JSON with `mcpServers` and no sign of its owner. Its units and variables are taken to be ours.
    Common,
}

impl Dialect {
    pub(in crate::config) fn of(document: &Document, file: Option<&Path>) -> Self {
        match document.format {
            Format::Toml => Self::Codex,
            Format::Yaml => Self::Hermes,
            Format::Json if document.root.field("mcp_servers").is_some() => Self::Hermes,
            Format::Json => file.and_then(Self::by_path).unwrap_or_else(|| Self::by_content(&document.root)),
        }
    }

    fn by_path(file: &Path) -> Option<Self> {
        let folder = file.parent().and_then(Path::file_name).and_then(OsStr::to_str).unwrap_or_default();
        Some(match (folder, file.file_name()?.to_str()?) {
            (_, ".claude.json" | ".mcp.json") => Self::ClaudeCode,
            (_, "claude_desktop_config.json") => Self::ClaudeDesktop,
            (_, "cline_mcp_settings.json" | "mcp_settings.json") | (".roo", _) => Self::Cline,
            (_, "opencode.json" | "opencode.jsonc") => Self::Opencode,
            ("windsurf" | ".codeium", "mcp_config.json") => Self::Windsurf,
            (".copilot", _) => Self::Copilot,
            (".cursor", _) => Self::Cursor,
            (".gemini", _) => Self::Gemini,
            (".vscode", _) | ("User", "mcp.json" | "settings.json") => Self::VsCode,
            (".zed" | "zed", "settings.json") => Self::Zed,
            _ => return None,
        })
    }

    fn by_content(root: &Node) -> Self {
        let section = |key| find(root, key).map(|field| &field.value);
        if let Some(servers) = section("mcpServers") {
            return match section("projects") {
                Some(_) => Self::ClaudeCode,
                None => Self::by_entries(servers),
            };
        }
        let nested = section("mcp").and_then(|mcp| find(mcp, "servers")).map(|field| &field.value);
        match nested {
            _ if section("context_servers").is_some() => Self::Zed,
            _ if section("servers").is_some() => Self::VsCode,
            Some(servers) if Self::by_entries(servers) != Self::Opencode => Self::VsCode,
            _ if section("mcp").is_some() => Self::Opencode,
            _ if section("projects").is_some() => Self::ClaudeCode,
            _ => Self::Common,
        }
    }

    /// By keys that only one client has.
    pub(super) fn by_entries(servers: &Node) -> Self {
        let mut fields = servers.fields().iter().flat_map(|server| server.value.fields());
        let telltale = fields.find_map(|field| match (field.key.as_str(), &field.value) {
            ("includeTools" | "excludeTools" | "httpUrl", _) | ("trust", Node::Scalar(Kind::Bool, _)) => {
                Some(Self::Gemini)
            }
            ("autoApprove" | "alwaysAllow", _) => Some(Self::Cline),
            ("headersHelper", _) => Some(Self::ClaudeCode),
            ("serverUrl", _) => Some(Self::Windsurf),
            ("command", Node::List(_)) => Some(Self::Opencode),
            ("type", Node::Scalar(_, word)) if word == "remote" => Some(Self::Opencode),
            _ => None,
        });
        telltale.unwrap_or(Self::Common)
    }

    pub(super) fn counts_milliseconds(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Copilot | Self::Gemini | Self::Opencode)
    }

    pub(super) fn has_variables(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::Codex | Self::Zed)
    }
}
