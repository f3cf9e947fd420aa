//! Tools that are known from an earlier run, and servers that start on their first call.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::cli;
use crate::gateway::Gateway;
use crate::support::{Entry, Home};

/// Runs a gateway once, which leaves the server's listing in the cache.
#[track_caller]
fn warm(home: &Home, entry: Entry) {
    Gateway::serving(home, [entry]).close();
    assert_eq!(home.ledger("demo").starts().len(), 1);
}

#[track_caller]
fn cache_files(home: &Home) -> Vec<PathBuf> {
    let files = fs::read_dir(home.path().join("cache/hermes-mcp")).expect("a cache folder");
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty(), "nothing was cached");
    files
}

#[test]
fn a_lazy_server_starts_once_for_all_its_first_calls() {
    let home = Home::new();
    warm(&home, home.server("demo").quirk("tools=pid").set("lazy", true));
    let mut gateway = Gateway::start(&home);
    assert_eq!(gateway.names(), ["demo__pid"]);
    assert_eq!(cli::status(&home, "demo")["state"], "dormant");
    assert_eq!(home.ledger("demo").starts().len(), 1);

    let calls = [(); 8].map(|()| gateway.begin_call("demo__pid", json!({})));
    let pids = calls.map(|call| gateway.reply(&call).text());
    let starts = home.ledger("demo").starts();
    assert_eq!(starts.len(), 2);
    assert!(pids.iter().all(|pid| *pid == starts[1].to_string()), "{pids:?}");
}

#[test]
fn with_no_startup_wait_cached_tools_are_still_in_the_first_listing() {
    let home = Home::new();
    let cached = || home.server("demo").quirk("tools=pid").set("lazy", true);
    warm(&home, cached());
    let silent = home.server("silent").quirk("on:initialize=ignore");
    home.configure_with([cached(), silent], json!({"startup_wait": 0}));
    assert_eq!(Gateway::start(&home).names(), ["demo__pid"]);
}

#[test]
fn known_tools_are_offered_and_calls_held_while_the_server_starts() {
    let home = Home::new();
    let gate = home.gate("handshake");
    gate.open();
    warm(&home, home.server("demo").quirk("tools=echo").quirk(format!("hold:initialize={gate}")));

    gate.close();
    let mut gateway = Gateway::start(&home);
    let call = gateway.begin_call("demo__echo", json!({"text": "held"}));
    assert_eq!(gateway.names(), ["demo__echo"]);
    assert_eq!(cli::status(&home, "demo")["state"], "connecting");
    gate.open();
    assert_eq!(gateway.reply(&call).text(), "held");
}

#[test]
fn a_stale_listing_is_corrected_when_the_server_connects() {
    let home = Home::new();
    let mut first = Gateway::serving(&home, [home.server("demo").quirk("tools=grow,echo").set("lazy", true)]);
    first.call("demo__grow", json!({"name": "fleeting"})).text();
    first.wait_for_tool("demo__fleeting");
    first.close();

    let mut second = Gateway::start(&home);
    assert_eq!(second.names(), ["demo__grow", "demo__echo", "demo__fleeting"]);
    second.assert_echoes("demo");
    second.follow_changes_until(|names| names == ["demo__grow", "demo__echo"]);
}

#[test]
fn other_launch_settings_do_not_share_a_listing() {
    let home = Home::new();
    warm(&home, home.server("demo").quirk("tools=old").set("lazy", true));
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("tools=new").set("lazy", true)]);
    assert_eq!(gateway.names(), ["demo__new"]);
}

#[test]
fn a_wider_filter_is_served_from_the_same_listing() {
    let home = Home::new();
    let entry = home.server("demo").quirk("tools=a,b").set("lazy", true);
    warm(&home, entry.clone().set("tools", json!({"include": "a"})));
    assert_eq!(Gateway::serving(&home, [entry]).names(), ["demo__a", "demo__b"]);
    assert_eq!(home.ledger("demo").starts().len(), 1);
}

#[test]
fn a_damaged_cache_counts_as_empty() {
    let home = Home::new();
    warm(&home, home.server("demo").quirk("tools=echo").set("lazy", true));
    for file in cache_files(&home) {
        fs::write(file, r#"{"tools": [{"na"#).unwrap();
    }
    assert_eq!(Gateway::start(&home).names(), ["demo__echo"]);
    assert_eq!(home.ledger("demo").starts().len(), 2);
}

#[test]
fn the_cache_holds_no_secret() {
    let home = Home::new();
    warm(&home, home.server("demo").set("env", json!({"API_TOKEN": "correct-horse-battery"})));
    for file in cache_files(&home) {
        assert!(!fs::read_to_string(file).unwrap().contains("correct-horse-battery"));
    }
}
