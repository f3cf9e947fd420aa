//! What becomes of a client's rules and choices under `connect`.

use std::fs;

use serde_json::{Value, json};

use crate::user::*;

const OPENCODE: &str = ".config/opencode/opencode.json";

/// The file and key of the client's servers, once it has `notes` and `other`.
fn give_servers(user: &User, client: &str) -> (&'static str, &'static str) {
    let (place, key) = match client {
        "claude-code" => (".claude.json", "mcpServers"),
        "codex" => (".codex/config.toml", "mcp_servers"),
        "gemini" => (".gemini/settings.json", "mcpServers"),
        "cursor" => (".cursor/mcp.json", "mcpServers"),
        "opencode" => (OPENCODE, "mcp"),
        _ => (".hermes/config.yaml", "mcp_servers"),
    };
    for name in ["notes", "other"] {
        let local = json!({"type": "local", "command": [BINARY, "sample"], "environment": {"MARK": name}});
        user.edit(place, &[key, name], if client == "opencode" { local } else { sample_server(name) });
    }
    (place, key)
}

/// Returns what it said.
fn connect(user: &User, client: &str) -> String {
    if client != "hermes-agent" {
        user.run("import --yes --no-test", 0);
    }
    user.run(&format!("connect {client} --yes"), 0)
}

fn offered(user: &User, (place, key): (&str, &str)) -> String {
    user.tool_names(&user.content(place)[key]["hermes"]).join(" ")
}

#[test]
fn a_server_with_a_rule_that_would_stop_matching_stays_and_the_gateway_does_not_offer_it() {
    let hook = |matcher| json!({"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "check"}]}]});
    let (claude, project) = (".claude/settings.json", "project/.claude/settings.json");
    let (codex, gemini, hermes) = (".codex/config.toml", ".gemini/settings.json", ".hermes/config.yaml");
    let cases: Vec<(&str, &str, &[&str], Value)> = vec![
        ("claude-code", claude, &["permissions", "ask"], json!(["mcp__notes__add"])),
        ("claude-code", claude, &["permissions", "deny"], json!(["mcp__no*"])),
        ("claude-code", project, &["permissions", "deny"], json!(["mcp__notes__add"])),
        ("claude-code", "known/.claude/settings.local.json", &["permissions", "ask"], json!(["mcp__notes"])),
        ("claude-code", claude, &["hooks"], hook("Bash|mcp__notes__.*")),
        ("claude-code", claude, &["deniedMcpServers"], json!([{"serverName": "notes"}])),
        ("codex", codex, &["mcp_servers", "notes", "tools", "add", "approval_mode"], json!("prompt")),
        ("codex", codex, &["mcp_servers", "notes", "default_tools_approval_mode"], json!("writes")),
        ("codex", "project/.codex/config.toml", &["mcp_servers", "notes", "enabled"], json!(false)),
        ("codex", ".codex/hooks.json", &["hooks"], hook("mcp__notes__add")),
        ("gemini", gemini, &["tools", "exclude"], json!(["mcp_notes_add"])),
        ("gemini", ".gemini/policies/own.toml", &["rule"], json!([{"mcpName": "notes", "decision": "deny"}])),
        ("claude-code", claude, &["hooks"], hook("mcp__notes__ad")),
        ("opencode", OPENCODE, &["permission", "notes_add"], json!("ask")),
        ("opencode", OPENCODE, &["agent", "plan", "tools", "notes*"], json!(false)),
        ("cursor", ".cursor/cli-config.json", &["permissions", "deny"], json!(["Mcp(notes:add)"])),
        ("hermes-agent", hermes, &["platform_toolsets", "telegram"], json!(["web", "notes"])),
        ("hermes-agent", hermes, &["agent", "disabled_toolsets"], json!(["mcp-notes"])),
        ("hermes-agent", hermes, &["mcp_servers", "notes", "sampling", "max_rpm"], json!(1)),
        ("hermes-agent", ".hermes/cron/jobs.json", &["jobs"], json!([{"enabled_toolsets": ["notes"]}])),
        ("hermes-agent", "managed/config.yaml", &["mcp_servers", "notes", "enabled"], json!(false)),
    ];
    for (client, file, path, value) in cases {
        let mut user = User::new();
        user.variables.push(("HERMES_MANAGED_DIR", user.path("managed").display().to_string()));
        let (place, key) = give_servers(&user, client);
        user.edit(".claude.json", &["projects", user.path("known").to_str().unwrap()], json!({}));
        user.edit(file, path, value);
        let (before, case) = (fs::read(user.path(place)).unwrap(), format!("{client}: {path:?}"));
        let shown = connect(&user, client);
        assert_has(&shown, &["notes stays in the client"]);
        assert!(user.content(place)[key].as_object().unwrap().keys().eq(["notes", "hermes"]), "{case}");
        assert_eq!(offered(&user, (place, key)), "other__echo other__add other__countdown", "{case}");
        assert_has(&user.run(&format!("connect {client} --yes"), 0), &["connected already"]);
        user.run(&format!("connect {client} --undo"), 0);
        assert!(fs::read(user.path(place)).unwrap() == before, "{case}");
    }
}

#[test]
fn front_matter_counts_and_rules_that_cannot_be_read_keep_every_server() {
    let user = User::new();
    let home = give_servers(&user, "claude-code");
    user.write(
        ".claude/agents/team/reviewer.md",
        "---\nname: a: b\ndisallowedTools: mcp__notes__add\n---\nmcp__other",
    );
    assert_has(&connect(&user, "claude-code"), &["notes stays", "reviewer.md", "- mcpServers.other"]);
    user.run("connect claude-code --undo", 0);
    user.write("project/.claude/settings.json", "{broken");
    assert_has(&connect(&user, "claude-code"), &["other stays in the client: its rules are unknown"]);
    assert_eq!(offered(&user, home), "");
}

#[test]
fn a_server_that_would_get_other_values_stays() {
    for client in ["opencode", "hermes-agent"] {
        let mut user = User::new();
        user.variables.push(("FROM_SHELL", "1".into()));
        let (place, key) = give_servers(&user, client);
        let variables = if client == "opencode" { "environment" } else { "env" };
        user.edit(place, &[key, "notes", variables, "A"], json!("${FROM_SHELL}"));
        assert_has(&connect(&user, client), &["notes stays in the client"]);
        assert_eq!(offered(&user, (place, key)), "other__echo other__add other__countdown");
    }
}

#[test]
fn what_was_allowed_is_allowed_under_its_new_name_and_nothing_more() {
    let user = User::new();
    give_servers(&user, "claude-code");
    let (own, shared) = (".claude/settings.json", "project/.claude/settings.json");
    user.write_json(own, json!({"permissions": {"allow": ["mcp__notes", "mcp__notes2"]}}));
    user.write_json(shared, json!({"permissions": {"allow": ["mcp__other__echo"]}}));
    connect(&user, "claude-code");
    let allowed = |file| user.content(file)["permissions"]["allow"].clone();
    assert_eq!(allowed(own), json!(["mcp__notes", "mcp__notes2", "mcp__hermes__notes__*"]));
    assert_eq!(allowed(shared), json!(["mcp__other__echo"]));
    assert_eq!(allowed("project/.claude/settings.local.json"), json!(["mcp__hermes__other__echo"]));
    user.edit(own, &["later"], json!(1));
    user.run("connect claude-code --undo", 0);
    assert_eq!(allowed(own), json!(["mcp__notes", "mcp__notes2"]));
    assert!(!user.path("project/.claude/settings.local.json").exists());

    let (place, key) = give_servers(&user, "codex");
    user.edit(place, &[key, "notes", "tools", "add", "approval_mode"], json!("approve"));
    connect(&user, "codex");
    assert_eq!(
        user.content(place)[key]["hermes"]["tools"],
        json!({"notes__add": {"approval_mode": "approve"}})
    );

    let (place, key) = give_servers(&user, "gemini");
    user.edit(place, &[key, "notes", "trust"], json!(true));
    assert_has(&user.run("connect gemini --dry-run --no-test", 0), &["notes stays", "not certain"]);
    connect(&user, "gemini");
    let names = ["echo", "add", "countdown"].map(|tool| format!("mcp_hermes_notes__{tool}"));
    assert_eq!(user.content(place)["tools"]["allowed"], json!(names));
    assert_eq!(user.content(place)[key]["hermes"].get("trust"), None);
}

#[test]
fn each_client_keeps_its_own_choices_also_after_another_connect_and_a_reload() {
    let user = User::new();
    let clients = ["claude-code", "codex", "gemini", "opencode", "cursor"];
    let homes = clients.map(|client| give_servers(&user, client));
    user.write_json(".claude/settings.json", json!({"permissions": {"deny": ["mcp__notes__add"]}}));
    user.edit(homes[1].0, &["mcp_servers", "notes", "enabled_tools"], json!(["add"]));
    user.edit(homes[2].0, &["mcp", "excluded"], json!(["notes"]));
    user.edit(OPENCODE, &["tools", "notes_c*"], json!(false));
    for client in [clients, clients].concat() {
        connect(&user, client);
    }
    let of_notes = |names: &str| {
        names.split(' ').filter_map(|it| it.strip_prefix("notes__")).collect::<Vec<_>>().join(" ")
    };
    let expected = ["echo countdown", "add", "", "echo add", "echo add countdown"];
    assert_eq!(homes.map(|home| of_notes(&offered(&user, home))), expected);

    let mut codex = user.start(&user.content(homes[1].0)["mcp_servers"]["hermes"]);
    user.run("reload", 0);
    assert_eq!(of_notes(&codex.names().join(" ")), "add");
    assert_eq!(codex.call("notes__echo", json!({"text": "x"})).error()["code"], -32602);
}

#[test]
fn a_later_client_does_not_lose_a_tool_to_an_earlier_ones_choice() {
    let user = User::new();
    let (place, key) = give_servers(&user, "codex");
    user.edit(place, &[key, "notes", "disabled_tools"], json!(["add"]));
    connect(&user, "codex");
    let (place, key) = give_servers(&user, "cursor");
    assert_has(&connect(&user, "cursor"), &["notes stays in the client: the config hides tools"]);
    assert_eq!(user.content(place)[key]["notes"], sample_server("notes"));
}

#[test]
fn a_rule_holds_for_a_tool_whose_name_the_client_rewrites() {
    let user = User::new();
    let entry = json!({"command": crate::support::fixture(), "args": ["tools=drop.table,keep"]});
    user.write_json(".claude.json", json!({"mcpServers": {"my.db": entry}}));
    user.write_json(".claude/settings.json", json!({"permissions": {"deny": ["mcp__my_db__drop_table"]}}));
    connect(&user, "claude-code");
    let names = offered(&user, (".claude.json", "mcpServers"));
    assert!(names.contains("my_db__keep") && !names.contains("drop"), "{names}");
}

#[test]
fn the_rules_of_a_project_that_came_later_hold_in_that_project() {
    let user = User::new();
    give_servers(&user, "claude-code");
    connect(&user, "claude-code");
    let permissions =
        json!({"deny": ["mcp__notes__add"], "ask": ["mcp__other"], "allow": ["mcp__notes__echo"]});
    user.write_json("clone/.claude/settings.json", json!({"permissions": permissions}));
    fs::create_dir(user.path("clone/src")).unwrap();
    let entry = &user.content(".claude.json")["mcpServers"]["hermes"];
    assert_eq!(user.start_in("clone/src", entry).names(), ["notes__echo", "notes__countdown"]);
    assert_eq!(user.tool_names(entry).len(), 6);
}

#[test]
fn a_later_project_loses_only_what_its_rules_or_its_own_servers_would_take() {
    let all = "notes__echo notes__add notes__countdown other__echo other__add other__countdown";
    let (without_add, other) = (all.replace("notes__add ", ""), "other__echo other__add other__countdown");
    let server = json!({"mcpServers": {"notes": {"command": "theirs"}}}).to_string();
    let policy = |decision| format!("[[rule]]\nmcpName = 'notes'\ndecision = '{decision}'\n");
    for (client, file, text, expected) in [
        ("claude-code", ".claude/settings.json", r#"{"permissions": {"deny": ["mcp__*__add"]}}"#, all),
        (
            "claude-code",
            ".claude/agents/a.md",
            "---\ndisallowedTools: Bash, mcp__notes__add\n---",
            &without_add,
        ),
        ("claude-code", ".mcp.json", &server, other),
        ("gemini", ".gemini/settings.json", &server, other),
        ("gemini", ".gemini/policies/a.toml", &policy("deny"), other),
        ("gemini", ".gemini/policies/a.toml", &policy("allow"), all),
        ("opencode", "opencode.json", r#"{"permission": {"*_add*": "ask"}}"#, all),
    ] {
        let user = User::new();
        let (place, key) = give_servers(&user, client);
        connect(&user, client);
        user.write(&format!("clone/{file}"), text);
        let names = user.start_in("clone", &user.content(place)[key]["hermes"]).names();
        assert_eq!(names.join(" "), expected, "{client}: {text}");
    }
}

#[test]
fn gemini_rules_that_name_no_server_hold() {
    let user = User::new();
    let (place, key) = give_servers(&user, "gemini");
    user.edit(place, &[key, "notes", "trust"], json!(true));
    user.edit(place, &["tools", "exclude"], json!(["add"]));
    connect(&user, "gemini");
    assert_eq!(offered(&user, (place, key)), "notes__echo notes__countdown other__echo other__countdown");
    user.run("connect gemini --undo", 0);
    user.write(".gemini/policies/a.toml", "[[rule]]\ntoolName = '*'\ndecision = 'deny'\npriority = 250\n");
    assert_has(&connect(&user, "gemini"), &["notes stays in the client", "has no server for Gemini CLI"]);
}

#[test]
fn a_rule_on_a_tool_that_a_server_lacks_does_not_keep_it_in_the_client() {
    let user = User::new();
    let (place, key) = give_servers(&user, "claude-code");
    user.write_json(".claude/settings.json", json!({"permissions": {"ask": ["mcp__notes__drop"]}}));
    connect(&user, "claude-code");
    assert!(user.content(place)[key].as_object().unwrap().keys().eq(["hermes"]));
    assert!(words(&user.content(place)[key]["hermes"]).contains(&"notes.drop".into()));
}

#[test]
fn a_choice_of_tools_is_not_taken_for_that_of_a_server_whose_name_starts_its_own() {
    let (user, place) = (User::new(), ".codex/config.toml");
    user.edit(place, &["mcp_servers", "git"], sample_server("git"));
    user.edit(place, &["mcp_servers", "git.work"], sample_server("work"));
    user.edit(place, &["mcp_servers", "git.work", "enabled_tools"], json!(["add"]));
    connect(&user, "codex");
    assert_eq!(offered(&user, (place, "mcp_servers")), "git__echo git__add git__countdown git_work__add");
}

#[test]
fn a_connected_project_works_in_another_checkout() {
    let mut user = User::new();
    user.install();
    user.variables.push(("HERMES_HOME", user.path("elsewhere").display().to_string()));
    let entry = json!({"command": "sh", "args": [user.path("project/serve.sh")]});
    user.write_json("project/.mcp.json", json!({"mcpServers": {"a": entry}}));
    user.write("project/serve.sh", "pwd >started; exec hermes-mcp sample");
    user.run("import --project --yes", 0);
    user.run("connect claude-code --project --yes", 0);
    fs::rename(user.path("project"), user.path("moved")).unwrap();
    fs::create_dir(user.path("moved/src")).unwrap();
    assert!(!(user.read("moved/.mcp.json") + &user.read("moved/.hermes-mcp.yaml")).contains("/tmp"));
    let mut gateway =
        user.start_in("moved/src", &user.content("moved/.mcp.json")["mcpServers"]["hermes-project"]);
    assert_eq!(gateway.call("a__echo", json!({"text": "hi"})).text(), "hi");
    assert_eq!(user.read("moved/started").trim(), user.path("moved").to_str().unwrap());
}
