//! `ask`: the client and `pending` may both answer, and the first answer counts.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::support::{wait_for, wait_until};

const ELICIT: &str = "elicitation/create";

fn asking_home() -> Home {
    home_with(json!({"rules": [{"ask": ["demo.write", "demo.ask"]}], "agents": {"coder": {}}}))
}

fn askable(home: &Home, era: Era) -> Gateway {
    let mut gateway = Gateway::spawn(&mut cli::command(home, &["run"]), era);
    gateway.greet_as("tests", json!({"elicitation": {}}));
    gateway
}

fn pending(home: &Home) -> Vec<Value> {
    cli::run(home, &["pending", "--json"]).exits(0).json().as_array().unwrap().clone()
}

fn waiting_id(home: &Home) -> String {
    wait_for("a waiting call", || Some(pending(home).first()?["id"].as_str()?.into()))
}

#[test]
fn a_call_waits_for_another_terminal_and_holds_up_no_other() {
    let home = asking_home();
    let mut gateway = gateway(&home, &["--agent", "coder"]);
    let [first, second] = ["a", "b\x1b[2J"].map(|key| gateway.begin_call("demo__write", json!({"key": key})));
    gateway.assert_echoes("demo");
    let calls = pending(&home);
    let shown = ["agent", "server", "tool", "arguments"].map(|key| calls[0][key].clone());
    assert_eq!(json!(shown), json!(["coder", "demo", "write", {"key": "a"}]));
    assert!(!cli::run(&home, &["pending"]).stdout.contains('\x1b'));
    let [allowed, denied] = [0, 1].map(|at| calls[at]["id"].as_str().unwrap());

    cli::run(&home, &["pending", "deny", denied]).exits(0);
    gateway.reply(&second).assert_failed("not_approved", &["meets the rule {ask:", "did not approve"]);
    assert_eq!(home.ledger("demo").runs("write"), 0);
    cli::run(&home, &["pending", "allow", allowed]).exits(0);
    assert_eq!(gateway.reply(&first).text(), "a");
    for id in [allowed, denied] {
        cli::assert_mentions(&cli::run(&home, &["pending", "allow", id]).exits(1).stderr, &["is waiting"]);
    }
    assert_eq!((pending(&home).len(), home.ledger("demo").runs("write")), (0, 1));
}

#[test]
fn waiting_calls_are_listed_in_the_order_in_which_they_came() {
    let home = asking_home();
    let mut gateway = gateway(&home, &[]);
    let keys: Vec<_> = (0..40).map(|number| format!("{number} {}", "word ".repeat(200))).collect();
    for key in &keys {
        gateway.begin_call("demo__write", json!({"key": key}));
    }
    gateway.assert_echoes("demo");
    let listed: Vec<_> = pending(&home).iter().map(|call| call["arguments"]["key"].clone()).collect();
    assert_eq!(listed, keys);
}

#[test]
fn the_clients_answer_counts_if_it_is_first_and_clear() {
    let home = asking_home();
    let mut gateway = askable(&home, Era::Legacy);
    for (action, runs) in [("decline", 0), ("accept", 1), ("cancel", 2)] {
        let call = gateway.begin_call("demo__write", json!({"key": action}));
        let (question, id) = (gateway.question(ELICIT), waiting_id(&home));
        gateway.answer(question, json!({"action": action}));
        if action == "cancel" {
            gateway.assert_echoes("demo");
            cli::run(&home, &["pending", "allow", &id]).exits(0);
        }
        gateway.reply(&call);
        cli::run(&home, &["pending", "allow", &id]).exits(1);
        assert_eq!(home.ledger("demo").runs("write"), runs);
    }
}

#[test]
fn of_codex_only_a_persons_choice_is_an_answer() {
    let home = asking_home();
    let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Legacy);
    gateway.greet_as("codex-mcp-client", json!({"elicitation": {}}));
    let chosen = |choice| json!({"action": "accept", "content": {"decision": choice}});
    let its_own = [json!({"action": "decline"}), json!({"action": "accept", "content": {}})];
    for (answer, is_choice) in
        its_own.map(|it| (it, false)).into_iter().chain(["Deny", "Allow"].map(|it| (chosen(it), true)))
    {
        let call = gateway.begin_call("demo__write", json!({"key": "a"}));
        let (question, id) = (gateway.question(ELICIT), waiting_id(&home));
        gateway.answer(question, answer);
        gateway.assert_echoes("demo");
        gateway.assert_echoes("demo");
        cli::run(&home, &["pending", "deny", &id]).exits(is_choice.into());
        gateway.reply(&call);
    }
    assert_eq!(home.ledger("demo").runs("write"), 1);
}

#[test]
fn an_answer_from_elsewhere_takes_the_question_back_and_the_server_can_still_ask() {
    for era in ["legacy", "modern"] {
        let home = Home::new();
        let server = home.server("demo").quirk(format!("era={era}"));
        home.configure_with([server], json!({"rules": [{"ask": "demo.ask"}]}));
        let mut gateway = askable(&home, Era::Legacy);
        let call = gateway.begin_call("demo__ask", json!({}));
        let ours = gateway.question(ELICIT);
        cli::run(&home, &["pending", "allow", &waiting_id(&home)]).exits(0);
        assert_eq!(gateway.notification("notifications/cancelled")["requestId"], ours);
        let theirs = gateway.question(ELICIT);
        gateway.answer(ours, json!({"action": "decline"}));
        gateway.answer(theirs, json!({"action": "accept", "content": {"name": "given"}}));
        assert!(gateway.reply(&call).text().contains("given"));
    }
}

#[test]
fn a_stateless_client_is_asked_by_its_result_and_a_late_answer_changes_nothing() {
    let home = asking_home();
    let mut gateway = askable(&home, Era::Modern);
    for (first, late, runs) in [
        (None, "decline", 0),
        (Some("deny"), "accept", 0),
        (None, "accept", 1),
        (Some("allow"), "decline", 2),
    ] {
        let asked = gateway.call("demo__write", json!({"key": "a"})).result();
        let (key, id) =
            (asked["inputRequests"].as_object().unwrap().keys().next().unwrap(), waiting_id(&home));
        let message = asked["inputRequests"][key]["params"]["message"].as_str().unwrap();
        cli::assert_mentions(message, &["'write'", "{ask:", r#"{"key":"a"}"#]);
        first.map(|answer| cli::run(&home, &["pending", answer, &id]).exits(0));
        let answers = json!({key: {"action": late}});
        let again = json!({"name": "demo__write", "arguments": {"key": "a"}, "inputResponses": answers, "requestState": asked["requestState"]});
        gateway.request("tools/call", again.clone()).result();
        gateway.request("tools/call", again).error();
        assert_eq!(home.ledger("demo").runs("write"), runs);
    }
}

#[test]
fn a_call_is_refused_without_an_answer_in_time_also_when_wrapped() {
    let home =
        home_with(json!({"rules": [{"ask": "*.write"}], "defaults": {"elicitation": {"timeout": "100ms"}}}));
    let server = support::fixture().display().to_string();
    for flags in [&["--server", "demo"][..], &["--client", "codex", "--wrapped", "theirs", "--", &server]] {
        let mut gateway = gateway(&home, flags);
        gateway
            .call("write", json!({"key": "a"}))
            .assert_failed("not_approved", &["nobody answered in time"]);
        assert!(pending(&home).is_empty());
    }
    assert_eq!(home.ledger("demo").runs("write"), 0);
}

#[test]
fn a_cancelled_call_stops_waiting_and_a_restart_of_the_server_does_not_end_the_wait() {
    let home = asking_home();
    let mut gateway = gateway(&home, &[]);
    let call = gateway.begin_call("demo__write", json!({"key": "a"}));
    let id = waiting_id(&home);
    gateway.cancel(&call);
    wait_until("the call to go", || pending(&home).is_empty());
    cli::run(&home, &["pending", "allow", &id]).exits(1);

    let call = gateway.begin_call("demo__write", json!({"key": "b"}));
    gateway.call("demo__crash", json!({})).assert_failed("outcome_unknown", &[]);
    cli::run(&home, &["pending", "allow", &waiting_id(&home)]).exits(0);
    assert_eq!((gateway.reply(&call).text(), home.ledger("demo").runs("write")), ("b".into(), 1));
}

#[test]
fn a_flood_of_waiting_calls_leaves_room_for_the_others() {
    let home = asking_home();
    let mut gateway = gateway(&home, &[]);
    (0..256).for_each(|_| _ = gateway.begin_call("demo__write", json!({"key": "a"})));
    gateway.call("demo__write", json!({"key": "a"})).assert_failed("overloaded", &["256 others"]);
    gateway.assert_echoes("demo");
}

#[test]
fn the_call_command_waits_too_and_watch_shows_it() {
    let home = asking_home();
    let mut watch =
        cli::Running::spawn(cli::command(&home, &["pending", "--watch", "--json"]).stdout(Stdio::piped()));
    let mut call = cli::Running::spawn(&mut cli::command(&home, &["call", "demo.write", "key=a"]));
    let line = BufReader::new(watch.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let shown: Value = serde_json::from_str(&line).unwrap();
    cli::run(&home, &["status"]).exits(3);
    cli::run(&home, &["pending", "allow", shown["id"].as_str().unwrap()]).exits(0);
    assert!(call.wait().success());
    cli::run(&home, &["call", "demo.write", "key=b", "--yes"]).exits(0);
    assert_eq!(home.ledger("demo").runs("write"), 2);
}

#[test]
fn on_a_terminal_watch_asks_and_what_was_typed_before_answers_nothing() {
    let home = asking_home();
    let mut watch = terminal::Terminal::start(cli::command(&home, &["pending", "--watch"]), 100);
    watch.answer("Watching for calls", "y\ny");
    let mut gateway = gateway(&home, &[]);
    gateway.assert_echoes("demo");
    let call = gateway.begin_call("demo__write", json!({"key": "a"}));
    watch.answer("Allow it?", "n\n");
    gateway.reply(&call).assert_failed("not_approved", &[]);
    let call = gateway.begin_call("demo__write", json!({"key": "b"}));
    watch.answer_after(r#"{"key":"b"}"#, "Allow it?", "maybe\n");
    watch.answer("Please answer y or n.", "y\n");
    assert_eq!(gateway.reply(&call).text(), "b");
}

#[test]
fn a_waiting_call_ends_when_a_reload_denies_it() {
    let home = asking_home();
    let mut gateway = gateway(&home, &[]);
    let [denied, spared] = ["a", "b"].map(|key| gateway.begin_call("demo__write", json!({"key": key})));
    gateway.assert_echoes("demo");
    let rules = json!([{"deny": "demo.write", "when": {"key": "a"}}]);
    home.configure_with([home.server("demo")], json!({"rules": rules}));
    gateway.reply(&denied).assert_failed("not_approved", &["the rules have changed"]);
    cli::run(&home, &["pending", "allow", &waiting_id(&home)]).exits(0);
    assert_eq!(gateway.reply(&spared).text(), "b");
}
