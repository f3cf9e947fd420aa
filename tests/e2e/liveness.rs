//! Giving up on a call, and not giving up on its server.

use serde_json::{Value, json};

use crate::cli;
use crate::gateway::Gateway;
use crate::support::{Home, wait_until};

/// Checks that the server is told to stop its first call, under the id that it knows.
#[track_caller]
fn assert_first_call_cancelled(home: &Home) {
    let ledger = home.ledger("demo");
    wait_until("a cancellation", || !ledger.received("notifications/cancelled").is_empty());
    let cancelled: Vec<Value> =
        ledger.received("notifications/cancelled").iter().map(|m| m["params"]["requestId"].clone()).collect();
    assert_eq!(cancelled, [ledger.received("tools/call")[0]["id"].clone()]);
}

#[test]
fn any_reply_to_a_probe_proves_life() {
    let home = Home::new();
    let servers = [
        ("unknown", "on:ping=-32601", "ping"),
        ("internal", "on:ping=-32603", "ping"),
        ("vendor", "on:ping=7", "ping"),
        ("odd", r#"raw:ping={"jsonrpc":"2.0","id":$ID,"result":"pong"}%0A"#, "ping"),
        ("modern", "era=modern", "server/discover"),
    ];
    let entries = servers.map(|(name, quirk, _)| home.server(name).quirk(quirk).set("keepalive_interval", 5));
    let mut gateway = Gateway::serving(&home, entries);
    let probes = || servers.map(|(name, _, probe)| home.ledger(name).received(probe).len());
    let before = probes();
    wait_until("a probe of each", || probes().iter().zip(before).all(|(&now, before)| now > before));

    for (name, ..) in servers {
        // A server replies in order, so this reply comes after the probe's has had its effect.
        gateway.assert_echoes(name);
        gateway.assert_undisturbed(&home, name);
        assert_eq!(cli::status(&home, name)["state"], "ready");
    }
}

#[test]
fn a_call_that_times_out_is_cancelled_and_the_server_stays() {
    let home = Home::new();
    let entry = home.server("demo").set("timeout", "100ms").tune("breaker_threshold", 0);
    let mut gateway = Gateway::serving(&home, [entry]);
    gateway.call("demo__hang", json!({})).assert_failed("timeout", &["demo"]);
    assert_first_call_cancelled(&home);
    gateway.assert_undisturbed_despite_timeouts(&home, "demo");
    assert_eq!(home.ledger("demo").runs("hang"), 1);
}

#[test]
fn a_call_that_the_client_cancels_is_cancelled_and_the_server_stays() {
    for era in ["era=legacy", "era=modern"] {
        let home = Home::new();
        let mut gateway = Gateway::serving(&home, [home.server("demo").quirk(era)]);
        let call = gateway.begin_call("demo__hang", json!({}));
        home.ledger("demo").wait_for_runs("hang", 1);
        gateway.cancel(&call);
        assert_first_call_cancelled(&home);
        gateway.assert_undisturbed(&home, "demo");
    }
}

#[test]
fn a_late_reply_is_not_mistaken_for_another_calls() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let call = gateway.begin_call("demo__hang", json!({}));
    home.ledger("demo").wait_for_runs("hang", 1);
    gateway.cancel(&call);
    assert_first_call_cancelled(&home);

    let id = &home.ledger("demo").received("tools/call")[0]["id"];
    let timely = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"timely"}]}}"#;
    for late in [
        json!({"jsonrpc": "2.0", "id": id, "result": {"content": [{"type": "text", "text": "late"}]}}),
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32800, "message": "Request cancelled"}}),
    ] {
        assert_eq!(gateway.call_raw(&format!("{late}\n{timely}")).text(), "timely");
    }
    gateway.assert_undisturbed(&home, "demo");
}

#[test]
fn status_describes_the_live_connection_and_not_a_fresh_one() {
    let home = Home::new();
    let fault = home.gate("fault");
    let entry = home.server("demo").quirk(format!("exit_if={fault}"));
    let mut gateway =
        Gateway::serving(&home, [entry.tune("backoff_initial", "1h").tune("backoff_max", "1h")]);
    gateway.assert_echoes("demo");
    fault.open();
    gateway.call("demo__crash", json!({})).failure();
    wait_until("the immediate retry to fail", || {
        cli::status(&home, "demo")["next_attempt_seconds"].as_f64().is_some_and(|seconds| seconds > 60.0)
    });

    fault.close();
    cli::run(&home, &["test", "demo"]).exits(0);
    let row = cli::status(&home, "demo");
    assert_eq!((&row["state"], &row["connected"], row.get("pid")), (&json!("backoff"), &json!(false), None));
    cli::assert_mentions(row["last_error"].as_str().expect("a last error"), &["out of order"]);

    cli::run(&home, &["restart", "demo"]).exits(0);
    gateway.assert_echoes("demo");
}

#[test]
fn a_parked_server_says_why_and_revives_on_restart() {
    let home = Home::new();
    let fault = home.gate("fault");
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk(format!("exit_if={fault}"))]);
    fault.open();
    gateway.call("demo__crash", json!({})).failure();
    gateway.follow_changes_until(<[String]>::is_empty);
    assert_eq!(cli::status(&home, "demo")["state"], "parked");
    gateway.call("demo__echo", json!({})).assert_failed("unavailable", &["demo", "out of order"]);

    fault.close();
    cli::run(&home, &["restart", "demo"]).exits(0);
    gateway.follow_changes_until(|names| !names.is_empty());
    gateway.assert_echoes("demo");
}
