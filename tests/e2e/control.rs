//! `status`, `restart` and `logs`, which look at and steer running gateways.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::cli::{self, Running, assert_mentions};
use crate::gateway::{Era, Gateway, LEGACY};
use crate::support::{Home, process, wait_until};

/// The process id of the gateway in each row of the status, in ascending order.
#[track_caller]
fn gateways(home: &Home) -> Vec<u32> {
    let rows = cli::run(home, &["status", "--json"]).exits(0).json();
    let pids = rows.as_array().unwrap().iter().map(|row| row["gateway"].clone());
    let mut pids: Vec<u32> = serde_json::from_value(pids.collect()).unwrap();
    pids.sort_unstable();
    pids
}

#[test]
fn status_describes_a_working_server() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("tools=pid,echo")]);
    gateway.assert_echoes("demo");
    let expected = json!({
        "transport": "stdio", "tools": 2, "connected": true, "disabled": false, "status": "connected",
        "state": "ready", "pid": gateway.server_pid("demo"), "protocol_version": LEGACY, "restarts": 0,
        "calls": 2, "breaker": "closed", "gateway": gateway.pid(),
    });
    let row = cli::status(&home, "demo");
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key} in {row}");
    }
    assert!(row["uptime_seconds"].is_number(), "{row}");
    assert_eq!([row.get("last_error"), row.get("next_attempt_seconds")], [None, None]);
    assert!(!row.as_object().unwrap().values().any(Value::is_null), "{row}");
    assert_mentions(&cli::run(&home, &["status"]).exits(0).stdout, &["demo", "ready"]);
}

#[test]
fn status_counts_restarts() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    gateway.call("demo__crash", json!({})).failure();
    let pid = gateway.server_pid("demo");
    let row = cli::status(&home, "demo");
    assert_eq!([&row["restarts"], &row["pid"]], [1, pid]);
}

#[test]
fn status_covers_every_gateway_of_its_home_and_no_other() {
    let (home, elsewhere) = (Home::new(), Home::new());
    home.configure([home.server("demo")]);
    elsewhere.configure([elsewhere.server("demo")]);
    // One user's homes share a runtime folder.
    let mut neighbour = cli::command(&elsewhere, &["run"]);
    let _neighbour = Gateway::connect(neighbour.env("XDG_RUNTIME_DIR", home.scratch()), Era::Legacy);

    let ours = [Gateway::start(&home), Gateway::start(&home)];
    let mut pids = ours.each_ref().map(Gateway::pid);
    pids.sort_unstable();
    assert_eq!(gateways(&home), pids);
}

#[test]
fn with_no_gateway_running_the_commands_exit_3_and_start_nothing() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    assert_eq!(cli::run(&home, &["status", "--json"]).exits(3).json(), json!([]));
    for command in ["restart", "reload"] {
        cli::run(&home, &[command]).exits(3);
    }
    assert_eq!(home.ledger("demo").starts(), [0; 0]);
}

#[test]
fn the_socket_of_a_killed_gateway_is_passed_over() {
    let home = Home::new();
    let mut killed = Gateway::serving(&home, [home.server("demo")]);
    assert_eq!(gateways(&home), [killed.pid()]);
    process::kill(killed.pid());
    killed.wait();
    assert_eq!(cli::run(&home, &["status", "--json"]).exits(3).json(), json!([]));

    let successor = Gateway::start(&home);
    assert_eq!(gateways(&home), [successor.pid()]);
}

#[test]
fn a_home_too_long_for_a_socket_address_works() {
    let home = Home::at(&["a-folder-with-a-long-name"; 10].join("/"));
    home.configure([home.server("demo")]);
    for runtime_folder in [true, false] {
        let command = |args| {
            let mut command = cli::command(&home, args);
            if !runtime_folder {
                command.env_remove("XDG_RUNTIME_DIR");
            }
            command
        };
        let mut gateway = Gateway::connect(&mut command(&["run"]), Era::Legacy);
        let rows = cli::finish(&mut command(&["status", "--json"])).exits(0).json();
        assert_eq!(rows[0]["gateway"], gateway.pid());
        gateway.close();
    }
}

#[test]
fn restart_replaces_the_named_server_or_all() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("one"), home.server("two")]);
    let [one, two] = ["one", "two"].map(|name| gateway.server_pid(name));

    cli::run(&home, &["restart", "one"]).exits(0);
    let second = gateway.server_pid("one");
    assert_ne!(second, one);
    gateway.assert_undisturbed(&home, "two");

    cli::run(&home, &["restart"]).exits(0);
    assert_ne!(gateway.server_pid("one"), second);
    assert_ne!(gateway.server_pid("two"), two);
    assert!(![one, two, second].into_iter().any(process::is_alive));
}

#[test]
fn restart_of_an_unknown_server_is_a_usage_error() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    assert_mentions(&cli::run(&home, &["restart", "absent"]).exits(2).stderr, &["absent"]);
    gateway.assert_undisturbed(&home, "demo");
}

#[test]
fn logs_shows_stderr_after_the_gateway_has_gone() {
    let home = Home::new();
    Gateway::serving(&home, [home.server("demo").quirk("stderr=warming up%0A")]).close();
    assert_mentions(&cli::run(&home, &["logs", "demo"]).exits(0).stdout, &["warming up"]);
}

#[test]
fn logs_follows_new_lines() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("stderr=warming up%0A")]);
    wait_until("the log", || home.path().join("logs/mcp/demo.log").exists());
    let output = home.scratch().join("followed");
    let _follower =
        Running::spawn(cli::command(&home, &["logs", "demo", "-f"]).stdout(File::create(&output).unwrap()));
    let shown = |text| fs::read_to_string(&output).unwrap().contains(text);

    wait_until("the old line", || shown("warming up"));
    gateway.call("demo__stderr", json!({"text": "something new"})).text();
    wait_until("the new line", || shown("something new"));
}
