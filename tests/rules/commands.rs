//! `explain` and `doctor`, and the commands that write an agent or a rule.

use std::fs;

use super::*;

#[test]
fn explain_gives_the_decision_and_its_rule_and_calls_nothing() {
    let home = Home::new();
    let servers = json!({"demo": home.server("demo").set("tools", json!({"exclude": ["env"]})).value});
    home.save(&format!(
        "mcp_servers: {servers}
hermes_mcp:
  rules:
    - {{deny: demo.write, unless: {{key: 'notes/**'}}}}
    - {{ask: demo.sleep, when: {{ms: 7}}}}
  agents: {{reviewer: {{read_only: true}}}}"
    ));
    for (call, decision, reason) in [
        ("demo.write key=notes/a", "allow", "no rule"),
        ("demo.write key=notes/../a", "deny", "notes/**"),
        ("demo.write", "deny", "`key` is missing"),
        ("demo.sleep ms=7", "ask", "{ms: 7}"),
        ("demo.sleep ms=8", "allow", "no rule"),
        ("demo.env", "deny", "filter"),
        ("demo.sleep ms=7 --agent reviewer", "deny", "read_only"),
        ("demo.peek --agent reviewer", "allow", "no rule"),
    ] {
        let words: Vec<_> = ["explain", "--json"].into_iter().chain(call.split(' ')).collect();
        let shown = cli::run(&home, &words).exits(0).json();
        assert!(
            shown["decision"] == decision && shown["reason"].as_str().unwrap().contains(reason),
            "{call}: {shown}"
        );
    }
    let shown = cli::run(&home, &["explain", "demo.sleep", "ms=7"]).stdout;
    cli::assert_mentions(&shown, &["ask: demo.sleep would wait", "config.yaml:5: hermes_mcp.rules[1]"]);
    assert!(home.ledger("demo").received("tools/call").is_empty());
}

#[test]
fn doctor_reports_what_matches_nothing_or_cannot_be_read() {
    let findings = |settings, code| {
        let shown = cli::run(&home_with(settings), &["doctor", "--json"]).exits(code).json();
        let own = shown["findings"].as_array().unwrap().iter().filter(|it| it["check"] == "rules");
        own.map(|it| format!("{} {} {}\n", it["level"], it["message"], it["fix"])).collect::<String>()
    };
    assert_eq!(findings(json!({"rules": [{"deny": "demo.*"}]}), 0), "\"ok\" \"1 rule, 0 agents\" null\n");
    let misspelt = json!({
        "rules": [{"deny": "demo.wirte"}, {"ask": "demo.echo", "when": {"txet": "a"}}],
        "agents": {"a": {"tools": ["dmeo.*"]}},
    });
    let wanted =
        ["`demo.wirte` matches no tool", "`demo.write`?", "parameter `txet`", "`dmeo.*` matches no tool"];
    cli::assert_mentions(&findings(misspelt, 0), &wanted);
    cli::assert_mentions(
        &findings(json!({"rules": [{"ask": "demo.echo", "if": {}}]}), 1),
        &["\"error\"", "are refused"],
    );
}

#[test]
fn wrap_and_connect_write_the_agent_and_a_wrapped_tool_is_turned_off_by_a_rule() {
    let home = Home::new();
    home.save("hermes_mcp:\n  agents: {reviewer: {}}\n  rules:\n    - {ask: theirs.write} # mine\n");
    let run = |words: &[&str]| cli::finish(cli::command(&home, words).env("HOME", home.scratch())).exits(0);
    let (claude, codex) = (home.scratch().join(".claude.json"), home.scratch().join(".codex/config.toml"));
    fs::write(&claude, json!({"mcpServers": {"theirs": home.server("theirs").value}}).to_string()).unwrap();

    run(&["wrap", "claude-code", "--agent", "reviewer", "--yes"]);
    let entry =
        serde_json::from_str::<Value>(&fs::read_to_string(&claude).unwrap()).unwrap()["mcpServers"]["theirs"]
            .clone();
    let flags: Vec<_> =
        entry["args"].as_array().unwrap()[1..].iter().map(|it| it.as_str().unwrap()).collect();
    assert!(flags.windows(2).any(|pair| pair == ["--agent", "reviewer"]), "{flags:?}");

    run(&["configure", "theirs", "--off", "pid,env"]);
    run(&["configure", "theirs", "--on", "env"]);
    let mut gateway = gateway(&home, &flags);
    assert!(gateway.offers("env") && !gateway.offers("pid"));
    cli::assert_mentions(&fs::read_to_string(home.config_file()).unwrap(), &["# mine", "theirs.write"]);
    assert!(!run(&["doctor"]).stdout.contains("matches no tool"));

    run(&["add", "demo", "--no-test", "--", support::fixture().to_str().unwrap()]);
    run(&["add", "theirs", "--no-test", "--", support::fixture().to_str().unwrap()]);
    run(&["configure", "theirs", "--off", "env"]);
    assert!(
        !super::gateway(&home, &flags).offers("env") && !super::gateway(&home, &[]).offers("theirs__env")
    );
    run(&["remove", "theirs", "--yes"]);
    for flags in [&["--agent", "reviewer"][..], &["--shared"]] {
        run(&[&["connect", "codex", "--yes", "--no-test"], flags].concat());
        cli::assert_mentions(&fs::read_to_string(&codex).unwrap(), &[r#""--agent", "reviewer""#]);
    }
}
