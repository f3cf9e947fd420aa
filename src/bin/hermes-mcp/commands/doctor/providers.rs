//! Which model providers the user has a use for.

use hermes_mcp::internal::config::edit::Draft;
use hermes_mcp::{Config, Provider};

use crate::cli::Options;
use crate::clients::{Client, Scope};

/// Each provider with its own clients, its keys, and the words that its models' names have.
type Signs = (Provider, &'static [Client], &'static [&'static str], &'static [&'static str]);
const SIGNS: [Signs; 3] = [
    (
        Provider::Anthropic,
        &[Client::ClaudeCode, Client::ClaudeDesktop],
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        &["anthropic", "claude"],
    ),
    (Provider::OpenAi, &[Client::Codex], &["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"], &["openai", "gpt-"]),
    (Provider::Gemini, &[Client::Gemini], &["GEMINI_API_KEY", "GOOGLE_API_KEY"], &["gemini"]),
];

/// Those that `schemas` names, whose client or key is here, or whose model an agent is set to use.
pub fn in_use(config: &Config, options: &Options) -> Vec<Provider> {
    let scope = Scope::new(false, options).ok();
    let files = |client| scope.iter().flat_map(move |scope| scope.files(client)).filter(|file| file.exists());
    let agents = [Client::HermesAgent, Client::Opencode].into_iter().flat_map(files);
    let models: String =
        agents.filter_map(|file| Some(Draft::open(&file).ok()?.get(&["model"])?.to_string())).collect();
    let is_used = |(provider, clients, keys, words): &Signs| {
        config.settings().schemas == *provider
            || clients.iter().any(|&client| files(client).next().is_some())
            || keys.iter().any(|key| config.variable(key).is_some_and(|value| !value.is_empty()))
            || words.iter().any(|word| models.to_lowercase().contains(word))
    };
    SIGNS.into_iter().filter(is_used).map(|(provider, ..)| provider).collect()
}
