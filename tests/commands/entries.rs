//! `list`, `get`, `remove`, `enable`, `disable` and `configure`.

use std::process::Stdio;

use insta::assert_snapshot;

use crate::cli::Running;
use crate::session::Session;

const CONFIG: &str = r#"# Hermes Agent's settings
model: {name: big, temperature: 0.70}

mcp_servers:
  # The one to try things with.
  demo:
    command: hermes-mcp   # on PATH
    args: [sample]
    tools:
      exclude: [countdown]
      prompts: no

  python:
    command: fixture
    args: [--python, 3.10, "${HOME}/x"]
    disabled: yes
  web: {url: "http://127.0.0.1:1/mcp", headers: {Authorization: "Bearer ${WEB_TOKEN}"}, tools: []}

display: compact  # the end
"#;

#[test]
fn listing_and_getting() {
    let mut session = Session::with_config(CONFIG);
    session.run_all(&["list", "ls --json", "get python", "get web", "get demo --json", "get dmeo"]);
    assert_snapshot!(session.transcript());
}

#[test]
fn no_secret_is_shown_whether_the_server_is_on_or_off() {
    for enabled in [true, false] {
        let mut session = Session::with_config(&format!(
            "hermes_mcp: {{defaults: {{enabled: {enabled}}}}}
mcp_servers:
  a:
    command: fixture
    args: [--token, hunter2-a, --password=hunter2-b, 'postgres://me:hunter2-c@127.0.0.1/${{DB}}']
    env: {{API_KEY: hunter2-d, SECRET: '${{UNSET:-hunter2-e}}', TOKEN: '${{SET}}'}}
  b:
    url: http://127.0.0.1:1/mcp?api_key=hunter2-f&db=${{DB}}
    headers: {{Authorization: Bearer hunter2-g, X-Tenant: hunter2-j}}
    oauth: {{client_secret: hunter2-h}}
"
        ));
        session.write("home/.env", "SET=hunter2-i\nDB=main\n", 0o600);
        session.run_all(&["list", "list --json", "get a", "get a --json", "get b", "get b --json"]);
        let shown = session.transcript();
        assert!(!shown.contains("hunter2") && shown.contains("TOKEN: ${SET}"), "{shown}");
    }
}

#[test]
fn edits_change_only_their_own_lines() {
    let mut session = Session::with_config(CONFIG);
    session.run_all(&[
        "disable demo web",
        "enable python",
        "disable demo --json",
        "enable web",
        "configure demo --include 'echo,a*'",
        "configure web --exclude delete",
    ]);
    session.show("home/config.yaml");
    session.run_all(&["configure demo --all", "remove python", "rm python --yes", "remove web -y --json"]);
    session.show("home/config.yaml");
    assert_snapshot!(session.transcript());
}

#[test]
fn adding_and_removing_restores_the_file() {
    let json = "{\n  // mine\n  \"mcpServers\": {\n    \"a\": {\"command\": \"fixture\"}\n  }\n}\n";
    for before in [CONFIG, &CONFIG.replace('\n', "\r\n"), &format!("\u{feff}{CONFIG}"), "model: big\n", json]
    {
        let mut session = Session::with_config(before);
        session.run("add new -- hermes-mcp sample").exits(0);
        session.run("call new.echo text=hi").exits(0);
        session.run("remove new --yes").exits(0);
        assert_eq!(session.read("home/config.yaml"), before);
    }
}

#[test]
fn removing_the_last_server_leaves_a_file_that_a_gateway_can_follow() {
    let mut session = Session::with_config("mcp_servers:\n  a:\n    command: fixture\n");
    session.run("remove a --yes").exits(0);
    assert_eq!(session.read("home/config.yaml"), "mcp_servers: {}\n");
}

#[test]
fn a_login_goes_with_the_last_entry_that_uses_it() {
    let mut session = Session::with_config(
        "mcp_servers: {a.b: {url: 'http://127.0.0.1:1'}, a_b: {url: 'http://127.0.0.1:1'}}",
    );
    session.write("home/mcp-tokens/a_b.json", r#"{"access_token": "t", "token_type": "Bearer"}"#, 0o600);
    assert_eq!(session.run("remove a.b --yes --json").json()["logged_out"], false);
    assert_eq!(session.run("remove a_b --yes --json").json()["logged_out"], true);
    assert!(!session.home.path().join("mcp-tokens/a_b.json").exists());
}

#[test]
fn removing_from_another_file_spares_the_login_that_the_default_one_uses() {
    let mut session = Session::with_config("mcp_servers: {docs: {url: 'http://127.0.0.1:1'}}");
    session.write("project.yaml", "mcp_servers: {docs: {command: fixture}}", 0o600);
    session.write("home/mcp-tokens/docs.json", r#"{"access_token": "t", "token_type": "Bearer"}"#, 0o600);
    let project = session.home.scratch().join("project.yaml");
    let removed = session.run(&format!("remove docs --yes --json --config '{}'", project.display())).json();
    assert_eq!(removed["logged_out"], false);
    assert!(session.home.path().join("mcp-tokens/docs.json").exists());
}

#[test]
fn an_entry_beats_the_defaults() {
    let mut session = Session::with_config(
        "hermes_mcp: {defaults: {enabled: false, tools: [echo]}}\nmcp_servers: {a: {command: hermes-mcp, args: [sample]}}",
    );
    session.run_all(&["enable a", "configure a --all"]);
    assert_eq!(session.run("tools --json").json().as_array().unwrap().len(), 3);
}

#[test]
fn commands_at_the_same_time_lose_nothing() {
    let mut session = Session::with_config(CONFIG);
    let start = |number| {
        let mut command = session.command(&format!("add n{number} --no-test -- fixture"));
        Running::spawn(command.stdout(Stdio::null()).stderr(Stdio::null()))
    };
    for mut running in (0..6).map(start).collect::<Vec<_>>() {
        assert!(running.wait().success());
    }
    assert_eq!(session.run("list --json").json().as_array().unwrap().len(), 9);
}

#[test]
fn what_cannot_be_changed_safely_is_left_alone() {
    let mut session = Session::new();
    let files = [
        ("broken.yaml", "mcp_servers:\n  a: {command: fixture\n", 0o600),
        ("anchor.yaml", "mcp_servers:\n  a: &a {command: fixture}\n  b: *a\n", 0o600),
        ("locked.yaml", "mcp_servers:\n  a: {command: fixture}\n", 0o400),
        (".cursor/mcp.json", r#"{"mcpServers": {"a": {"command": "fixture"}}}"#, 0o600),
        ("codex.toml", "[mcp_servers.a]\ncommand = \"fixture\"\n", 0o600),
    ];
    for (file, text, mode) in files {
        session.write(file, text, mode);
        session.run(&format!("disable a --config {file}"));
        assert_eq!(session.read(file), text);
    }
    session.run_all(&[
        "list --config codex.toml",
        "add s --config .vscode/mcp.json -- fixture",
        "configure a --config locked.yaml",
        "enable a c --config locked.yaml",
    ]);
    assert_snapshot!(session.transcript());
}
