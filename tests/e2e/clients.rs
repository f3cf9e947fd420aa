//! The gateway as a server, to clients of each era.

use serde_json::{Value, json};

use crate::cli::{self, assert_mentions};
use crate::gateway::{Era, Gateway, LEGACY, MODERN, TOOLS_CHANGED};
use crate::support::{Entry, Home};

const LOG: &str = "notifications/message";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
const SERVER_ERAS: [&str; 2] = ["era=legacy", "era=modern"];

fn connect(home: &Home, client: Era, server: &str) -> Gateway {
    home.configure([home.server("demo").quirk(server)]);
    Gateway::connect(&mut cli::command(home, &["run"]), client)
}

fn spawn(home: &Home, client: Era) -> Gateway {
    home.configure([home.server("demo")]);
    Gateway::spawn(&mut cli::command(home, &["run"]), client)
}

fn in_each_pairing(check: impl Fn(&Home, &mut Gateway, Era)) {
    for client in [Era::Legacy, Era::Modern] {
        for server in SERVER_ERAS {
            println!("{client:?} client, server with {server}");
            let home = Home::new();
            check(&home, &mut connect(&home, client, server), client);
        }
    }
}

#[test]
fn initialize_agrees_to_a_known_revision_and_offers_the_latest_otherwise() {
    let known = ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY].map(|version| (version, version));
    for (asked, agreed) in known.into_iter().chain([("1999-01-01", LEGACY)]) {
        let home = Home::new();
        let mut gateway = spawn(&home, Era::Legacy);
        let result = gateway.initialize(asked);
        assert_eq!(result["protocolVersion"], agreed);
        assert_eq!(result["serverInfo"]["name"], "hermes-mcp");
        assert_eq!(result["capabilities"]["tools"], json!({"listChanged": true}));
        assert_eq!(gateway.request("ping", json!({})).result(), json!({}));
    }
}

#[test]
fn discovery_describes_the_gateway() {
    let home = Home::new();
    let result = spawn(&home, Era::Modern).request("server/discover", json!({})).result();
    assert!(result["supportedVersions"].as_array().unwrap().contains(&MODERN.into()), "{result}");
    assert_eq!(result["resultType"], "complete");
    assert_eq!(result["capabilities"]["tools"], json!({"listChanged": true}));
    assert_eq!(result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "hermes-mcp");
    assert!(result["ttlMs"].is_u64() && result["cacheScope"].is_string(), "{result}");
}

#[test]
fn a_modern_client_may_open_with_a_call() {
    let home = Home::new();
    spawn(&home, Era::Modern).assert_echoes("demo");
}

#[test]
fn an_unknown_revision_is_refused_with_those_supported() {
    let home = Home::new();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2099-01-01",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let error = spawn(&home, Era::Legacy).request("tools/list", json!({"_meta": meta})).error();
    assert_eq!((&error["code"], &error["data"]["requested"]), (&json!(-32022), &json!("2099-01-01")));
    assert!(error["data"]["supported"].as_array().unwrap().contains(&MODERN.into()), "{error}");
}

#[test]
fn results_have_the_shape_of_the_clients_era() {
    in_each_pairing(|_, gateway, client| {
        let modern = client == Era::Modern;
        let listing = gateway.request("tools/list", json!({})).result();
        let success = gateway.call("demo__echo", json!({"text": "hi"})).result();
        let failure = gateway.call("demo__crash", json!({})).result();
        assert_eq!(success["content"], json!([{"type": "text", "text": "hi"}]));
        assert_eq!((listing["ttlMs"].is_u64(), listing["cacheScope"].is_string()), (modern, modern));
        for result in [listing, success, failure] {
            assert_eq!(result.get("resultType"), modern.then_some(&json!("complete")));
        }
    });
}

#[test]
fn a_handshake_era_server_never_sees_a_modern_clients_envelope() {
    let home = Home::new();
    connect(&home, Era::Modern, "era=legacy").assert_echoes("demo");
    let lines = home.ledger("demo").lines().join("\n");
    assert!(!lines.contains("io.modelcontextprotocol/"), "{lines}");
}

#[test]
fn progress_arrives_before_the_result_under_the_clients_own_token() {
    in_each_pairing(|_, gateway, _| {
        let tokens = [json!("mine"), json!(1)];
        for token in &tokens {
            let params = json!({"name": "demo__progress", "arguments": {"steps": 2}, "_meta": {"progressToken": token}});
            assert_eq!(gateway.request("tools/call", params).text(), "finished");
        }
        let steps = |token| [1, 2].map(|step| json!({"progressToken": token, "progress": step, "total": 2}));
        assert_eq!(gateway.heard("notifications/progress"), tokens.map(steps).concat());
    });
}

#[test]
fn progress_is_asked_of_the_server_but_not_pressed_on_the_client() {
    in_each_pairing(|home, gateway, _| {
        assert_eq!(gateway.call("demo__progress", json!({})).text(), "finished");
        assert_eq!(gateway.heard("notifications/progress"), [Value::Null; 0]);
        let call = &home.ledger("demo").received("tools/call")[0];
        assert!(call["params"]["_meta"].get("progressToken").is_some(), "{call}");
    });
}

#[test]
fn log_messages_at_or_above_the_clients_level_are_relayed() {
    in_each_pairing(|_, gateway, client| {
        let mut params = json!({"name": "demo__log"});
        match client {
            Era::Legacy => _ = gateway.request("logging/setLevel", json!({"level": "warning"})).result(),
            Era::Modern => params["_meta"] = json!({"io.modelcontextprotocol/logLevel": "warning"}),
        }
        for level in ["info", "warning", "debug", "error"] {
            params["arguments"] = json!({"level": level, "text": format!("at {level}")});
            gateway.request("tools/call", params.clone()).text();
        }
        for level in ["warning", "error"] {
            let message = gateway.notification(LOG);
            assert_eq!((&message["level"], &message["data"]), (&json!(level), &json!(format!("at {level}"))));
        }
    });
}

#[test]
fn a_modern_client_hears_nothing_that_it_did_not_ask_for() {
    let home = Home::new();
    let mut gateway = connect(&home, Era::Modern, "era=legacy");
    gateway.call("demo__log", json!({"level": "error", "text": "unwanted"})).text();
    gateway.call("demo__grow", json!({"name": "fresh"})).text();
    gateway.wait_for_tool("demo__fresh");
    gateway.assert_echoes("demo");
    assert_eq!([gateway.heard(LOG), gateway.heard(TOOLS_CHANGED)].concat(), [Value::Null; 0]);
}

#[test]
fn a_subscription_is_acknowledged_and_told_of_changes_until_cancelled() {
    let home = Home::new();
    let mut gateway = connect(&home, Era::Modern, "era=legacy");
    let id = gateway.begin("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let acknowledgment = gateway.notification("notifications/subscriptions/acknowledged");
    assert_eq!(acknowledgment["_meta"][SUBSCRIPTION], id);
    assert_eq!(acknowledgment["notifications"], json!({"toolsListChanged": true}));

    gateway.call("demo__grow", json!({"name": "first"})).text();
    assert_eq!(gateway.notification(TOOLS_CHANGED)["_meta"][SUBSCRIPTION], id);
    gateway.wait_for_tool("demo__first");

    gateway.cancel(&id);
    gateway.sync();
    let heard = gateway.heard(TOOLS_CHANGED);
    gateway.call("demo__grow", json!({"name": "second"})).text();
    gateway.wait_for_tool("demo__second");
    gateway.assert_echoes("demo");
    assert_eq!(gateway.heard(TOOLS_CHANGED), heard);
}

#[test]
fn a_subscription_that_the_gateway_ends_is_answered_and_cancelled() {
    let home = Home::new();
    let mut gateway = connect(&home, Era::Modern, "era=legacy");
    let id = gateway.begin("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    gateway.close();
    assert_eq!(gateway.reply(&id).result()["_meta"][SUBSCRIPTION], id);
    assert_eq!(gateway.notification("notifications/cancelled")["requestId"], id);
}

#[test]
fn bad_requests_get_the_standard_errors_and_cost_nothing_else() {
    for client in [Era::Legacy, Era::Modern] {
        let home = Home::new();
        let mut gateway = connect(&home, client, "era=legacy");
        assert_eq!(gateway.exchange("this is not JSON", Value::Null).error()["code"], -32700);
        assert_eq!(gateway.request("vendor/unknown", json!({})).error()["code"], -32601);
        assert_eq!(gateway.request("tools/call", json!({})).error()["code"], -32602);
        let unknown = gateway.call("demo__absent", json!({})).error();
        assert_eq!(unknown["code"], -32602);
        assert_mentions(unknown["message"].as_str().unwrap(), &["demo__absent"]);
        gateway.notify("notifications/unknown", json!({}));
        gateway.cancel(&json!("never sent"));
        gateway.assert_undisturbed(&home, "demo");
    }
}

#[test]
fn open_requests_are_answered_after_stdin_closes() {
    let home = Home::new();
    let mut gateway = connect(&home, Era::Legacy, "era=legacy");
    let running = gateway.begin_call("demo__sleep", json!({"ms": 200, "text": "running"}));
    let queued = gateway.begin_call("demo__echo", json!({"text": "queued"}));
    gateway.close();
    assert_eq!([running, queued].map(|call| gateway.reply(&call).text()), ["running", "queued"]);
}

#[test]
fn requests_piped_in_before_any_server_is_ready_are_answered() {
    let home = Home::new();
    let mut gateway = spawn(&home, Era::Modern);
    let call = gateway.begin_call("demo__echo", json!({"text": "piped"}));
    gateway.close();
    assert_eq!(gateway.reply(&call).text(), "piped");
}

#[test]
fn a_call_that_never_ends_does_not_keep_the_gateway_alive() {
    let home = Home::new();
    let mut gateway = connect(&home, Era::Legacy, "era=legacy");
    gateway.begin_call("demo__hang", json!({}));
    gateway.close();
    assert_eq!(home.ledger("demo").survivors(), [0; 0]);
}

#[test]
fn one_broken_entry_does_not_cost_the_others() {
    let home = Home::new();
    let broken = [("text", json!("npx")), ("null", Value::Null), ("empty", json!({}))];
    let entries = broken.map(|(name, value)| Entry::new(name, value));
    let mut gateway =
        Gateway::serving(&home, entries.into_iter().chain([home.server("demo").quirk("tools=echo")]));
    assert_eq!(gateway.names(), ["demo__echo"]);
    gateway.assert_echoes("demo");
}
