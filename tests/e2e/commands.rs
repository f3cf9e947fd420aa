//! `tools`, `call`, `test` and `sample`, which need no running gateway.

use std::fs;

use serde_json::json;

use crate::cli::{self, BINARY, assert_mentions};
use crate::gateway::{Era, Gateway, LEGACY, MODERN};
use crate::support::{Entry, Home};

fn broken(home: &Home) -> Entry {
    home.server("broken").quirks(&["stderr=out of order%0A", "exit=1"])
}

fn home_with_demo() -> Home {
    let home = Home::new();
    home.configure([home.server("demo")]);
    home
}

#[test]
fn tools_lists_each_tool_with_its_description() {
    let home = Home::new();
    home.configure([home.server("one").quirk("tools=echo"), home.server("two").quirk("tools=page.get")]);
    let listed = cli::run(&home, &["tools"]).exits(0).stdout;
    assert_mentions(&listed, &["one.echo", "Answers with the text", "two.page.get", "two/page.get"]);
}

#[test]
fn tools_of_one_server_starts_no_other() {
    let home = Home::new();
    home.configure([home.server("demo").quirk("tools=echo"), home.server("other")]);
    let tools = cli::run(&home, &["tools", "demo", "--json"]).exits(0).json();
    let [tool] = &tools.as_array().unwrap()[..] else { panic!("{tools}") };
    assert_eq!(
        [&tool["server"], &tool["tool"], &tool["description"]],
        ["demo", "echo", "Answers with the text"]
    );
    assert_eq!(tool["inputSchema"], json!({"type": "object", "properties": {"text": {"type": "string"}}}));
    assert_mentions(tool["name"].as_str().unwrap(), &["demo", "echo"]);
    assert_eq!(home.ledger("other").starts(), [0; 0]);
}

#[test]
fn tools_reports_a_failed_server_and_lists_the_rest() {
    let home = Home::new();
    home.configure([broken(&home), home.server("demo")]);
    let outcome = cli::run(&home, &["tools"]).exits(3);
    assert_mentions(&outcome.stdout, &["demo.echo"]);
    assert_mentions(&outcome.stderr, &["broken", "out of order"]);
    assert_eq!(home.ledger("broken").starts().len(), 1);
}

#[test]
fn call_prints_the_text_or_the_raw_result() {
    let home = home_with_demo();
    assert_eq!(cli::run(&home, &["call", "demo.echo", "text=a=b é"]).exits(0).stdout, "a=b é\n");
    let raw = cli::run(&home, &["call", "demo.echo", "text=hi", "--json"]).exits(0).json();
    assert_eq!(raw, json!({"content": [{"type": "text", "text": "hi"}]}));
}

#[test]
fn call_types_each_argument_by_the_schema() {
    let home = home_with_demo();
    let pairs = ["text=007", "count=7", "ratio=0.5", "flag=true", "list=[1,2]", r#"map={"a":null}"#];
    let seen = cli::run(&home, &[&["call", "demo.arguments"][..], &pairs].concat()).exits(0).json();
    let typed =
        json!({"text": "007", "count": 7, "ratio": 0.5, "flag": true, "list": [1, 2], "map": {"a": null}});
    assert_eq!(seen, typed);
}

#[test]
fn call_takes_arguments_as_json() {
    let home = home_with_demo();
    let seen = cli::run(&home, &["call", "demo.arguments", "--args", r#"{"count":7}"#]).exits(0).json();
    assert_eq!(seen, json!({"count": 7}));
}

#[test]
fn call_reaches_a_tool_with_dots_in_its_name_and_starts_no_other_server() {
    let home = Home::new();
    home.configure([home.server("my-docs").quirk("tools=page.get"), home.server("other")]);
    assert_eq!(cli::run(&home, &["call", "my-docs.page.get"]).exits(0).stdout, "my-docs/page.get\n");
    assert_eq!(home.ledger("other").starts(), [0; 0]);
}

#[test]
fn call_exits_1_when_the_tool_says_no() {
    let home = home_with_demo();
    for tool in ["demo.fail", "demo.reject"] {
        assert_mentions(
            &cli::run(&home, &["call", tool, "text=no such row"]).exits(1).shown(),
            &["no such row"],
        );
    }
}

#[test]
fn call_exits_2_on_a_mistake_and_runs_nothing() {
    let home = home_with_demo();
    for (args, named) in [
        (&["call", "absent.echo"][..], "absent"),
        (&["call", "demo.absent"], "absent"),
        (&["call", "demo.arguments", "count=seven"], "count"),
        (&["call", "demo.arguments", "pairless"], "pairless"),
        (&["call", "demo.arguments", "--args", "{"], "--args"),
    ] {
        assert_mentions(&cli::run(&home, args).exits(2).stderr, &[named]);
    }
    assert!(home.ledger("demo").received("tools/call").is_empty());
}

#[test]
fn call_exits_3_when_the_server_is_unavailable() {
    let home = Home::new();
    home.configure([broken(&home)]);
    assert_mentions(&cli::run(&home, &["call", "broken.echo"]).exits(3).stderr, &["broken", "out of order"]);
    assert_eq!(home.ledger("broken").starts().len(), 1);
}

#[test]
fn test_reports_on_each_server_and_fails_if_any_did() {
    let home = Home::new();
    home.configure([home.server("older"), broken(&home), home.server("newer").quirk("era=modern")]);
    let all = cli::run(&home, &["test"]).exits(3).shown();
    assert_mentions(&all, &["older", LEGACY, "broken", "out of order", "newer", MODERN, "stdio"]);
    assert_mentions(&cli::run(&home, &["test", "older"]).exits(0).stdout, &["older", LEGACY]);
    assert_eq!(home.ledger("broken").starts().len(), 1);
}

#[test]
fn test_connects_even_when_the_tools_are_cached() {
    let home = Home::new();
    let fault = home.gate("fault");
    Gateway::serving(&home, [home.server("demo").quirk(format!("exit_if={fault}")).set("lazy", true)])
        .close();
    fault.open();
    assert_mentions(&cli::run(&home, &["test"]).exits(3).shown(), &["out of order"]);
}

#[test]
fn the_config_flag_names_another_file_in_plain_yaml() {
    let home = home_with_demo();
    let yaml = format!("mcp_servers:\n  sample:\n    command: '{BINARY}'\n    args: [sample]\n");
    fs::write(home.scratch().join("other.yaml"), yaml).unwrap();
    let outcome = cli::run(&home, &["--config", "other.yaml", "call", "sample.add", "a=2", "b=40"]);
    assert_eq!(outcome.exits(0).stdout, "42\n");
}

#[test]
fn a_broken_or_missing_config_is_named_with_exit_2() {
    let home = Home::new();
    home.save("mcp_servers: {demo: [");
    for command in ["tools", "test", "run"] {
        let outcome = cli::run(&home, &[command]).exits(2);
        assert_mentions(&outcome.stderr, &["config.yaml", "line"]);
        assert_eq!(outcome.stdout, "");
    }
    assert_mentions(
        &cli::run(&home, &["--config", "absent.yaml", "tools"]).exits(2).stderr,
        &["absent.yaml"],
    );
}

#[test]
fn the_sample_server_echoes_adds_and_counts_down() {
    let home = Home::new();
    let mut sample = Gateway::connect(&mut cli::command(&home, &["sample"]), Era::Legacy);
    assert_eq!(sample.names(), ["echo", "add", "countdown"]);
    assert_eq!(sample.call("echo", json!({"text": "hi"})).text(), "hi");
    assert_eq!(sample.call("add", json!({"a": 2, "b": 0.5})).text(), "2.5");

    let params = json!({"name": "countdown", "arguments": {"from": 2}, "_meta": {"progressToken": "t"}});
    sample.request("tools/call", params).text();
    assert_eq!(sample.notification("notifications/progress")["progressToken"], "t");
    sample.close();
}
