//! The choice of a model provider, which the `schemas` setting and hosts make.

use serde::{Deserialize, Serialize};

/// Whose API a tool's definition is written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// MCP's own `Tool`, with the server's schema.
    #[default]
    Mcp,
    /// Hermes Agent's `{name, description, parameters}`, with the portable schema.
    Hermes,
    /// A tool of OpenAI's Chat Completions API.
    OpenAi,
    /// A tool of Anthropic's Messages API.
    Anthropic,
    /// A function declaration of Google's Gemini API.
    Gemini,
}

impl Provider {
    /// Those that get another schema than the server's.
    #[doc(hidden)]
    pub const DERIVED: [Self; 4] = [Self::Hermes, Self::OpenAi, Self::Anthropic, Self::Gemini];

    /// What the `schemas` setting calls this provider's form.
    #[doc(hidden)]
    pub fn form_name(self) -> &'static str {
        match self {
            Self::Mcp => "original",
            Self::Hermes => "portable",
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }
}
