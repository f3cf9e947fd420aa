//! What `wrap` does to clients' files.

use std::fs;

use serde_json::{Value, json};

use crate::user::*;

/// Each client with its sample and its file.
fn clients() -> Vec<(&'static str, &'static str, String)> {
    let extensions = format!("{APPS}/Code/User/globalStorage");
    vec![
        ("claude-code", "claude-code.json", ".claude.json".into()),
        ("claude-desktop", "claude-desktop.json", format!("{APPS}/Claude/claude_desktop_config.json")),
        ("cursor", "cursor.json", ".cursor/mcp.json".into()),
        ("codex", "codex.toml", ".codex/config.toml".into()),
        ("vscode", "vscode.json", format!("{APPS}/Code/User/mcp.json")),
        ("hermes-agent", "hermes.yaml", ".hermes/config.yaml".into()),
        ("gemini", "gemini.json", ".gemini/settings.json".into()),
        ("windsurf", "windsurf.json", ".codeium/windsurf/mcp_config.json".into()),
        ("zed", "zed.json", ".config/zed/settings.json".into()),
        ("opencode", "opencode.json", ".config/opencode/opencode.json".into()),
        ("opencode", "opencode-2.json", ".config/opencode/opencode.jsonc".into()),
        (
            "cline",
            "cline.json",
            format!("{extensions}/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
        ),
        ("roo", "cline.json", format!("{extensions}/rooveterinaryinc.roo-cline/settings/mcp_settings.json")),
        ("copilot", "copilot.json", ".copilot/mcp-config.json".into()),
    ]
}

fn text_of(name: &str) -> String {
    // One sample has no local server.
    let text = sample(name).replace(r#""mcpServers": {"#, r#""mcpServers": {"plain": {"command": "p"},"#);
    text.replace(r#""sandboxEnabled": true"#, r#""sandboxEnabled": false"#)
}

/// Asserts that `after` differs from `before` only in wrapped command lines, and returns their entries' names.
fn wrapped_in(before: &Value, after: &Value, client: &str, name: &str) -> Vec<String> {
    if before == after {
        return Vec::new();
    }
    let (old, new) = (before.as_object().unwrap(), after.as_object().unwrap());
    if !old.contains_key("command") {
        assert!(old.keys().eq(new.keys()));
        return old.iter().flat_map(|(key, inner)| wrapped_in(inner, &new[key], client, key)).collect();
    }
    let (line, start) = (words(after), [BINARY, "run", "--client", client, "--wrapped", name, "--"]);
    assert_eq!(line[..start.len()], start);
    assert_eq!(line[start.len()..].join(" ").replace("3.10", "3.1"), words(before).join(" "));
    let others = |entry: &serde_json::Map<_, _>| {
        let mut entry = entry.clone();
        entry.retain(|key: &String, _| key != "command" && key != "args");
        entry
    };
    assert_eq!(others(old), others(new));
    vec![name.into()]
}

#[test]
fn only_the_command_lines_change_and_undo_restores_every_byte() {
    for (client, name, place) in clients() {
        for bytes in [text_of(name).into_bytes(), utf16(&text_of(name).replace('\n', "\r\n"))] {
            let user = User::new();
            user.write(&place, &bytes);
            let before = user.content(&place);
            let shown = user.run("wrap --yes --no-test", 0);
            assert!(!shown.contains("not-a-real"), "{shown}");
            let wrapped = wrapped_in(&before, &user.content(&place), client, "");
            assert!(!wrapped.is_empty(), "{client}");

            assert_has(&user.run(&format!("wrap {client} --yes"), 0), &["nothing new"]);
            user.run("wrap --undo", 0);
            assert!(fs::read(user.path(&place)).unwrap() == bytes, "{client}");
            assert_has(&user.run(&format!("wrap {client} --undo"), 1), &["no `wrap` to undo"]);
        }
    }
}

#[test]
fn undo_puts_back_local_and_remote_entries_in_a_file_that_has_changed() {
    for (client, name, place) in clients().into_iter().filter(|(client, ..)| *client != "hermes-agent") {
        let user = User::new();
        user.write(&place, text_of(name));
        let mut expected = user.content(&place);
        user.run("wrap --yes --no-test --remote", 0);
        user.edit(&place, &["later"], json!(1));
        user.run("wrap --undo", 0);
        expected["later"] = json!(1);
        assert_eq!(user.content(&place), expected, "{client}");
    }
}

#[test]
fn comments_among_the_arguments_survive() {
    let user = User::new();
    let toml = "[mcp_servers.a]\ncommand = \"c\" # why\nargs = [\n  # first\n  \"x\", # ex\n  # \"y\",\n]\n";
    let json = "{\"servers\": {\"a\": {\"command\": \"c\", // why\n\"args\": [\n  // first\n  \"x\", // ex\n  // \"y\",\n]}}}";
    let yaml = "model: any\nmcp_servers:\n  a:\n    command: c # why\n    args:\n      # first\n      - x # ex\n      # \"y\",\n";
    let code = format!("{APPS}/Code/User/mcp.json");
    let files = [(".codex/config.toml", toml), (&code, json), (".hermes/config.yaml", yaml)];
    files.iter().for_each(|(place, text)| _ = user.write(place, text));
    user.run("wrap --yes --no-test", 0);
    for (place, _) in files {
        assert_has(&user.read(place), &["--wrapped", " why", " first", " ex", " \"y\","]);
        user.edit(place, &["later"], json!(1));
    }
    user.run("wrap --undo", 0);
    for (place, _) in files {
        assert_has(&user.read(place), &[" why", " first", " ex", " \"y\","]);
    }
}

#[test]
fn a_second_run_wraps_what_is_new_and_undo_keeps_the_users_edits() {
    let (user, place) = (User::new(), ".cursor/mcp.json");
    user.write_json(place, json!({"mcpServers": {"a": {"command": "a"}}}));
    user.run("wrap --yes --no-test", 0);
    user.edit(place, &["mcpServers", "b"], json!({"command": "b", "args": []}));
    let report: Value =
        serde_json::Deserializer::from_str(&user.run("wrap --yes --no-test --shared --json", 0))
            .into_iter()
            .next()
            .unwrap()
            .unwrap();
    assert_eq!(
        (&report["clients"][0]["wrapped"], &report["clients"][0]["present"]),
        (&json!(["b"]), &json!(["a"]))
    );
    let entry = |name: &str| words(&user.content(place)["mcpServers"][name]);
    assert!(entry("b").contains(&"--shared".into()) && !entry("a").contains(&"--shared".into()));

    user.edit(place, &["mcpServers", "a", "args"], json!([&entry("a")[1..], &["--new".to_owned()]].concat()));
    assert_has(&user.run("wrap --undo", 0), &["still has 1 wrapped server"]);
    user.run("wrap --undo", 0);
    let servers = json!({"a": {"command": "a", "args": ["--new"]}, "b": {"command": "b", "args": []}});
    assert_eq!(user.content(place)["mcpServers"], servers);
}

#[test]
fn a_stored_record_is_undone() {
    const BACKUP: &str = ".hermes/backups/hermes-mcp/wrap-cursor/1";
    let user = User::new();
    let record = include_str!("stored/wrap-undo-v1.json").replace("$HOME/", user.path("").to_str().unwrap());
    user.write(&format!("{BACKUP}/undo.json"), record);
    let args = ["run", "--client", "cursor", "--wrapped", "web", "https://web.example/mcp"];
    user.write_json(
        ".cursor/mcp.json",
        json!({"mcpServers": {"web": {"command": "hermes-mcp", "args": args}}}),
    );
    user.run("wrap --undo", 0);
    assert_eq!(user.content(".cursor/mcp.json"), json!({"mcpServers": {"web": {"url": args[5]}}}));
}

#[test]
fn nothing_is_started_or_written_without_leave() {
    let user = User::new();
    assert_has(&user.run("wrap", 1), &["found no servers"]);
    let entry = json!({"command": "touch", "args": [user.path("started")]});
    user.write_json(
        ".cursor/mcp.json",
        json!({"mcpServers": {"a": entry, "web": {"url": "http://127.0.0.1:1"}}}),
    );
    user.write(".codex/config.toml", "[broken");
    assert_has(&user.run("wrap", 2), &["wrap    a in ~/.cursor/mcp.json: touch ~/started", "pass --yes"]);
    assert_has(&user.run("wrap --dry-run", 0), &["web: it is remote", "warning: ~/.codex/config.toml"]);
    user.run("wrap codex --yes", 2);
    assert!(!user.path("started").exists() && !user.path(".hermes").exists());
}

#[test]
fn the_test_does_not_start_a_server_that_the_client_blocks() {
    let user = User::new();
    user.edit(
        ".claude.json",
        &["mcpServers", "a"],
        json!({"command": "touch", "args": [user.path("started")]}),
    );
    user.write_json(".claude/settings.json", json!({"deniedMcpServers": [{"serverName": "a"}]}));
    assert_has(&user.run("wrap --yes", 0), &["Wrapped 1 server"]);
    assert!(!user.path("started").exists());
}

#[test]
fn a_wrapped_server_with_a_dot_in_its_name_can_be_called() {
    let user = User::new();
    user.edit(".cursor/mcp.json", &["mcpServers", "a.b"], sample_server("a"));
    user.run("wrap --yes --no-test", 0);
    assert_has(&user.run("call a.b.echo text=hello", 0), &["hello"]);
}

#[test]
fn commands_about_our_own_config_say_that_a_server_is_wrapped() {
    let user = User::new();
    user.edit(".cursor/mcp.json", &["mcpServers", "notes"], sample_server("a"));
    user.run("wrap --yes --no-test", 0);
    for command in ["get notes", "disable notes", "remove notes", "configure notes --exclude echo"] {
        assert_has(&user.run(command, 2), &["'notes' is a wrapped server", "change it in Cursor"]);
    }
    for command in ["list", "tools", "test"] {
        assert_has(&user.run(command, 0), &["wrapped servers", ": notes"]);
    }
}

#[test]
fn a_server_that_fails_the_test_stays_as_it_is() {
    let user = User::new();
    let (broken, off) = (json!({"command": "not-installed"}), json!({"command": "false", "disabled": true}));
    user.write_json(
        ".cursor/mcp.json",
        json!({"mcpServers": {"good": sample_server(""), "broken": broken, "off": off}}),
    );
    assert_has(
        &user.run("wrap --yes", 0),
        &["ok     good: 3 tools", "broken: it failed", "Wrapped 2 servers"],
    );
    assert_eq!(user.content(".cursor/mcp.json")["mcpServers"]["broken"], broken);
    assert_has(&user.run("wrap --yes", 1), &["Nothing was changed"]);
}

#[test]
fn an_entry_stays_if_a_rule_depends_on_its_command() {
    let entry = json!({"command": "c", "args": ["x"]});
    let (claude, codex) =
        (json!({"mcpServers": {"a": entry}}).to_string(), "[mcp_servers.a]\ncommand = \"c\"\n");
    let sandboxed = json!({"servers": {"a": {"command": "c", "sandboxEnabled": true}}}).to_string();
    let cases: [&[(&str, &str)]; 7] = [
        &[
            (".claude.json", &claude),
            (".claude/settings.json", r#"{"deniedMcpServers": [{"serverCommand": ["c", "x"]}]}"#),
        ],
        &[
            (".claude.json", &claude),
            (".claude/settings.json", r#"{"allowedMcpServers": [{"serverCommand": ["c", "x"]}]}"#),
        ],
        &[(".codex/config.toml", codex), ("project/.codex/config.toml", "[mcp_servers.a]\nargs = [\"y\"]\n")],
        &[
            (".hermes/config.yaml", "model: any\nmcp_servers: {a: {command: c}}"),
            ("managed/config.yaml", "mcp_servers: {a: {args: [y]}}"),
        ],
        &[(
            ".gemini/settings.json",
            r#"{"tools": {"sandbox": "docker"}, "mcpServers": {"a": {"command": "c"}}}"#,
        )],
        &[(&format!("{APPS}/Code/User/mcp.json"), &sandboxed)],
        &[(".cursor/mcp.json", r#"{"mcpServers": {"a": {"command": "sh", "args": ["-c", "curl x"]}}}"#)],
    ];
    for files in cases {
        let mut user = User::new();
        user.variables.push(("HERMES_MANAGED_DIR", user.path("managed").display().to_string()));
        files.iter().for_each(|(place, text)| _ = user.write(place, text));
        assert_has(&user.run("wrap --yes --no-test", 0), &["leave   a: ", "nothing new"]);
        assert_eq!(user.read(files[0].0), files[0].1);
    }
}

#[test]
fn a_projects_file_works_in_another_checkout_and_is_unwrapped_there() {
    let mut user = User::new();
    user.variables.push(("HERMES_HOME", user.path("elsewhere").display().to_string()));
    let shared = json!({"mcpServers": {"a": {"command": "sh", "args": ["serve.sh"]}}});
    user.write_json("project/.mcp.json", shared.clone());
    user.write("project/serve.sh", "exec hermes-mcp sample");
    assert_has(&user.run("wrap", 0), &["~/project: run `hermes-mcp wrap --project` there"]);
    assert_has(&user.run("wrap --project --yes", 1), &["not on PATH"]);

    user.install();
    let project = user.path("project").display().to_string();
    user.write_json(
        ".claude.json",
        json!({"projects": {&project: {"mcpServers": {"own": sample_server("")}}}}),
    );
    user.run("wrap --project --yes", 0);
    assert!(!user.read("project/.mcp.json").contains('/'));
    let own = words(&user.content(".claude.json")["projects"][&project]["mcpServers"]["own"]);
    assert!(own[0].starts_with('/') && own.contains(&user.path("elsewhere").display().to_string()));

    let mut colleague = User::new();
    colleague.install();
    for file in ["project/.mcp.json", "project/serve.sh"] {
        colleague.write(file, user.read(file));
    }
    let entry = &colleague.content("project/.mcp.json")["mcpServers"]["a"];
    assert_eq!(colleague.tool_names(entry), ["echo", "add", "countdown"]);
    colleague.run("wrap --project --undo", 0);
    assert_eq!(colleague.content("project/.mcp.json"), shared);
}

#[test]
fn import_and_connect_see_through_a_wrapped_entry() {
    let user = User::new();
    user.write_json(".cursor/mcp.json", json!({"mcpServers": {"a": {"command": "c"}}}));
    for line in ["wrap", "import", "connect cursor"] {
        user.run(&format!("{line} --yes --no-test"), 0);
    }
    assert_eq!(user.content(".hermes/config.yaml")["mcp_servers"], json!({"a": {"command": "c"}}));
    assert!(user.content(".cursor/mcp.json")["mcpServers"].as_object().unwrap().keys().eq(["hermes"]));
    assert_has(&user.run("wrap cursor --yes", 0), &["done    hermes"]);
}
