//! Each agent's own tools.

use super::*;
use crate::support::wait_for;

fn two_servers(settings: Value) -> Home {
    let home = Home::new();
    home.configure_with(
        [home.server("demo"), home.server("private").quirk("offers=resources,prompts")],
        settings,
    );
    home
}

#[test]
fn an_agents_tools_are_read_narrowly_and_take_exceptions() {
    let config = parse(r#"{agents: {a: {tools: ["git.*", "!git.push*", "*.read_*", db, "x.y.z"]}}}"#)
        .for_agent("a")
        .unwrap();
    let may_use = |(server, tool)| effect(&config, server, tool).is_none();
    assert!([("git", "log"), ("any", "read_it"), ("db", "drop"), ("x.y", "z")].into_iter().all(may_use));
    assert!(
        ![("git", "push"), ("git.work", "log"), ("any", "drop.read_it"), ("Git", "log")]
            .into_iter()
            .any(may_use)
    );
}

#[test]
fn an_agent_that_cannot_be_read_can_call_nothing() {
    for agent in
        ["{readonly: true}", "{read_only: maybe}", "{tools: }", "{tools: [[a]]}", "[s.t]", "{rules: [s.t]}"]
    {
        let config = parse(&format!("{{agents: {{a: {agent}, b: }}}}"));
        assert_eq!(effect(&config.for_agent("a").unwrap(), "s", "t"), Some(Effect::Deny), "{agent}");
        assert_eq!(effect(&config.for_agent("b").unwrap(), "s", "t"), None, "{agent}");
    }
}

#[test]
fn a_server_that_is_not_the_agents_shows_nothing_and_is_not_started() {
    let kinds = [
        json!({"agents": {"a": {"tools": ["demo.echo"]}}}),
        json!({"agents": {"a": {"rules": [{"deny": "private.*"}]}}}),
        json!({"agents": {"a": null}, "rules": [{"deny": "private"}]}),
    ];
    for settings in kinds {
        let (has_rule, home) = (settings.to_string().contains("deny"), two_servers(settings));
        let mut gateway = gateway(&home, &["--agent", "a"]);
        assert!(
            gateway.names().iter().all(|name| name.starts_with("demo__")) && gateway.offers("demo__echo")
        );
        for (list, key) in
            [("prompts", "prompts"), ("resources", "resources"), ("resources/templates", "resourceTemplates")]
        {
            assert_eq!(gateway.request(&format!("{list}/list"), json!({})).result()[key], json!([]));
        }
        gateway.request("resources/read", json!({"uri": "memo://notes/1"})).error();
        let reply = gateway.call("private__echo", json!({"text": "hi"})).line;
        assert!(reply.contains(if has_rule { "meets the rule" } else { "no MCP tool" }), "{reply}");
        gateway.request("prompts/get", json!({"name": "private__greet"})).error();
        assert!(super::gateway(&home, &["--agent", "a", "--server", "private"]).names().is_empty());
        assert!(home.ledger("private").starts().is_empty());
    }
}

#[test]
fn agents_on_one_daemon_share_a_server_and_each_sees_its_own() {
    let home = home_with(
        json!({"linger": "1ms", "agents": {"reviewer": {"read_only": true}, "writer": {"tools": ["demo.write"]}}}),
    );
    let [mut reviewer, mut writer] =
        ["reviewer", "writer"].map(|name| gateway(&home, &["--shared", "--agent", name]));
    assert_eq!(reviewer.names(), ["demo__peek", "demo__crash_read"]);
    assert_eq!(writer.names(), ["demo__write"]);
    reviewer
        .call("demo__write", json!({"key": "a"}))
        .assert_failed("refused", &["'reviewer' is `read_only`"]);
    writer.call("demo__pid", json!({})).assert_failed("refused", &["`tools` of the agent 'writer'"]);
    writer.call("demo__write", json!({"key": "a"})).text();
    assert_eq!(
        (home.ledger("demo").starts().len(), home.ledger("demo").received("tools/call").len()),
        (1, 1)
    );

    let recorded = wait_for("the records", || {
        let calls = cli::run(&home, &["history", "--json"]).json();
        let summary = calls.as_array()?.iter().map(|call| json!([call["agent"], call["outcome"]]));
        Some(summary.collect::<Vec<_>>()).filter(|calls| calls.len() == 3)
    });
    assert_eq!(json!(recorded), json!([["reviewer", "refused"], ["writer", "refused"], ["writer", "ok"]]));
    cli::run(&home, &["stop"]);
}

#[test]
fn an_unknown_agent_is_an_error_and_a_removed_one_has_no_tools() {
    let home = home_with(json!({"agents": {"reviewer": {}}}));
    let commands: [&[_]; 7] = [
        &["run"],
        &["run", "--shared"],
        &["tools"],
        &["call", "demo.pid"],
        &["explain", "demo.pid"],
        &["wrap", "--yes"],
        &["connect", "codex", "--yes", "--no-test"],
    ];
    for command in commands {
        let refusal = cli::run(&home, &[command, &["--agent", "reviewr"]].concat()).exits(2).stderr;
        cli::assert_mentions(&refusal, &["no agent is named", "did you mean `reviewer`"]);
    }
    let mut gateway = gateway(&home, &["--agent", "reviewer"]);
    assert!(gateway.offers("demo__pid"));
    home.configure([home.server("demo")]);
    gateway.follow_changes_until(<[_]>::is_empty);
    gateway.call("demo__pid", json!({})).assert_failed("refused", &["no longer in the config"]);
}
