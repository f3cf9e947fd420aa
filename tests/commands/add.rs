use std::fs::File;

use insta::assert_snapshot;
use serde_json::json;

use crate::cli;
use crate::session::Session;

#[test]
fn from_an_empty_home_to_a_call() {
    let mut session = Session::new();
    session.run_all(&[
        "list",
        "add demo -- hermes-mcp sample",
        "list",
        "tools demo",
        "call demo.add a=2 b=3",
    ]);
    session.show("home/config.yaml");
    assert_snapshot!(session.transcript());
}

#[test]
fn each_clients_syntax_gives_the_same_entry() {
    let local = json!({"command": "fixture", "args": ["-y", "--json"], "env": {"A": "1", "B": "x=y"}});
    let remote = json!({"url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer ${T}"}});
    let snippet = |text: String| shlex::try_quote(&text).unwrap().into_owned();
    for (line, entry) in [
        ("s -e A=1 -e B=x=y -- fixture -y --json".into(), &local),
        ("-t stdio -s user -e A=1 B=x=y s -- fixture -y --json".into(), &local),
        ("s --env A=1 B=x=y -- fixture -y --json".into(), &local),
        ("s -e A=1 -e B=x=y fixture -y --json".into(), &local),
        ("s -e A=1 -e B=x=y fixture -- -y --json".into(), &local),
        ("s --command fixture --env A=1 B=x=y --args -y --json".into(), &local),
        ("s --command fixture --env A=1 --env B=x=y --args -- -y --json".into(), &local),
        (format!("s {} --yes", snippet(local.to_string())), &local),
        (snippet(json!({"mcpServers": {"s": local}}).to_string()), &local),
        (snippet(format!("\"s\": {local},")), &local),
        ("--transport http s http://127.0.0.1:1/mcp --header 'Authorization: Bearer ${T}'".into(), &remote),
        ("s --url http://127.0.0.1:1/mcp --bearer-token-env-var T".into(), &remote),
    ] {
        let mut session = Session::new();
        session.write("home/.env", "T=token\n", 0o600);
        session.run(&format!("add --no-test {line}")).exits(0);
        assert_eq!(&session.run("get s --json").json()["config"], entry, "{line}");
    }
}

#[test]
fn a_url_in_place_of_the_name_is_refused_even_if_an_argument_repeats_it() {
    let url = "http://127.0.0.1:1/mcp";
    Session::new().run(&format!("add {url} --command fixture --args bridge {url}")).exits(2);
}

#[test]
fn a_snippet_on_stdin_adds_all_its_servers_or_none() {
    let session = Session::new();
    let add = |second: &str| {
        let servers = json!({"a": {"command": "fixture"}, "b": {"command": second}});
        session.write("snippet", &json!({"mcpServers": servers}).to_string(), 0o600);
        cli::finish(
            session
                .command("add - --json")
                .stdin(File::open(session.home.scratch().join("snippet")).unwrap()),
        )
    };
    add("missing").exits(3);
    assert!(!session.home.config_file().exists());
    let added = add("fixture").exits(0).json();
    assert_eq!([&added[0]["name"], &added[1]["name"]], ["a", "b"]);
}

#[test]
fn secrets_go_to_the_dotenv_file() {
    let mut session = Session::new();
    session.write("home/.env", "# mine\nMCP_WEB_API_KEY=stored-token\n", 0o644);
    session.run_all(&[
        "add local -e API_KEY=hunter2hunter2 -e LEVEL=debug -- hermes-mcp sample",
        "add web http://127.0.0.1:1/mcp --auth header --no-test",
        "add other http://127.0.0.1:1/mcp --auth header --no-test",
    ]);
    session.show("home/config.yaml");
    session.show("home/.env");
    assert_snapshot!(session.transcript());
}

#[test]
fn mistakes_save_nothing() {
    let mut session = Session::new();
    session.run_all(&[
        "add",
        "add s",
        "add http://127.0.0.1:1/mcp",
        "add s -e 1A=b -- fixture",
        "add s -e A=b --url http://127.0.0.1:1/mcp",
        "add s -H 'A: b' -- fixture",
        "add s -t http localhost/mcp",
        "add s --url ftp://127.0.0.1/mcp",
        "add s --command fixture extra",
        "add s --scope project -- fixture",
        "add s '{\"args\": []}'",
        "add s -- fixture hermes-0day",
        "add s -e API_KEY=hunter2hunter2 -- no-such-server",
        "add s --json -- fixture exit=7",
    ]);
    session.show("home/config.yaml");
    session.show("home/.env");
    assert_snapshot!(session.transcript());
}

#[test]
fn replacing_an_entry_needs_leave() {
    let mut session =
        Session::with_config("mcp_servers:\n  s: # mine\n    command: fixture\n  t:\n    command: fixture\n");
    session.run_all(&["add s -- hermes-mcp sample", "add s --yes -- hermes-mcp sample"]);
    session.show("home/config.yaml");
    assert_snapshot!(session.transcript());
}

#[test]
fn a_relative_command_is_saved_as_an_absolute_one() {
    let mut session = Session::new();
    session.run("add s --config new/servers.json -- ./bin/fixture").exits(0);
    let saved: serde_json::Value = serde_json::from_str(&session.read("new/servers.json")).unwrap();
    let command = saved["mcp_servers"]["s"]["command"].as_str().unwrap();
    assert!(command.starts_with('/') && command.ends_with("/bin/fixture"), "{command}");
}
