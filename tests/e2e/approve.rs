//! `approve`, and approval of an untrusted call, from the command line.

use serde_json::json;

use crate::cli::{assert_mentions, run};
use crate::gateway::Gateway;
use crate::support::{Home, wait_until};

#[test]
fn approve_shows_a_held_tool_and_a_running_gateway_then_offers_it() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").set("pin_tools", true)]);
    gateway.call("demo__grow", json!({"name": "fresh\u{e0041}"})).result();
    wait_until("the tool is held", || crate::cli::status(&home, "demo")["notes"].is_array());
    assert!(!gateway.offers("demo__fresh_"));

    // Its own process of the server has never had that tool.
    let shown = run(&home, &["approve", "demo"]).exits(2).shown();
    assert_mentions(&shown, &[r"fresh\u{e0041} is new:", r#"+  "name": "fresh\u{e0041}""#, "--yes"]);
    assert!(!gateway.offers("demo__fresh_"));

    run(&home, &["approve", "demo", "--yes"]).exits(0);
    gateway.wait_for_tool("demo__fresh_");
}

#[test]
fn a_write_on_an_untrusted_server_needs_a_terminal_or_yes() {
    let home = Home::new();
    home.configure([home.server("demo").set("trust", "untrusted")]);
    assert_mentions(&run(&home, &["call", "demo.echo", "text=hi"]).exits(1).shown(), &["nobody to approve"]);
    assert_eq!(home.ledger("demo").runs("echo"), 0);
    run(&home, &["call", "demo.echo", "text=hi", "--yes"]).exits(0);
    assert_eq!(home.ledger("demo").runs("echo"), 1);
}

#[test]
fn calling_a_held_tool_says_that_it_is_held() {
    let home = Home::new();
    home.configure([home.server("demo").set("pin_tools", true)]);
    std::fs::create_dir_all(home.path().join("mcp-pins")).unwrap();
    let pins = home.path().join("mcp-pins/demo.json");
    std::fs::write(pins, r#"{"version": 1, "pinned": {}}"#).unwrap();
    assert_mentions(&run(&home, &["call", "demo.echo", "text=hi"]).exits(1).shown(), &["so it was not run"]);
    assert_eq!(home.ledger("demo").runs("echo"), 0);
}
