//! MCP's extensions through the gateway, in each of its modes and with peers of either era.

#![cfg(unix)]

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod cli;
#[path = "../gateway/client.rs"]
#[allow(dead_code, reason = "it is shared with the tests on HTTP")]
mod client;
#[path = "../e2e/gateway.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod gateway;
#[path = "../gateway/http.rs"]
#[allow(dead_code, reason = "it is shared with the tests on HTTP")]
mod http;
#[path = "../gateway/listening.rs"]
#[allow(dead_code, reason = "it is shared with the tests on HTTP")]
mod listening;
#[path = "../e2e/reply.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod reply;
#[path = "../support/mod.rs"]
mod support;

mod apps;
mod others;
mod tasks;

use gateway::{Era, Gateway};
use serde_json::{Value, json};
use support::{Entry, Home};

const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

/// Each era of a client with each of a server.
const PAIRS: [(Era, Era); 4] = [
    (Era::Legacy, Era::Legacy),
    (Era::Legacy, Era::Modern),
    (Era::Modern, Era::Legacy),
    (Era::Modern, Era::Modern),
];

fn server(home: &Home, name: &str, era: Era) -> Entry {
    let program = home.server(name).value["command"].as_str().unwrap().to_owned();
    let program = std::path::Path::new(&program).with_file_name("extension_fixture");
    let protocol = if era == Era::Modern { "stateless" } else { "legacy" };
    let log = home.scratch().join(format!("{name}.messages"));
    Entry::new(name, json!({"command": program, "args": [name, log], "protocol": protocol}))
}

/// The parameters of each message with this method that a server has read.
fn received(home: &Home, server: &str, method: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(home.scratch().join(format!("{server}.messages"))).unwrap_or_default();
    let messages = log.lines().filter_map(|line| line.parse::<Value>().ok());
    messages.filter(|message| message["method"] == method).map(|message| message["params"].clone()).collect()
}

/// A daemon leaves soon after its last client.
fn configure(home: &Home, servers: impl IntoIterator<Item = Entry>, mut settings: Value) {
    settings["linger"] = "1s".into();
    home.configure_with(servers, settings);
}

fn connect(home: &Home, flags: &[&str], era: Era, capabilities: Value) -> (Gateway, Value) {
    let mut gateway = Gateway::spawn(&mut cli::command(home, &[&["run"], flags].concat()), era);
    let greeting = gateway.greet_as("tests", capabilities);
    (gateway, greeting)
}
