//! Agents and rules: what they decide, and that they hold on every way to a tool. Tokens are in `tests/gateway`.

#![cfg(unix)]

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod cli;
#[path = "../e2e/gateway.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod gateway;
#[path = "../e2e/reply.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod reply;
#[path = "../support/mod.rs"]
mod support;
#[path = "../commands/terminal.rs"]
#[allow(dead_code, reason = "it is shared with the tests of the commands")]
mod terminal;

mod agents;
mod asking;
mod commands;
mod conditions;
mod spellings;
mod ways;

use gateway::{Era, Gateway};
use hermes_mcp::internal::config::rules::{Effect, Verdict};
use hermes_mcp::{Config, Json};
use serde_json::{Value, json};
use support::Home;

/// A home with the server `demo`, and these settings.
fn home_with(settings: Value) -> Home {
    let home = Home::new();
    home.configure_with([home.server("demo")], settings);
    home
}

fn gateway(home: &Home, flags: &[&str]) -> Gateway {
    Gateway::connect(&mut cli::command(home, &[&["run"], flags].concat()), Era::Legacy)
}

/// `settings` is the YAML under `hermes_mcp`, and the user's home is `/home/ann`.
fn parse(settings: &str) -> Config {
    let loader = Config::loader().without_home().unmanaged().environment([("HOME", "/home/ann")]);
    loader.parse(&format!("mcp_servers: {{}}\nhermes_mcp: {settings}")).unwrap()
}

fn judge(config: &Config, server: &str, tool: &str, arguments: &str) -> Option<Verdict> {
    config.settings().rules.for_tool(server, tool).judge(&Json::parse(arguments).unwrap())
}

fn effect(config: &Config, server: &str, tool: &str) -> Option<Effect> {
    judge(config, server, tool, "{}").map(|verdict| verdict.effect)
}
