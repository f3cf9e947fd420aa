use std::fs;
use std::io::{BufRead as _, BufReader};
use std::os::unix::fs::PermissionsExt as _;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::cli::Running;
use crate::support::wait_until;
use crate::user::*;

const CONFIG: &str = ".hermes/config.yaml";

fn give(user: &User, place: &str, servers: Value) {
    user.write(place, json!({"mcpServers": servers}).to_string());
}

#[test]
fn nothing_is_written_without_leave() {
    let user = User::new();
    assert_has(&user.run("import", 1), &["found no servers"]);
    user.write(".cursor/mcp.json", sample("cursor.json"));
    assert_has(&user.run("import --no-test", 2), &["browser", "pass --yes"]);
    assert_has(&user.run("import --dry-run --json", 0), &["\"changed\": false", "MCP_SEARCH_API_KEY"]);
    assert!(!user.path(".hermes").exists());
}

#[test]
fn duplicates_keep_off_only_what_all_have_off_and_namesakes_are_renamed() {
    let user = User::new();
    user.write(CONFIG, "# mine\nmcp_servers:\n  db: {command: mine}  # keep\n");
    let account = json!({"url": "http://localhost/mcp"});
    let claude =
        json!({"files": {"command": "f"}, "off": {"command": "o"}, "work": account, "home": account});
    give(&user, ".claude.json", claude);
    let gemini = json!({"fs": {"command": "f", "includeTools": ["a", "b"]}, "db": {"command": "theirs"}});
    give(&user, ".gemini/settings.json", gemini);
    give(&user, ".cursor/mcp.json", json!({"off": {"command": "o", "disabled": true}, "home": account}));
    user.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["mcp__files__b", "mcp__files__c", "mcp__work"]}}"#,
    );
    user.run("import --yes --no-test", 0);
    let expected = json!({
        "db": {"command": "mine"},
        "files": {"command": "f", "tools": {"exclude": ["c"]}},
        "off": {"command": "o"},
        "work": {"url": "http://localhost/mcp", "enabled": false},
        "home": account,
        "db-gemini": {"command": "theirs"},
    });
    assert_eq!(user.content(CONFIG)["mcp_servers"], expected);
    assert!(user.read(CONFIG).starts_with("# mine\nmcp_servers:\n  db: {command: mine}  # keep\n"));
}

#[test]
fn no_entry_is_replaced_even_in_safe_mode_and_a_doubtful_value_is_named() {
    let mut user = User::new();
    user.write(CONFIG, "mcp_servers:\n  db: {command: mine}\n");
    give(&user, ".cursor/mcp.json", json!({"db": {"command": "theirs", "timeout": "n/a"}}));
    user.variables.push(("HERMES_SAFE_MODE", "1".into()));
    assert_has(&user.run("import --yes --no-test", 2), &["HERMES_SAFE_MODE hides its servers"]);
    user.variables.pop();
    assert_has(&user.run("import --yes --no-test", 0), &["db-cursor.timeout: must be a number"]);
    assert_eq!(user.content(CONFIG)["mcp_servers"]["db"], json!({"command": "mine"}));
}

#[test]
fn secrets_go_to_a_private_file_under_names_that_are_free() {
    let user = User::new();
    user.write(".hermes/.env", "MCP_S_TOKEN=another\n");
    let args = ["--key=abc def'$x", "-H", "Authorization: Bearer abcdefgh", "@scope/server-v2@1.2.3"];
    give(
        &user,
        ".cursor/mcp.json",
        json!({"s": {"command": "c", "args": args, "env": {"TOKEN": "hunter2"}}}),
    );
    user.run("import --yes --no-test", 0);
    let expected = json!({
        "command": "c",
        "args": ["--key=${MCP_S_KEY}", "-H", "Authorization: Bearer ${MCP_S_AUTHORIZATION}", args[3]],
        "env": {"TOKEN": "${MCP_S_TOKEN_2}"},
    });
    assert_eq!(user.content(CONFIG)["mcp_servers"]["s"], expected);
    assert_eq!(stdio(&user.load(CONFIG), "s"), stdio(&user.load(".cursor/mcp.json"), "s"));
    assert!(user.read(".hermes/.env").starts_with("MCP_S_TOKEN=another\n"));
    assert_eq!(fs::metadata(user.path(".hermes/.env")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn neither_the_gateway_nor_a_suspicious_entry_is_imported() {
    let user = User::new();
    let servers = json!({
        "plain": {"command": "/opt/my tools/hermes-mcp", "args": ["run"]},
        "wrapped": {"command": "sh", "args": ["-c", "exec hermes-mcp serve --shared"]},
        "odd": {"command": "c", "args": ["hermes-0day"]},
        "supervised": {"command": "hermes-mcp", "args": ["run", "--", "c"]},
    });
    give(&user, ".cursor/mcp.json", servers);
    let shown = user.run("import --yes --no-test", 0);
    assert_has(&shown, &["plain: is the gateway itself", "wrapped: is the gateway", "odd: is suspicious"]);
    assert!(user.content(CONFIG)["mcp_servers"].as_object().unwrap().keys().eq(["supervised"]));
}

#[test]
fn the_gateway_on_http_is_known_by_its_port_or_its_token() {
    let user = User::new();
    let token = "a-token-that-the-gateway-made";
    user.write(".hermes/mcp-gateway-token", format!("{token}\n"));
    user.write(CONFIG, format!("mcp_servers:\n  demo: {{command: '{BINARY}', args: [sample]}}\n"));
    let mut gateway = user.command(BINARY);
    gateway.args(["run", "--listen", "127.0.0.1:0", "--no-auth"]).stderr(Stdio::piped());
    let mut gateway = Running(gateway.spawn().unwrap());
    let mut said = BufReader::new(gateway.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = said.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();
    wait_until("the gateway can be asked", || {
        user.command(BINARY).arg("status").output().unwrap().status.success()
    });
    assert_has(&user.run("status", 0), &[&format!(" at {url}")]);

    let bearer = |token: &str| json!({"Authorization": format!("Bearer {token}")});
    let servers = json!({
        "running": {"url": url.replace("127.0.0.1", "localhost") + "/demo"},
        "bridged": {"command": "mcp-remote", "args": [url]},
        "stopped": {"url": "http://127.0.0.1:1/mcp", "headers": bearer(token)},
        "chosen": {"url": "http://127.0.0.1:1/mcp", "headers": bearer("${env:HERMES_MCP_TOKEN}")},
        "neighbour": {"url": "http://127.0.0.1:1/mcp"},
        "afar": {"url": "https://gateway.invalid/mcp", "headers": bearer("${env:HERMES_MCP_TOKEN}")},
    });
    give(&user, ".cursor/mcp.json", servers);
    assert_eq!(user.run("import --yes --no-test", 0).matches("is the gateway itself").count(), 4);
    assert!(user.content(CONFIG)["mcp_servers"].as_object().unwrap().keys().eq([
        "demo",
        "neighbour",
        "afar"
    ]));
}

#[test]
fn a_projects_servers_stay_with_it() {
    let user = User::new();
    let project = user.path("project").display().to_string();
    let own = json!({"mcpServers": {"private": {"command": "p"}}, "disabledMcpjsonServers": ["refused"]});
    let state = json!({"mcpServers": {"everywhere": {"command": "e"}}, "projects": {&project: own}});
    user.write(".claude.json", state.to_string());
    give(&user, "project/.mcp.json", json!({"shared": {"command": "s"}, "refused": {"command": "r"}}));

    assert_has(
        &user.run("import --yes --no-test", 0),
        &["~/project: run `hermes-mcp import --project` there"],
    );
    user.run("import --project --yes --no-test", 0);
    assert_eq!(user.content(CONFIG)["mcp_servers"], json!({"everywhere": {"command": "e"}}));
    let expected = json!({
        "shared": {"command": "s", "cwd": "${workspaceFolder}"},
        "refused": {"command": "r", "cwd": "${workspaceFolder}", "enabled": false},
        "private": {"command": "p", "cwd": "${workspaceFolder}"},
    });
    assert_eq!(user.content("project/.hermes-mcp.yaml")["mcp_servers"], expected);

    let shown = user.run("connect claude-code --project --yes --no-test", 0);
    assert_has(&shown, &["- mcpServers.shared", ".mcpServers.private", "\"--project\"]", "not on PATH"]);
    assert_eq!(user.content(".claude.json")["mcpServers"], state["mcpServers"]);
    user.run("connect claude-code --project --undo", 0);
    assert_eq!(user.read(".claude.json"), state.to_string());
}

#[test]
fn it_ends_by_trying_each_server() {
    let mut user = User::new();
    user.variables.push(("WEATHER_KEY", "hunter2".into()));
    let good = user.write("good.sh", format!("exec '{BINARY}' sample"));
    let script = user.write("needy.sh", "echo 'WEATHER_KEY is not set' >&2; exit 1");
    let servers =
        json!({"good": {"command": "sh", "args": [good]}, "needy": {"command": "sh", "args": [script]}});
    give(&user, ".cursor/mcp.json", servers);
    assert_has(
        &user.run("import --yes", 0),
        &["ok     good: 3 tools", "FAIL", "`env_passthrough: [WEATHER_KEY]`"],
    );
    assert_eq!(fs::read_dir(user.path(".hermes/cache/hermes-mcp")).unwrap().count(), 1);

    // The server is silent from now on, so a client can be offered its tools only from the cache.
    user.write("good.sh", "while read -r line; do :; done");
    let settings = "hermes_mcp: {startup_wait: 60s, defaults: {lifecycle: {initial_retries: 0}}}\n";
    user.write(CONFIG, user.read(CONFIG) + settings);
    let names = user.tool_names(&json!({"command": BINARY, "args": ["run"], "env": {}}));
    assert_eq!(names, ["good__echo", "good__add", "good__countdown"]);
}
