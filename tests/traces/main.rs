//! Traces, as real gateways send them to a collector.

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

mod collector;
mod export;
mod gateways;
mod spans;

use std::process::Command;

use collector::{Answer, Collector};
use gateway::{Era, Gateway};
use serde_json::{Value, json};
use support::{Home, wait_for, wait_until};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";
const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// Spans are sent at once, and not only at the exit.
const EAGER: (&str, &str) = ("OTEL_BSP_SCHEDULE_DELAY", "0");

/// A home with the server `demo`.
fn demo_home() -> Home {
    let home = Home::new();
    home.configure_with([home.server("demo").quirk("offers=resources,prompts")], json!({"linger": "1ms"}));
    home
}

fn command(home: &Home, endpoint: &str, args: &[&str]) -> Command {
    let mut command = cli::command(home, args);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    command
}

fn traced(home: &Home, collector: &Collector, variables: &[(&str, &str)]) -> Gateway {
    Gateway::connect(command(home, &collector.url, &["run"]).envs(variables.iter().copied()), Era::Legacy)
}

/// Calls `demo__echo` with this `_meta`, and returns the one that the server has got.
fn echo_with(gateway: &mut Gateway, home: &Home, meta: Value) -> Value {
    gateway
        .request("tools/call", json!({"name": "demo__echo", "arguments": {"text": "hi"}, "_meta": meta}))
        .text();
    last_meta(home, "tools/call")
}

fn last_meta(home: &Home, method: &str) -> Value {
    let messages = home.ledger("demo").messages();
    messages.iter().rfind(|it| it["method"] == method).expect("the server has it")["params"]["_meta"].clone()
}

fn warnings(gateway: &Gateway) -> Vec<String> {
    gateway.stderr().lines().filter(|line| line.starts_with("warning")).map(String::from).collect()
}
