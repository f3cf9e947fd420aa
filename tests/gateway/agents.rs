//! Agents that come with tokens of their own.

use std::os::unix::fs::PermissionsExt as _;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::cli;
use crate::client::{Client, ERAS, Era};
use crate::listening::{Gateway, command};
use crate::support::{Home, wait_for, wait_until};

fn configure(home: &Home, reviewer: Value) {
    let settings = json!({"agents": {"reviewer": reviewer, "coder": {}}, "rules": [{"ask": "demo.write"}]});
    home.configure_with(
        [home.server("demo"), home.server("private").quirk("offers=resources,prompts")],
        settings,
    );
}

fn start() -> (Home, Gateway) {
    let home = Home::new();
    configure(&home, json!({"tools": ["demo.echo", "demo.hang", "demo.write"]}));
    let gateway = Gateway::start(&mut command(&home, &[]));
    (home, gateway)
}

fn add_token(home: &Home, agent: &str) -> String {
    cli::run(home, &["token", "add", agent]).exits(0).stdout.trim().into()
}

fn tools(client: &Client) -> Vec<String> {
    client.list("tools/list", "tools", "name")
}

#[test]
fn each_token_gets_its_agents_tools_on_every_path_and_follows_a_reload() {
    let (home, gateway) = start();
    let token = add_token(&home, "reviewer");
    let connect = |path, era| Client::connect_with(&token, gateway.address, path, era);
    for era in ERAS {
        let reviewer = connect("/mcp", era);
        assert_eq!(tools(&reviewer), ["demo__echo", "demo__write", "demo__hang"]);
        assert_eq!(tools(&connect("/mcp/demo", era)), ["echo", "write", "hang"]);
        assert!(reviewer.list("resources/list", "resources", "uri").is_empty());
        assert_eq!(
            reviewer.result("tools/call", json!({"name": "demo__pid"}))["_meta"]["hermes-mcp/code"],
            "refused"
        );
        assert!(tools(&gateway.client(era)).contains(&"private__echo".into()));
    }
    assert_eq!(connect("/mcp/private", Era::Modern).prepare("tools/list", json!({})).send().status, 404);
    assert_eq!(connect("/metrics", Era::Modern).http("GET").send().status, 403);

    let mut borrowed = gateway.client(Era::Legacy);
    borrowed.token = token.clone();
    assert_eq!(borrowed.prepare("tools/list", json!({})).send().status, 404);

    let single = connect("/mcp/demo", Era::Legacy);
    configure(&home, json!({"tools": ["demo.pid"]}));
    wait_until("the new tools", || tools(&single) == ["pid"]);
    assert_eq!(home.ledger("demo").starts().len(), 1);
}

#[test]
fn removing_a_token_counts_at_once_and_ends_what_is_open() {
    for era in ERAS {
        let (home, gateway) = start();
        let [reviewer, coder] = ["reviewer", "coder"]
            .map(|agent| Client::connect_with(&add_token(&home, agent), gateway.address, "/mcp", era));
        let hanging = Client::connect_with(&reviewer.token, gateway.address, "/mcp", era);
        let hanging = thread::spawn(move || hanging.prepare_call("demo__hang", json!({})).send().messages());
        home.ledger("demo").wait_for_runs("hang", 1);
        let _waiting = reviewer.prepare_call("demo__write", json!({"key": "a"})).send();
        let pending = || cli::run(&home, &["pending", "--json"]).json();
        assert_eq!(pending()[0]["agent"], "reviewer");

        cli::run(&home, &["token", "remove", "reviewer"]).exits(0);
        assert_eq!(reviewer.prepare_call("demo__echo", json!({"text": "hi"})).send().status, 401);
        assert!(hanging.join().unwrap()[0]["error"]["message"].as_str().unwrap().contains("removed"));
        wait_until("the waiting call to go", || pending() == json!([]));
        assert_eq!(coder.call("private__echo", json!({"text": "hi"})), "hi");
    }
}

#[test]
fn a_yes_from_another_terminal_reaches_a_stateless_call_once() {
    let (home, gateway) = start();
    let client = gateway.client(Era::Modern);
    let asked = client.result("tools/call", json!({"name": "demo__write", "arguments": {"key": "a"}}));
    let id = wait_for("the call", || {
        Some(cli::run(&home, &["pending", "--json"]).json()[0]["id"].as_str()?.to_owned())
    });
    cli::run(&home, &["pending", "allow", &id]).exits(0);
    let answers = json!({"hermes-mcp/approval": {"action": "cancel"}});
    let again = json!({"name": "demo__write", "arguments": {"key": "a"}, "inputResponses": answers, "requestState": asked["requestState"]});
    assert_eq!(crate::client::text(&client.result("tools/call", again.clone())), "a");
    assert!(client.reply("tools/call", again).get("error").is_some());
    assert_eq!(home.ledger("demo").runs("write"), 1);
}

#[test]
fn tokens_are_stored_hashed_and_private_and_a_stored_one_still_works() {
    let (home, gateway) = start();
    let file = home.path().join("mcp-agent-tokens.json");
    fs::write(&file, include_str!("stored/agent-tokens-v1.json")).unwrap();
    let token = add_token(&home, "coder");
    assert!(!fs::read_to_string(&file).unwrap().contains(&token[13..]));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let listed = cli::run(&home, &["token", "list", "--json"]).exits(0).json();
    assert_eq!(listed[1], json!({"agent": "reviewer", "created": "2026-01-01T00:00:00Z"}));
    for refused in [["token", "add", "coder"], ["token", "add", "nobody"], ["token", "remove", "nobody"]] {
        cli::run(&home, &refused).exits(2);
    }
    let status = |gateway: &Gateway, token| {
        Client::connect_with(token, gateway.address, "/mcp", Era::Modern)
            .prepare("tools/list", json!({}))
            .send()
            .status
    };
    let stored = "hermes_agent_made-up-for-the-sample";
    assert_eq!([status(&gateway, stored), status(&gateway, "hermes_agent_other")], [200, 401]);
    let for_one = Gateway::start(&mut command(&home, &["--agent", "reviewer"]));
    assert_eq!([status(&for_one, stored), status(&for_one, &token)], [200, 403]);
    fs::write(&file, "{").unwrap();
    assert_eq!(status(&gateway, stored), 401);
}
