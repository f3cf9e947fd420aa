//! What is recorded, by whom, and how it is found again.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use hermes_mcp::{Caller, Config, Hub};

use super::*;
use crate::support::{UNMANAGED, fixture, process};

#[test]
fn each_call_is_there_with_its_agent_and_outcome() {
    for era in [Era::Legacy, Era::Modern] {
        let home = home_with(json!({}));
        let mut gateway = client(&home, "some-agent", era, &[]);
        gateway.call("demo__sleep", json!({"ms": 30, "text": "hi"}));
        gateway.call("demo__fail", json!({"text": "no"}));
        gateway.call("demo__reject", json!({"code": 7, "text": "no"}));
        gateway.call("nowhere", json!({}));
        gateway.call("demo__crash", json!({}));
        let (hanging, pid) = (gateway.begin_call("demo__hang", json!({})), gateway.pid());
        home.ledger("demo").wait_for_runs("hang", 1);
        gateway.cancel(&hanging);
        gateway.close();

        let calls = history(&home, &[]);
        assert_eq!(column(&calls, "tool"), json!(["sleep", "fail", "reject", "nowhere", "crash", "hang"]));
        assert_eq!(column(&calls, "server"), json!(["demo", "demo", "demo", null, "demo", "demo"]));
        assert_eq!(
            column(&calls, "outcome"),
            json!(["ok", "tool_error", "server_error", "unknown_tool", "outcome_unknown", "cancelled"])
        );
        assert!(calls.iter().all(|call| call["agent"] == "some-agent" && call["gateway"] == pid));
        assert!(calls[0]["duration_ms"].as_f64().unwrap() >= 30.0);
        assert_eq!(calls[0]["arguments_bytes"], r#"{"ms":30,"text":"hi"}"#.len());
        assert!(calls[0]["result_bytes"].as_u64().unwrap() > 2);
        calls[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        cli::assert_mentions(
            &cli::run(&home, &["history", "show", "5"]).exits(0).stdout,
            &["demo.crash", "was lost"],
        );
    }
}

#[test]
fn a_call_with_questions_is_one_record_also_if_its_client_never_comes_back() {
    let home = home_with(json!({}));
    let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Modern);
    gateway.greet_as("agent", json!({"elicitation": {}}));
    let asked = gateway.call("demo__ask", json!({})).result();
    let answers =
        json!({asked["inputRequests"].as_object().unwrap().keys().next().unwrap(): {"action": "decline"}});
    let again = json!({"name": "demo__ask", "arguments": {}, "inputResponses": answers, "requestState": asked["requestState"]});
    gateway.request("tools/call", again).text();
    gateway.call("demo__ask", json!({})).result();
    gateway.close();
    assert_eq!(column(&history(&home, &[]), "outcome"), json!(["ok", "unanswered"]));
}

#[test]
fn every_kind_of_gateway_writes_to_the_one_history() {
    let home = home_with(json!({"linger": "1ms"}));
    let server = fixture().display().to_string();
    let kinds: [(_, &[_], _); 4] = [
        ("shared", &["--shared"], "demo__echo"),
        ("single", &["--server", "demo"], "echo"),
        ("bare", &["--", &server], "echo"),
        ("wrapped", &["--client", "codex", "--wrapped", "theirs", "--", &server], "echo"),
    ];
    for (count, (name, flags, tool)) in kinds.into_iter().enumerate() {
        let mut gateway = client(&home, name, Era::Legacy, flags);
        gateway.call(tool, json!({"text": "hi"})).text();
        gateway.close();
        wait_for_calls(&home, count + 1);
    }
    cli::run(&home, &["call", "demo.echo", "text=hi"]).exits(0);
    let calls = history(&home, &[]);
    let states_of_call =
        "SELECT count(*) FROM states WHERE gateway = (SELECT gateway FROM calls WHERE id = 5)";
    assert_eq!(database(&home).query_row(states_of_call, [], |row| row.get::<_, i64>(0)), Ok(0));
    assert_eq!(column(&calls, "agent"), json!(["shared", "single", "bare", "wrapped", "hermes-mcp"]));
    assert_eq!(column(&calls, "server"), json!(["demo", "demo", "fixture", "theirs", "demo"]));
    cli::run(&home, &["stop"]);
}

#[test]
fn gateways_that_write_at_once_lose_nothing_and_a_killed_one_keeps_what_it_wrote() {
    let home = home_with(json!({}));
    let mut gateways: Vec<_> = (0..6).map(|_| Gateway::start(&home)).collect();
    (0..50).for_each(|_| gateways.iter_mut().for_each(|gateway| gateway.assert_echoes("demo")));
    wait_for_calls(&home, 300);
    gateways.iter().for_each(|gateway| process::kill(gateway.pid()));
    echo_and_leave(&home, 1);
    assert_eq!(history(&home, &["-n", "1000"]).len(), 301);
}

#[test]
fn filters_narrow_the_list_and_are_text() {
    let home = Home::new();
    home.configure([home.server("demo"), home.server("o'ther")]);
    let mut first = client(&home, "first\x1b[31m", Era::Legacy, &[]);
    first.call("demo__echo", json!({"text": "a"}));
    first.call("demo__fail", json!({"text": "b"}));
    first.close();
    let mut second = client(&home, "second", Era::Legacy, &["--server", "o'ther"]);
    second.call("echo", json!({"text": "c"}));
    second.close();
    database(&home).execute("UPDATE calls SET time = time - 7200000 WHERE id = 1", []).unwrap();

    for (flags, ids) in [
        (&["--server", "o'ther"][..], json!([3])),
        (&["--server", "' OR 1=1 --"], json!([])),
        (&["--tool", "echo"], json!([1, 3])),
        (&["--tool", "demo.*"], json!([1, 2])),
        (&["--agent", "second"], json!([3])),
        (&["--failed"], json!([2])),
        (&["--since", "1h"], json!([2, 3])),
        (&["--since", "2001-01-01", "-n", "2"], json!([2, 3])),
        (&["--since", "2999-01-01T00:00:00Z"], json!([])),
        (&["--since", "3 days", "--tool", "echo", "--server", "demo"], json!([1])),
    ] {
        assert_eq!(column(&history(&home, flags), "id"), ids, "{flags:?}");
    }
    assert!(!cli::run(&home, &["history"]).exits(0).stdout.contains('\x1b'));
    cli::assert_mentions(&cli::run(&home, &["history", "--since", "soon"]).exits(2).stderr, &["such as 30m"]);
    cli::assert_mentions(&cli::run(&home, &["history", "show", "9"]).exits(2).stderr, &["no call 9"]);
}

#[test]
fn following_shows_each_call_once_also_across_a_clear() {
    let home = home_with(json!({}));
    let mut follower =
        cli::Running::spawn(cli::command(&home, &["history", "-f", "--json"]).stdout(Stdio::piped()));
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["tool"].clone();
    let mut gateway = Gateway::start(&home);
    for tool in ["echo", "pid", "env"] {
        gateway.call(&format!("demo__{tool}"), json!({"text": "hi"}));
        assert_eq!(next(), tool);
    }
    cli::run(&home, &["history", "clear"]).exits(0);
    gateway.call("demo__fail", json!({"text": "hi"}));
    assert_eq!(next(), "fail");
    assert_eq!(column(&history(&home, &[]), "tool"), json!(["fail"]));
}

#[tokio::test]
async fn a_library_host_opts_in_and_each_profile_has_its_own() {
    let (one, other) = (home_with(json!({})), home_with(json!({})));
    let config = |home: &Home| Config::loader().home(home.path()).environment([UNMANAGED]).load().unwrap();
    let use_once = async |hub: Hub, name| {
        hub.call_as(Caller::new().client(name), "mcp__demo__pid", json!({})).await.unwrap();
        hub.shutdown().await;
    };
    use_once(Hub::builder(config(&one)).start().unwrap(), "unrecorded").await;
    assert!(!folder(&one).exists());

    let hub = Hub::builder(config(&one)).history().start().unwrap();
    use_once(hub.scope(config(&other)), "guest").await;
    use_once(hub, "host").await;
    assert_eq!(column(&history(&one, &[]), "agent"), json!(["host"]));
    assert_eq!(column(&history(&other, &[]), "agent"), json!(["guest"]));
}

#[test]
fn a_stored_history_of_version_1_opens_whole_and_takes_more() {
    let home = home_with(json!({"history_max_age": 0}));
    std::fs::create_dir(folder(&home)).unwrap();
    database(&home).execute_batch(include_str!("stored/history-v1.sql")).unwrap();
    echo_and_leave(&home, 1);
    assert_eq!(
        cli::run(&home, &["history", "show", "7", "--json"]).exits(0).json(),
        json!({
            "id": 7, "time": "2026-01-01T00:00:00.000Z", "agent": "reviewer", "server": "files", "tool": "read_file",
            "outcome": "tool_error", "duration_ms": 1.5, "client": "claude-code", "gateway": 42, "arguments_bytes": 12,
            "result_bytes": 29, "error": null, "arguments": {"path": "a"}, "result": {"content": [], "isError": true},
        })
    );
    assert_eq!(column(&history(&home, &[]), "id"), json!([7, 8]));
    let stats = cli::run(&home, &["stats", "--json", "--server", "files"]).exits(0).json();
    assert_eq!((&stats[0]["tokens"], &stats[0]["restarts"]), (&json!(80), &json!(1)));
}
