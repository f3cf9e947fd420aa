//! `run --server NAME`, `run -- CMD…`, and a gateway as one of its own servers.

use serde_json::json;

use crate::cli::{self, BINARY, assert_mentions};
use crate::gateway::{Era, Gateway, LEGACY, MODERN};
use crate::support::{Entry, Home, fixture, wait_until};

fn connect(home: &Home, args: &[&str]) -> Gateway {
    Gateway::connect(&mut cli::command(home, args), Era::Legacy)
}

#[test]
fn one_configured_server_is_served_under_its_own_names() {
    let home = Home::new();
    home.configure([
        home.server("demo").quirks(&["tools=page.get,echo", "offers=resources,prompts"]),
        home.server("other"),
    ]);
    let mut gateway = connect(&home, &["run", "--server", "demo"]);
    assert_eq!(gateway.names(), ["page.get", "echo"]);
    assert_eq!(gateway.call("page.get", json!({})).text(), "demo/page.get");
    assert_eq!(home.ledger("other").starts(), [0; 0]);
}

#[test]
fn the_greeting_is_the_servers_own_whatever_earlier_launches_and_other_processes_did() {
    for era in [Era::Legacy, Era::Modern] {
        let home = Home::new();
        let gate = home.gate("handshake");
        let demo = home.server("demo").quirks(&["tools=echo", "instructions=9000"]);
        let settings = json!({"startup_wait": 0, "discovery_lock_wait": "1h"});
        home.configure_with([demo.quirk(format!("hold:initialize={gate}"))], settings);
        let lock = std::fs::File::create(home.path().join(".mcp-discovery.lock")).unwrap();
        lock.lock().unwrap();
        let launch = |number| {
            let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run", "--server", "demo"]), era);
            let method = if era == Era::Legacy { "initialize" } else { "server/discover" };
            let greeting = gateway.begin(method, json!({"protocolVersion": LEGACY, "capabilities": {}}));
            wait_until("the server to be greeted", || {
                home.ledger("demo").received("initialize").len() == number
            });
            (gateway, greeting)
        };
        drop(launch(1));

        let (mut gateway, greeting) = launch(2);
        let list = gateway.begin("tools/list", json!({}));
        gate.open();
        let greeting = gateway.reply(&greeting).result();
        let info =
            greeting.get("serverInfo").unwrap_or(&greeting["_meta"]["io.modelcontextprotocol/serverInfo"]);
        assert_eq!(*info, json!({"name": "demo", "version": "1.0.0"}));
        assert_eq!(greeting["instructions"], "x".repeat(9000));
        assert_eq!(gateway.reply(&list).result()["tools"][0]["name"], "echo");
    }
}

#[test]
fn a_discovery_that_the_client_has_given_up_on_does_not_succeed() {
    let home = Home::new();
    let gate = home.gate("handshake");
    home.configure([home.server("demo").quirk(format!("hold:initialize={gate}"))]);
    let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run", "--server", "demo"]), Era::Legacy);
    let envelope = json!({"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}});
    let discovery = gateway.begin("server/discover", json!({"_meta": envelope}));
    let handshake = gateway.begin("initialize", json!({"protocolVersion": LEGACY, "capabilities": {}}));
    gateway.request("ping", json!({})).result();
    gate.open();
    assert_eq!(gateway.reply(&discovery).error()["code"], -32601);
    assert_eq!(gateway.reply(&handshake).result()["serverInfo"]["name"], "demo");
}

#[test]
fn nothing_waits_for_it_once_it_has_failed() {
    let home = Home::new();
    let demo = home.server("demo").quirk("exit=1").set("connect_timeout", "1h");
    let demo = demo.tune("backoff_initial", "10m").tune("backoff_max", "10m");
    home.configure_with([demo], json!({"startup_wait": "1h"}));
    let mut gateway = connect(&home, &["run", "--server", "demo"]);
    assert_eq!(gateway.request("prompts/list", json!({})).result()["prompts"], json!([]));
}

#[test]
fn an_unknown_server_is_a_usage_error() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    let outcome = cli::run(&home, &["run", "--server", "absent"]).exits(2);
    assert_mentions(&outcome.stderr, &["absent"]);
    assert_eq!(outcome.stdout, "");
}

#[test]
fn a_bare_command_is_supervised_without_a_config() {
    let home = Home::new();
    let mut gateway = connect(&home, &["run", "--", fixture().to_str().unwrap(), "tools=pid,crash"]);
    assert_eq!(gateway.names(), ["pid", "crash"]);
    let first = gateway.call("pid", json!({})).text();
    gateway.call("crash", json!({})).assert_failed("outcome_unknown", &["fatal: told to crash"]);
    assert_ne!(gateway.call("pid", json!({})).text(), first);
    gateway.close();
}

#[test]
fn a_gateway_listed_in_its_own_config_refuses_to_start_again() {
    let home = Home::new();
    // A launcher that gives way to the gateway only once keeps a broken guard from forking without end.
    let once = r#"mkdir "$0" && exec "$@""#;
    let args =
        json!(["-c", once, home.scratch().join("started"), BINARY, "--config", home.config_file(), "run"]);
    let itself = Entry::new("itself", json!({"command": "/bin/sh", "args": args})).tune("initial_retries", 0);
    let mut gateway = Gateway::serving(&home, [itself, home.server("demo").quirk("tools=pid")]);

    let row = cli::wait_for_state(&home, "itself", "parked");
    assert_mentions(row["last_error"].as_str().unwrap(), &["config.yaml"]);
    assert_eq!(gateway.names(), ["demo__pid"]);
    gateway.assert_undisturbed(&home, "demo");
}

#[test]
fn a_gateway_may_serve_another_with_a_different_config() {
    let (outer, inner) = (Home::new(), Home::new());
    inner.configure([inner.server("demo").quirk("tools=echo")]);
    let entry = json!({"command": BINARY, "args": ["run"], "env": {"HERMES_HOME": inner.path()}});
    let mut gateway = Gateway::serving(&outer, [Entry::new("inner", entry)]);
    assert_eq!(gateway.names()[0], "inner__demo__echo");
    gateway.assert_echoes("inner__demo");
    gateway.close();
}
