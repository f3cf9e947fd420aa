use std::fmt::Write as _;
use std::fs;

use hermes_mcp::internal::config::EntryState;

use crate::support::*;

fn error(content: impl AsRef<[u8]>) -> String {
    let user = User::new();
    user.write(".hermes/config.yaml", content);
    user.loader(&[]).load().unwrap_err().to_string()
}

#[test]
fn the_shipped_configs_load_cleanly_even_with_every_server_enabled() {
    let user = User::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_none_or(|it| it != "yaml") {
            continue;
        }
        let all_enabled = fs::read_to_string(&path).unwrap().replace("enabled: false", "enabled: true");
        for config in [user.loader(&[]).file(&path).load(), user.loader(&[]).parse(&all_enabled)] {
            let config = config.unwrap();
            assert_warns(&config, &[]);
            assert!(!config.entries().is_empty());
            assert!(!config.entries().iter().any(|entry| matches!(entry.state, EntryState::Blocked(_))));
        }
    }
}

#[test]
fn servers_keep_their_order_and_unrelated_keys_are_ignored() {
    let config = parse(
        "model: !custom {a: !!python/object:x.Y {}, b: !!int nope}\nmodel: twice\n7: seven\nlsp_servers: {}\n\
         mcp_servers: {z: {command: c}, 2024: {command: c}, a: {command: c}}",
    );
    assert_eq!(names(&config), ["z", "2024", "a"]);
    assert_warns(&config, &[]);
}

#[test]
fn scalars_keep_their_spelling() {
    let config =
        local("args: [--python, 3.10, 1e3, 0x1F, True, ~, 99999999999999999999], env: {A: 010, B: yes}");
    assert_eq!(stdio(&config).args, ["--python", "3.10", "1e3", "0x1F", "True", "~", "99999999999999999999"]);
    assert_eq!(env(&config), ["A=010", "B=yes"]);
}

#[test]
fn merges_yield_to_own_keys_and_to_earlier_merges() {
    let config = parse(
        "a: &a {command: first, timeout: 1, args: [3.10]}\nb: &b {<<: *a, command: second, lazy: true}\n\
         mcp_servers:\n  s: {timeout: 9, <<: [*a, *b]}",
    );
    assert_eq!((stdio(&config).command.as_str(), stdio(&config).args), ("first", vec!["3.10".into()]));
    assert_eq!(
        (server(&config).call_settings.timeout, server(&config).connection_settings.lazy),
        (seconds(9), true)
    );
    assert_warns(&config, &[]);
    assert_has(blocked(&local("<<: 3")), "`<<`");
}

#[test]
fn a_repeated_name_or_key_blocks_its_server_alone() {
    let config = parse("mcp_servers:\n  s: {command: a}\n  ok: {command: c}\n  s: {command: b}");
    assert_eq!(blocked(&config), "line 4: mcp_servers.s: is given more than once");
    named(&config, "ok");
    assert_has(blocked(&local("trust: untrusted, trust: full")), "s.trust: is given more than once");
    assert_has(blocked(&local("env: {A: 1, A: 2}")), "s.env.A: is given more than once");
    assert_has(
        blocked(&parse("mcp_servers: {s: {command: a}}\nmcpServers: {s: {command: b}}")),
        "more than once",
    );
    assert_has(
        blocked(&parse(r#"{"servers": {"s": {"command": "a"}, "s": {"command": "b"}}}"#)),
        "more than once",
    );
}

#[test]
fn a_repeat_that_concerns_every_server_is_an_error() {
    assert_has(
        error("mcp_servers: {}\nmcp_servers: {}"),
        "config.yaml:2: mcp_servers: is given more than once",
    );
    assert_has(
        error("hermes_mcp:\n  defaults:\n    trust: untrusted\n    trust: full"),
        "config.yaml:4: hermes_mcp.defaults.trust: is given",
    );
}

#[test]
fn unquoted_tags_and_templates_block_their_server() {
    assert_has(blocked(&local("tools: {exclude: [!delete_all ]}")), "tools.exclude[0]: has a YAML tag");
    assert_has(blocked(&local("env: {A: {{secret}} }")), "in quotes");
}

#[test]
fn json_is_read_with_a_bom_tabs_and_surrogate_pairs() {
    let json = "\u{feff}{\n\t\"mcpServers\": {\n\t\t\"s\": {\"command\": \"c\", \"args\": [\"\\ud83d\\ude00\", 3.10, true],\n\t\t\"lazzy\": 1}}}";
    let config = parse(json);
    assert_eq!(stdio(&config).args, ["😀", "3.10", "true"]);
    assert_warns(&config, &["line 4: mcpServers.s.lazzy"]);
    assert_eq!(names(&parse(r#"{"servers": {"s": {"command": "c",},},}"#)), ["s"]);
    assert_eq!(names(&parse("\u{feff}mcp_servers:\r\n  s:\r\n    command: c\r\n")), ["s"]);
}

#[test]
fn errors_give_the_place_and_never_a_value() {
    for (content, place) in [
        (&b"mcp_servers:\n  s:\n    env: {K: hunter2}\n   command: c"[..], "config.yaml:4: invalid YAML"),
        (
            b"{\"mcpServers\": {\n\"s\": {\"command\": \"hunter2\"\n\"args\": []}}}",
            "config.yaml:2: invalid JSON: Expected comma at column",
        ),
        (b"mcp_servers:\n  s: {timeout: !!int hunter2}", "config.yaml:2: invalid YAML"),
        (b"mcp_servers:\n  s: {command: *hunter2}", "config.yaml:2: invalid YAML"),
        (b"mcp_servers:\n# hunter2 caf\xe9", "config.yaml:2: the text is not UTF-8"),
        (b"hunter2", "config.yaml: the config must be a mapping"),
    ] {
        let error = error(content);
        assert_has(&error, place);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn errors_name_the_usual_accidents_of_pasting() {
    assert_has(error("mcp_servers:\n\ts: {}"), "not tabs");
    assert_has(error("mcp_servers:\n  s:\n    command:\u{a0}c\n    args: []"), "no-break space");
    assert_has(error("```yaml\nmcp_servers:\n```"), "Markdown fence");
    assert_has(error("mcp_servers:\n  // mine\n  s:\n    command: c"), "only `#` starts a comment");
}

#[test]
fn having_no_servers_comes_with_a_reason() {
    assert_warns(&parse(""), &["no `mcp_servers` section"]);
    assert_warns(
        &parse("mcp_server: {s: {command: c}}"),
        &["did you mean `mcp_servers`?", "no `mcp_servers`"],
    );
    assert_warns(&parse("mcp_servers: [a, b]"), &["line 1: mcp_servers: must be a mapping"]);
    assert_warns(&parse("mcp_servers:"), &[]);
    assert_warns(&parse("mcp_servers:\nservers: {s: {command: c}}"), &["servers: is ignored"]);
    assert_warns(&parse("mcp_servers:\nhermes-mcp: {}"), &["did you mean `hermes_mcp`?"]);
}

#[test]
fn hostile_documents_are_refused() {
    let mut deep = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        writeln!(deep, "a{level}: &a{level} [*a{0}, *a{0}, *a{0}]", level - 1).unwrap();
    }
    assert_has(error(deep + "mcp_servers: {s: {args: *a39}}"), "limit of");
    assert_has(
        error(format!("a: &a {}\nmcp_servers: [{}]", "x".repeat(100_000), "*a,".repeat(9_999))),
        "16 MiB",
    );
    assert_has(error("mcp_servers: &a {s: *a}"), "limit");
    assert_has(error("#".repeat(5 << 20)), "limit of 4 MiB");
    assert_has(error(format!("mcp_servers: {}", "[".repeat(200_000))), "limit");
    assert_has(error(format!("{{\"mcpServers\": {}", "[".repeat(200_000))), "invalid JSON");
    assert_has(error(format!("[mcp_servers.s]\nargs = {}", "[".repeat(200_000))), "invalid TOML");
}

#[test]
fn thousands_of_warnings_each_get_their_line() {
    let mut yaml = "base: &base {command: c}\nmcp_servers:\n".to_owned();
    for index in 0..2000 {
        writeln!(yaml, "  s{index}: {{<<: *base, lazzy: true}}").unwrap();
    }
    let config = parse(&yaml);
    assert_eq!(config.warnings().len(), 2000);
    assert_has(&config.warnings()[1999], "line 2002: mcp_servers.s1999.lazzy");
}
