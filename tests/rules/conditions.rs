//! What a rule decides, case by case.

use super::*;

#[track_caller]
fn check(condition: &str, passing: &[&str], stopped: &[&str]) {
    let config = parse(&format!("{{rules: [{{deny: s.t, {condition}}}]}}"));
    assert_eq!(config.warnings(), []);
    for (calls, is_stopped) in [(passing, false), (stopped, true)] {
        for arguments in calls {
            assert_eq!(
                judge(&config, "s", "t", arguments).is_some(),
                is_stopped,
                "{condition} with {arguments}"
            );
        }
    }
}

#[test]
fn unless_lets_through_only_what_is_surely_inside() {
    let passing = [
        r#"{"path": "/home/ann/notes/a.md"}"#,
        r#"{"path": "~/notes/sub/../b c.md", "other": 1}"#,
        r#"{"path": "/home/ann//./notes"}"#,
        r#"{"path": "/home/ann/x/../notes/100%.md"}"#,
        r#"{"path": ["~/notes/a", "~/notes/..b"]}"#,
        r#"{"\u0070ath": "~\/notes\/a"}"#,
    ];
    let stopped = [
        r#"{"path": "~/notes/../.ssh/id"}"#,
        r#"{"path": "~/notes/\u002e\u002e/.ssh/id"}"#,
        r#"{"path": "~/notes/%2e%2e/.ssh/id"}"#,
        r#"{"path": "~/notes/..\\.ssh"}"#,
        r#"{"path": "~/notes/.. /x"}"#,
        r#"{"path": "/etc/x\u0000/../../home/ann/notes/a"}"#,
        r#"{"path": "~/notes-other/a"}"#,
        r#"{"path": "~/Notes/a"}"#,
        r#"{"path": "notes/a"}"#,
        r#"{"path": ["~/notes/a", "/etc/passwd"]}"#,
        r#"{"path": []}"#,
        r#"{"path": null}"#,
        r#"{"path": 7}"#,
        r#"{"path": {"x": "~/notes/a"}}"#,
        r#"{"Path": "~/notes/a"}"#,
        r#"{"path": "/etc/passwd", "path": "~/notes/a"}"#,
        r#"{"path": "~/notes/a", "PATH": "/etc/passwd"}"#,
        "{}",
    ];
    check(r#"unless: {path: "~/notes/**"}"#, &passing, &stopped);
    check(
        r#"unless: {p: "/tmp/*"}"#,
        &[r#"{"p": "/tmp/a"}"#],
        &[r#"{"p": "/tmp/a/b"}"#, r#"{"p": "/tmp/.."}"#],
    );
    check(
        r#"unless: {p: "**/*.md"}"#,
        &[r#"{"p": "a.md"}"#, r#"{"p": "a/b/c.md"}"#],
        &[r#"{"p": "a/../../c.md"}"#],
    );
}

#[test]
fn a_relative_glob_allows_nothing_that_starts_elsewhere() {
    let stopped = ["/etc/a", "../a", "~/a", "~root/a", "$HOME/a", "C:\\a", "file:///etc/a"]
        .map(|it| json!({"p": it}).to_string());
    for glob in ["./**", "./", "*/**"] {
        check(
            &format!(r#"unless: {{p: "{glob}"}}"#),
            &[r#"{"p": "./a/b"}"#],
            &stopped.each_ref().map(|it| &**it),
        );
    }
}

#[test]
fn when_knows_a_folder_and_a_host_by_their_other_spellings() {
    check(r#"when: {p: "/etc/"}"#, &[r#"{"p": "/tmp/a"}"#], &[r#"{"p": "/etc/passwd"}"#]);
    let stopped = ["https:a.test/x", "https:/a.test/x", "https://u@A.test.:443/x"]
        .map(|it| json!({"p": it}).to_string());
    check(
        r#"when: {p: "https://a.test/**"}"#,
        &[r#"{"p": "https://b.test/"}"#],
        &stopped.each_ref().map(|it| &**it),
    );
}

#[test]
fn a_rule_in_the_wrong_place_stops_its_calls_too() {
    let load = |text: &str| Config::loader().without_home().unmanaged().parse(text).unwrap();
    for text in [
        "hermes_mcp:\nrules: [{ask: s.t}]",
        "hermes_mcp.rules: [{ask: s.t}]",
        "hermes-mcp: {rules: [{ask: s.t}]}",
        "hermes_mcp: [{ask: s.t}]",
        "hermes_mcp: {ask: s.t}",
        "hermes_mcp: {defaults: {rules: [{ask: s.t}]}}",
        "mcp_servers: {s: {command: a, rules: [{ask: t}]}}",
    ] {
        let config = load(text);
        assert_eq!(
            [effect(&config, "s", "t"), effect(&config, "s", "u")],
            [Some(Effect::Deny), None],
            "{text}"
        );
    }
    let others = r#"{"rules": ["be brief"], "permissions": {"deny": ["*"]}, "mcp_servers": {"ask": {"command": "a"}}}"#;
    assert_eq!(effect(&load(others), "s", "t"), None);
}

#[test]
fn when_stops_whatever_might_match() {
    let stopped = [
        r#"{"db": "production"}"#,
        r#"{"db": " PROD"}"#,
        r#"{"db": "prod/eu"}"#,
        r#"{"db": "./prod"}"#,
        r#"{"db": ["dev", "prod"]}"#,
        r#"{"db": "[\"prod\"]"}"#,
        r#"{"db": "dev", "db": "prod"}"#,
        r#"{"db": "dev", "DB": "prod"}"#,
        r#"{"db": 1}"#,
        "{}",
    ];
    check(r#"when: {db: "prod*"}"#, &[r#"{"db": "dev"}"#, r#"{"db": ["dev", "my-prod"]}"#], &stopped);
    let stopped = ["/etc", "/tmp/../etc/x", "//ETC/./x", "../../etc/x", "x", "file:///etc/x"]
        .map(|it| json!({"p": it}).to_string());
    check(
        r#"when: {p: "/etc/**"}"#,
        &[r#"{"p": "/etcetera"}"#, r#"{"p": "~/etc/x"}"#],
        &stopped.each_ref().map(|it| &**it),
    );
    check(
        r#"when: {p: ".env"}"#,
        &[r#"{"p": "a.env"}"#],
        &[r#"{"p": "/srv/app/.env"}"#, r#"{"p": ".env/."}"#],
    );
}

#[test]
fn text_that_is_no_path_gains_nothing_by_dots() {
    check(
        r#"unless: {sql: "select *"}"#,
        &[r#"{"sql": "select a / b from t"}"#],
        &[r#"{"sql": "drop table t; --/../select 1"}"#],
    );
    let stopped = [
        "https://b.test/../a.test/docs/x",
        "https://a.test/docs/%2e%2e/admin",
        "https://a.test@b.test/docs/x",
    ];
    let stopped = stopped.map(|url| json!({"url": url}).to_string());
    check(
        r#"unless: {url: "https://a.test/docs/**"}"#,
        &[r#"{"url": "https://A.test:443/docs/x?y=1"}"#],
        &stopped.each_ref().map(|it| &**it),
    );
}

#[test]
fn nested_arguments_lists_of_globs_and_other_types() {
    for condition in [r#"unless: {edits: {to: [a*, b*]}}"#, r#"unless: {edits.to: [a*, b*]}"#] {
        let passing = [
            r#"{"edits": {"to": "a1"}}"#,
            r#"{"edits": [{"to": "a"}, {"to": ["b"]}]}"#,
            r#"{"edits.to": "a"}"#,
        ];
        let stopped = [
            r#"{"edits": [{"to": "a"}, {}]}"#,
            r#"{"edits": "a"}"#,
            r#"{"edits": {"to": "a"}, "edits.to": "c"}"#,
        ];
        check(condition, &passing, &stopped);
    }
    check(
        "when: {force: true}",
        &[r#"{"force": false}"#],
        &[r#"{"force": true}"#, r#"{"force": "false"}"#, "{}"],
    );
    check("when: {port: 22}", &[r#"{"port": 80}"#], &[r#"{"port": 2.2e1}"#, r#"{"port": "80"}"#]);
    check("when: {a: x, b: y}", &[r#"{"a": "x", "b": "n"}"#, r#"{"b": "n"}"#], &[r#"{"a": "x"}"#]);
    check("unless: {a: x, b: y}", &[r#"{"a": "x", "b": "y"}"#], &[r#"{"a": "x", "b": "n"}"#]);
    check("when: {a: x}, unless: {b: y}", &[r#"{"a": "n"}"#, r#"{"a": "x", "b": "y"}"#], &[r#"{"a": "x"}"#]);
}

#[test]
fn what_is_too_large_to_judge_is_stopped_and_told_why() {
    let config = parse(r#"{rules: [{deny: s.t, unless: {p: "a*"}}]}"#);
    let deep = (0..20).fold(json!("a"), |inner, _| json!([inner]));
    for value in [json!("a".repeat(2 << 20)), json!(vec!["a"; 10_001]), deep] {
        let verdict = judge(&config, "s", "t", &json!({"p": value}).to_string()).unwrap();
        assert_eq!(
            verdict.reason,
            r#"it meets the rule {deny: "s.t", unless: {p: "a*"}}, since `p` is too large to judge"#
        );
    }
    assert_eq!(judge(&config, "s", "t", &json!({"p": "a", "other": "x".repeat(2 << 20)}).to_string()), None);
}

#[test]
fn the_strictest_rule_wins_in_any_order() {
    for rules in ["[{ask: s.*}, {deny: s.w*, when: {a: b}}]", "[{deny: s.w*, when: {a: b}}, {ask: s.*}]"] {
        let config = parse(&format!("{{rules: {rules}}}"));
        let effects = [("s", "write"), ("S", "Write"), ("s", "read"), ("t", "write")]
            .map(|(s, t)| effect(&config, s, t));
        assert_eq!(effects, [Some(Effect::Deny), Some(Effect::Deny), Some(Effect::Ask), None]);
    }
    let config = parse(r#"{rules: [{deny: [db, "delete_*", "git.work.push"]}]}"#);
    let denied = [("db", "a"), ("x", "delete_all"), ("git.work", "push"), ("git", "push")];
    assert_eq!(
        denied.map(|(server, tool)| effect(&config, server, tool).is_some()),
        [true, true, true, false]
    );
}

#[test]
fn a_rule_that_cannot_be_read_stops_what_it_might_cover() {
    let narrow = [
        "{rules: [{ask: s.t, whem: {a: b}}]}",
        "{rules: [{ask: s.t, deny: s.t}]}",
        "{rules: [{dney: s.t}]}",
        "{rules: [{ask: s.t, when: prod}]}",
        "{rules: [{ask: s.t, when: {}}]}",
        "{rules: [{ask: s.t, unless: {a: }}]}",
        "{rules: [{ask: s.t, when: {a: []}}]}",
        r#"{rules: [{ask: s.t, when: {a: "{x,y}"}}]}"#,
        r#"{rules: [{ask: s.t, when: {a: "${UNSET}"}}]}"#,
        "{rule: [{ask: s.t}]}",
    ];
    let wide = [
        "{rules: [s.t]}",
        "{rules: 5}",
        "{rules: [{allow: s.u}]}",
        "{rules: [{deny: }]}",
        "{rules: [{deny: “s.t”}]}",
        r#"{rules: [{deny: "s.t, s.v"}]}"#,
        r#"{rules: [{deny: "s.{t,v}"}]}"#,
    ];
    for (all, covers_others) in [(&narrow[..], false), (&wide, true)] {
        for settings in all {
            let config = parse(settings);
            assert!(config.warnings().iter().any(|it| it.to_string().contains("are refused")), "{settings}");
            let verdict = judge(&config, "s", "t", r#"{"a": "z"}"#).expect(settings);
            assert!(
                verdict.effect == Effect::Deny && verdict.reason.contains("cannot be read"),
                "{settings}"
            );
            assert_eq!(effect(&config, "other", "u").is_some(), covers_others, "{settings}");
        }
    }
}
