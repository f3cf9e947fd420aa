//! Connecting to servers of either era.

use serde_json::{Value, json};

use crate::cli::{self, assert_mentions};
use crate::gateway::{Gateway, LEGACY, MODERN};
use crate::support::{Entry, Home};

/// Checks that the server works, and returns the revision that is spoken with it.
#[track_caller]
fn negotiated(home: &Home, entry: Entry) -> Value {
    let mut gateway = Gateway::serving(home, [entry]);
    gateway.assert_echoes("demo");
    cli::status(home, "demo")["protocol_version"].take()
}

fn methods(home: &Home) -> Vec<Value> {
    home.ledger("demo").messages().iter().map(|message| message["method"].clone()).collect()
}

#[test]
fn a_server_that_the_newer_probe_would_harm_never_sees_it() {
    for reaction in ["exit", "ignore", "-32602"] {
        let home = Home::new();
        let entry = home.server("demo").quirk(format!("on:server/discover={reaction}"));
        assert_eq!(negotiated(&home, entry), LEGACY);
        assert_eq!(methods(&home)[..2], ["initialize", "notifications/initialized"]);
        assert_eq!(home.ledger("demo").starts().len(), 1);
    }
}

#[test]
fn each_older_revision_is_accepted() {
    for version in ["2024-11-05", "2025-03-26", "2025-06-18"] {
        let home = Home::new();
        assert_eq!(negotiated(&home, home.server("demo").quirk(format!("version={version}"))), version);
    }
}

#[test]
fn a_server_that_refuses_initialize_is_spoken_to_in_the_newer_revision() {
    for refusal in [&[][..], &["on:initialize=-32601"], &["on:initialize=-32602"]] {
        let home = Home::new();
        assert_eq!(negotiated(&home, home.server("demo").quirk("era=modern").quirks(refusal)), MODERN);
    }
}

#[test]
fn the_era_that_worked_is_tried_first_next_time() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("era=modern")]);
    gateway.call("demo__crash", json!({})).failure();
    gateway.assert_echoes("demo");
    assert_eq!(home.ledger("demo").received("initialize").len(), 1);
}

#[test]
fn the_protocol_key_chooses_the_era_of_a_server_that_speaks_both() {
    for (choice, version, first) in
        [("stateless", MODERN, "server/discover"), ("legacy", LEGACY, "initialize")]
    {
        let home = Home::new();
        assert_eq!(negotiated(&home, home.server("demo").quirk("era=both").set("protocol", choice)), version);
        assert_eq!(methods(&home)[0], first);
    }
}

#[test]
fn stateless_falls_back_to_the_handshake() {
    let versionless = r#"raw:server/discover={"jsonrpc":"2.0","id":$ID,"result":{}}%0A"#;
    for quirk in ["on:server/discover=-32601", "on:server/discover=-32602", versionless] {
        let home = Home::new();
        assert_eq!(negotiated(&home, home.server("demo").quirk(quirk).set("protocol", "stateless")), LEGACY);
    }
}

#[test]
fn legacy_never_falls_forward() {
    let home = Home::new();
    home.configure([home.server("demo").quirk("era=modern").set("protocol", "legacy")]);
    assert_mentions(&cli::run(&home, &["test"]).exits(3).shown(), &["demo", "protocol"]);
    assert_eq!(methods(&home), ["initialize"]);
}

#[test]
fn a_server_with_no_revision_in_common_is_reported_with_those_it_speaks() {
    let home = Home::new();
    let data = json!({"supported": ["2099-01-01"], "requested": LEGACY});
    let error = json!({"code": -32022, "message": "Unsupported protocol version", "data": data});
    let refusals = ["initialize", "server/discover"]
        .map(|method| format!(r#"raw:{method}={{"jsonrpc":"2.0","id":$ID,"error":{error}}}%0A"#));
    home.configure([refusals.iter().fold(home.server("demo"), Entry::quirk)]);
    assert_mentions(&cli::run(&home, &["test"]).exits(3).shown(), &["demo", "2099-01-01"]);
}

#[test]
fn nulls_in_the_handshake_are_read_as_absent() {
    let home = Home::new();
    let capabilities = json!({"tools": {"listChanged": null}, "resources": null, "logging": null});
    let result = json!({"protocolVersion": LEGACY, "capabilities": capabilities, "serverInfo": null, "instructions": null});
    let quirk = format!(r#"raw:initialize={{"jsonrpc":"2.0","id":$ID,"result":{result}}}%0A"#);
    assert_eq!(negotiated(&home, home.server("demo").quirk(quirk)), LEGACY);
}
