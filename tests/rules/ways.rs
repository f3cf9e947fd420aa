//! A rule holds on every way to a tool, and changes without a restart.

use hermes_mcp::{Caller, ErrorKind, Hub};

use super::*;
use crate::support::{UNMANAGED, wait_until};

fn rules() -> Value {
    json!([{"deny": "*.write"}, {"deny": "*.echo", "unless": {"text": "fine*"}}])
}

/// The flags of `run` that serve the entry `demo` as a command, and so as wrapped, too.
fn as_command(home: &Home, flags: &[&str]) -> Vec<String> {
    let entry = home.server("demo").value;
    let words = [&entry["command"]]
        .into_iter()
        .chain(entry["args"].as_array().unwrap())
        .map(|it| it.as_str().unwrap());
    flags.iter().copied().chain(["--"]).chain(words).map(Into::into).collect()
}

fn wrapped(home: &Home) -> Gateway {
    let flags = as_command(home, &["--client", "codex", "--wrapped", "demo"]);
    gateway(home, &flags.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn every_kind_of_gateway_hides_refuses_and_names_the_rule() {
    let home = home_with(json!({"rules": rules(), "linger": "1ms"}));
    let other = home.scratch().join("other.yaml");
    std::fs::write(&other, json!({"mcp_servers": {"demo": home.server("demo").value}}).to_string()).unwrap();
    let kinds = [
        (vec![], "demo__"),
        (vec!["--shared".into()], "demo__"),
        (vec!["--config".into(), other.display().to_string()], "demo__"),
        (vec!["--server=demo".into()], ""),
        (as_command(&home, &[]), ""),
        (as_command(&home, &["--client", "codex", "--wrapped", "demo"]), ""),
        (as_command(&home, &["--client", "codex", "--wrapped", "demo", "--shared"]), ""),
    ];
    for (flags, prefix) in &kinds {
        let mut gateway = gateway(&home, &flags.iter().map(String::as_str).collect::<Vec<_>>());
        let (echo, write) = (format!("{prefix}echo"), format!("{prefix}write"));
        assert!(gateway.offers(&echo) && !gateway.offers(&write), "{flags:?}");
        gateway.call(&write, json!({"key": "a"})).assert_failed("refused", &[r#"{deny: "*.write"}"#]);
        gateway.call(&echo, json!({"text": "no"})).assert_failed("refused", &[r#"unless: {text: "fine*"}"#]);
        gateway.call(&echo, json!({})).assert_failed("refused", &["`text` is missing"]);
        assert_eq!(gateway.call(&echo, json!({"text": "fine"})).text(), "fine");
        gateway.close();
    }
    for flags in [&[][..], &["--shared"], &["--yes"]] {
        for call in [["call", "demo.write", "key=a"], ["call", "demo.echo", "text=no"]] {
            cli::assert_mentions(
                &cli::run(&home, &[&call, flags].concat()).exits(1).stderr,
                &["meets the rule"],
            );
        }
    }
    assert_eq!((home.ledger("demo").runs("write"), home.ledger("demo").runs("echo")), (0, kinds.len()));
    cli::run(&home, &["stop"]);
}

#[test]
fn tool_search_neither_finds_nor_reaches_what_is_denied() {
    let home = home_with(json!({"rules": rules(), "tool_search": true}));
    let mut gateway = gateway(&home, &[]);
    let found = gateway.call("find_tools", json!({"query": "write appends key text"})).text();
    assert!(found.contains("demo__echo") && !found.contains("demo__write"), "{found}");
    assert_eq!(gateway.call("describe_tool", json!({"name": "demo__write"})).result()["isError"], true);
    for (name, arguments) in
        [("demo__write", json!({"key": "a"})), ("demo__echo", json!(r#"{"text": "no"}"#))]
    {
        gateway
            .call("call_tool", json!({"name": name, "arguments": arguments}))
            .assert_failed("refused", &[]);
    }
    assert!(home.ledger("demo").received("tools/call").is_empty());
}

#[tokio::test]
async fn the_library_is_bound_too_and_refuses_at_once_with_nobody_to_ask() {
    let home = home_with(
        json!({"rules": [{"deny": "demo.write"}, {"ask": "demo.echo"}], "agents": {"a": {"read_only": true}}}),
    );
    let config = Config::loader().home(home.path()).environment([UNMANAGED]).load().unwrap();
    let hub = Hub::builder(config.clone()).start().unwrap();
    assert_eq!(hub.call("mcp__demo__write", json!({})).await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(hub.call("mcp__demo__echo", json!({})).await.unwrap_err().kind(), ErrorKind::NotApproved);
    assert!(!hub.is_available("mcp__demo__write") && hub.is_available("mcp__demo__echo"));
    let reader = hub.scope(config.for_agent("a").unwrap());
    for (hub, name) in [(&hub, "write"), (&hub, "WRITE"), (&reader, "pid"), (&reader, "unlisted")] {
        let error =
            hub.request(Caller::new(), "demo", "tools/call", json!({"name": name})).await.unwrap_err();
        assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Refused, false), "{name}");
    }
    assert!(home.ledger("demo").received("tools/call").is_empty());
    tokio::join!(hub.shutdown(), reader.shutdown());
}

#[test]
fn rules_change_on_reload_and_the_server_keeps_running() {
    for start in [|home: &Home| gateway(home, &["--server", "demo"]), wrapped] {
        let home = home_with(json!({}));
        let mut gateway = start(&home);
        assert!(gateway.offers("write"));
        home.configure_with([home.server("demo")], json!({"rules": rules()}));
        gateway.follow_changes_until(|names| !names.contains(&"write".into()));

        for half_saved in ["", "hermes_mcp: {rules: ["] {
            home.save(half_saved);
            cli::run(&home, &["reload"]);
            gateway.call("write", json!({"key": "a"})).assert_failed("refused", &[]);
        }
        home.configure([home.server("demo")]);
        wait_until("the tool", || gateway.offers("write"));
        assert_eq!(home.ledger("demo").starts().len(), 1);
    }
}

#[test]
fn a_broken_file_stops_a_wrapped_server_only_if_it_may_have_rules() {
    let home = Home::new();
    for text in ["hermes_mcp: {}\nprompt: follow the rules\nmodel: [", "hermes_mcp: {linger: 1m, linger: 2m}"]
    {
        home.save(text);
        assert_eq!(wrapped(&home).call("echo", json!({"text": "hi"})).text(), "hi");
    }
    home.save("hermes_mcp: {rules: [{deny: a.b}], rules: [{deny: a.c}]}");
    wrapped(&home).call("echo", json!({"text": "hi"})).assert_failed("refused", &["cannot be read"]);
    home.save("hermes_mcp:\n  rules:\n    - deny: *.write\n");
    let mut gateway = wrapped(&home);
    gateway.call("echo", json!({"text": "hi"})).assert_failed("refused", &["cannot be read", "config.yaml"]);
    home.save("hermes_mcp:\n  rules:\n    - deny: '*.write'\n");
    gateway.follow_changes_until(|names| !names.contains(&"write".into()));
    assert_eq!(gateway.call("echo", json!({"text": "hi"})).text(), "hi");
    home.save("");
    cli::run(&home, &["reload"]).exits(2);
    assert!(!gateway.offers("write"));
}

#[test]
fn the_administrators_rules_hold_beside_the_users_and_safe_mode_lifts_none() {
    let home = home_with(json!({"rules": [{"deny": "demo.pid"}], "agents": {"a": {"tools": ["demo.*"]}}}));
    home.manage(
        "config.yaml",
        "hermes_mcp: {rules: [{deny: demo.write}], agents: {a: {tools: [demo.w*, demo.p*]}}}",
    );
    let mut names = gateway(&home, &["--agent", "a"]).names();
    names.sort();
    assert_eq!(names, ["demo__peek", "demo__progress", "demo__wait"]);
    let mut command = cli::command(&home, &["run"]);
    command.args(as_command(&home, &["--client", "codex", "--wrapped", "demo"])).env("HERMES_SAFE_MODE", "1");
    let mut gateway = Gateway::connect(&mut command, Era::Legacy);
    assert!(gateway.offers("echo") && !gateway.offers("write") && !gateway.offers("pid"));
}
