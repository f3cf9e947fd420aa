//! What `doctor` says of the entries in clients.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::user::*;

#[test]
fn a_wrapped_server_is_tried_and_a_lost_binary_is_found_and_repaired() {
    let (user, place) = (User::new(), ".cursor/mcp.json");
    user.write_json(
        place,
        json!({"mcpServers": {"good": sample_server(""), "bad": {"command": "not-installed"}}}),
    );
    user.run("wrap --yes --no-test", 0);
    let shown = user.run("doctor", 1);
    assert_has(&shown, &["ok      good in Cursor (~/.cursor/mcp.json): wrapped, 3 tools", "not-installed"]);
    assert!(!shown.contains("has no servers"), "{shown}");
    assert!(!user.run("doctor good", 0).contains("bad"));

    user.edit(place, &["mcpServers", "good", "command"], json!(user.path("old/hermes-mcp")));
    assert_has(
        &user.run("doctor good", 1),
        &["~/old/hermes-mcp, which is gone", "`hermes-mcp wrap cursor` again"],
    );
    assert_has(&user.run("wrap cursor --yes", 0), &["repair  good"]);
    user.run("doctor good", 0);
}

#[test]
fn hermes_agents_wrapped_server_is_judged_itself_and_not_by_its_gateway() {
    let user = User::new();
    user.write(".hermes/config.yaml", "mcp_servers:\n  bad: {command: not-installed}\n");
    assert_has(&user.run("wrap --yes --no-test", 1), &["found no servers"]);
    user.edit(".hermes/config.yaml", &["model"], json!("any"));
    user.run("wrap --yes --no-test", 0);
    assert!(!user.run("doctor", 1).contains("ok "));
    assert_has(&user.run("test bad", 3), &["not-installed"]);
    assert_has(&user.run("test", 3), &["not-installed"]);
}

#[test]
fn a_projects_server_is_started_only_if_it_is_named() {
    let mut user = User::new();
    let entry = json!({"command": "touch", "args": ["started"]});
    user.write_json("project/.mcp.json", json!({"mcpServers": {"theirs": entry}}));
    assert_has(&user.run("wrap --project --yes --no-test", 0), &["not on PATH here"]);
    assert_has(&user.run("doctor", 1), &["`hermes-mcp`, which is not on PATH"]);
    user.install();
    user.run("doctor", 0);
    assert!(!user.path("project/started").exists());
    user.run("doctor theirs", 1);
    assert!(user.path("project/started").exists());
}

#[test]
fn a_path_that_connect_wrote_is_found_stale_and_renewed_and_a_terminals_client_gets_none() {
    let mut user = User::new();
    let use_version = |user: &mut User, folder: &str| {
        fs::create_dir(user.path(folder)).unwrap();
        symlink(BINARY, user.path(folder).join("versioned")).unwrap();
        user.variables.push(("PATH", format!("{}:/nowhere:/bin", user.path(folder).display())));
    };
    use_version(&mut user, "v1");
    user.write(".hermes/config.yaml", "mcp_servers: {s: {command: versioned, args: [sample]}}");
    user.run("connect cursor --yes", 0);
    user.run("connect claude-code --yes", 0);
    assert_eq!(user.content(".claude.json")["mcpServers"]["hermes"].get("env"), None);
    assert_has(&user.run("doctor", 0), &["hermes in Cursor (~/.cursor/mcp.json): starts the gateway"]);

    fs::remove_dir_all(user.path("v1")).unwrap();
    use_version(&mut user, "v2");
    assert_has(
        &user.run("doctor", 1),
        &["its `PATH` lacks `versioned`", "`hermes-mcp connect cursor` again"],
    );
    user.run("connect cursor --yes --no-test", 0);
    user.run("doctor", 0);
}
