//! Tells whether an entry leads to a `run --listen` of this home, which must not become its own server.

use std::fs;

use hermes_mcp::Config;
use hermes_mcp::internal::config::Converted;
use hermes_mcp::internal::gateway::control::{self, Action, Request};
use hermes_mcp::internal::gateway::http::credentials::{is_fit, token_file};
use serde_json::Value;
use url::{Host, Url};

use crate::commands::run::listen::TOKEN;

pub struct Listeners {
    /// Of the gateways that run now.
    ports: Vec<u16>,
    /// The one that the gateway made for itself.
    token: Option<String>,
}

impl Listeners {
    pub async fn of(config: &Config) -> Self {
        let replies =
            control::ask_all(config.home(), &Request { config: None, action: Action::Status }).await;
        let token = fs::read_to_string(token_file(config.home())).unwrap_or_default();
        Self {
            ports: replies.into_iter().filter_map(|reply| Some(reply.ok()?.address?.port())).collect(),
            token: Some(token.trim().to_owned()).filter(|token| is_fit(token)),
        }
    }

    /// Directly, or through a bridge such as mcp-remote.
    pub fn are_reached_by(&self, server: &Converted, config: &Config) -> bool {
        let resolved = server.identity(config).to_string();
        let sends = |token: &String| is_fit(token) && resolved.contains(token);
        // A token that the user chose may be that of a gateway on another machine.
        let sends_chosen = resolved.contains(TOKEN) || config.variable(TOKEN).iter().any(sends);
        let is_ours = |url: Url| {
            is_this_machine(&url)
                && (sends_chosen || url.port().is_some_and(|port| self.ports.contains(&port)))
        };
        let words = server.entry.get("url").and_then(Value::as_str).into_iter().chain(server.words());
        self.token.iter().any(sends) || words.filter_map(|word| word.parse().ok()).any(is_ours)
    }
}

fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    }
}
