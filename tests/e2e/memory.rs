//! `memory_budget`, with one client on stdio.

use serde_json::json;

use crate::cli;
use crate::gateway::Gateway;
use crate::pipeline::Pipeline;
use crate::support::{Home, process, wait_until};

const MIB: usize = 1 << 20;

#[cfg(target_os = "linux")]
#[test]
fn large_results_wait_for_a_slow_client_and_arrive_whole() {
    let (home, names) = (Home::new(), Vec::from_iter((0..10).map(|n| format!("s{n}"))));
    home.configure_with(names.iter().map(|name| home.server(name)), json!({"memory_budget": "16MiB"}));
    let mut client = Pipeline::greet(&mut cli::command(&home, &["run"]));
    for name in &names {
        client.call(&format!("{name}__pid"), json!({}));
        client.reply().text();
    }
    let pid = client.process.0.id();
    let before = process::peak_memory_mib(pid);
    names.iter().for_each(|name| client.call(&format!("{name}__big"), json!({"bytes": 8 * MIB})));
    wait_until("every result to be made", || {
        names.iter().all(|name| home.ledger(name).of_kind("done").len() == 2)
    });
    names.iter().for_each(|_| assert_eq!(client.reply().text().len(), 8 * MIB));
    let growth = process::peak_memory_mib(pid) - before;
    assert!(growth < 32, "it grew by {growth} MiB");
}

#[test]
fn a_request_that_finds_no_room_is_refused_and_gets_through_later() {
    let home = Home::new();
    home.configure_with([home.server("demo"), home.server("other")], json!({"memory_budget": "4MiB"}));
    let (mut gateway, gate, padding) = (Gateway::start(&home), home.gate("call"), "x".repeat(6 * MIB));
    let holder = gateway.begin_call("demo__wait", json!({"gate": gate.path(), "padding": padding}));
    let large = json!({"text": "fits", "padding": padding});
    let refusal = gateway.call("other__echo", large.clone()).error();
    assert_eq!(refusal["data"]["hermes-mcp/code"], "overloaded");
    cli::assert_mentions(refusal["message"].as_str().unwrap(), &["memory_budget", "not run"]);
    gateway.assert_echoes("other");
    gate.open();
    gateway.reply(&holder).text();
    assert_eq!(gateway.call("other__echo", large).text(), "fits");
    assert_eq!(home.ledger("other").runs("echo"), 2);
}
