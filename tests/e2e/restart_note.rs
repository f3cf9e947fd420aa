//! The note that tells a client that a server has lost its state.

use serde_json::json;

use crate::cli::{self, assert_mentions};
use crate::gateway::{Era, Gateway};
use crate::support::{Home, process, wait_until};

/// Whether this server's next result carries the note.
#[track_caller]
pub fn is_told(gateway: &mut Gateway, server: &str) -> bool {
    let result = gateway.call(&format!("{server}__echo"), json!({"text": "a"})).result();
    match &result["content"].as_array().unwrap()[..] {
        [_] => false,
        [_, note] => {
            assert_mentions(note["text"].as_str().unwrap(), &[&format!("'{server}'"), "restarted", "lost"]);
            true
        }
        _ => panic!("{result}"),
    }
}

/// Kills the server, and waits until its successor has been started.
#[track_caller]
pub fn crash(home: &Home, server: &str) {
    let starts = home.ledger(server).starts();
    process::kill(*starts.last().unwrap());
    wait_until("another process", || home.ledger(server).starts().len() > starts.len());
}

#[test]
fn a_client_is_told_once_and_only_of_a_server_that_it_had_used() {
    for era in [Era::Legacy, Era::Modern] {
        let home = Home::new();
        home.configure(
            ["used", "unused", "steady"].map(|name| home.server(name).tune("backoff_initial", "1ms")),
        );
        let mut gateway = Gateway::connect(&mut cli::command(&home, &["run"]), era);
        assert!(!is_told(&mut gateway, "used") && !is_told(&mut gateway, "steady"));
        crash(&home, "used");
        crash(&home, "unused");
        let told = ["steady", "unused", "used", "used"].map(|server| is_told(&mut gateway, server));
        assert_eq!(told, [false, false, true, false]);
    }
}

#[test]
fn the_rest_of_the_result_is_unchanged() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    gateway.assert_echoes("demo");
    gateway.call("demo__crash", json!({})).assert_failed("outcome_unknown", &[]);
    let start = r#"{"_meta":{"k": 1.0},"content":[{"type":"text","text":"\u00e9"}"#;
    let end = r#"],"structuredContent":{"n": 18446744073709551617},"isError":true}"#;
    let line = gateway.call_raw(&format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{start}{end}}}"#)).line;
    assert_mentions(
        &line,
        &[&format!(r#"{start},{{"type":"text","text":"[hermes-mcp]"#), &format!("lost.\"}}{end}")],
    );
}

#[test]
fn a_planned_restart_brings_no_note() {
    let home = Home::new();
    let resting = home.server("resting").set("idle_timeout_seconds", 0.05);
    let mut gateway = Gateway::serving(&home, [home.server("demo"), resting]);
    assert!(!is_told(&mut gateway, "demo") && !is_told(&mut gateway, "resting"));
    cli::run(&home, &["restart", "demo"]).exits(0);
    wait_until("another process", || home.ledger("demo").starts().len() == 2);
    cli::wait_for_state(&home, "resting", "dormant");
    assert!(!is_told(&mut gateway, "demo") && !is_told(&mut gateway, "resting"));
}

#[test]
fn a_setting_turns_it_off() {
    let home = Home::new();
    home.configure_with([home.server("demo")], json!({"restart_note": false}));
    let mut gateway = Gateway::start(&home);
    gateway.assert_echoes("demo");
    crash(&home, "demo");
    assert!(!is_told(&mut gateway, "demo"));
}
