//! No list waits for a bad neighbour. The waits are set to outlast a test, so a list that comes has not waited.

use std::fs::File;

use serde_json::{Value, json};

use crate::cli;
use crate::gateway::{Era, Gateway, LEGACY};
use crate::support::{Entry, Home, process, wait_until};

const LISTS: [(&str, &str); 3] = [
    ("prompts/list", "prompts"),
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
];

fn configure(home: &Home, other: Entry) {
    let good = home.server("good").quirks(&["tools=echo", "offers=resources,prompts"]);
    let good = good.set("tools", json!({"resources": false, "prompts": false}));
    let other = other.set("connect_timeout", "1h").tune("backoff_initial", "10m").tune("backoff_max", "10m");
    home.configure_with([good, other], json!({"startup_wait": "1h", "discovery_lock_wait": "1h"}));
}

#[track_caller]
fn greeted(home: &Home) -> Gateway {
    let mut gateway = Gateway::spawn(&mut cli::command(home, &["run"]), Era::Legacy);
    gateway.initialize(LEGACY);
    gateway
}

#[track_caller]
fn counts(gateway: &mut Gateway) -> [usize; 3] {
    LISTS.map(|(method, key)| gateway.request(method, json!({})).result()[key].as_array().unwrap().len())
}

#[track_caller]
fn wait_for_greetings(home: &Home, count: usize) {
    wait_until("the server to be greeted", || home.ledger("other").received("initialize").len() == count);
}

#[test]
fn a_server_that_has_failed_is_not_waited_for_while_it_is_retried() {
    let home = Home::new();
    configure(&home, home.server("other").quirk("exit=1"));
    let mut gateway = greeted(&home);
    assert_eq!(gateway.names(), ["good__echo"]);
    assert_eq!(counts(&mut gateway), [2, 2, 1]);
    assert_eq!(cli::status(&home, "other")["state"], "backoff");
}

#[test]
fn a_server_that_hung_in_an_earlier_launch_is_announced_when_it_comes() {
    for is_killed in [false, true] {
        let home = Home::new();
        let gate = home.gate("handshake");
        configure(&home, home.server("other").quirk("tools=pid").quirk(format!("hold:initialize={gate}")));
        let mut first = greeted(&home);
        wait_for_greetings(&home, 1);
        if is_killed {
            process::kill(first.pid());
            first.wait();
        } else {
            first.close();
        }

        let mut second = greeted(&home);
        assert_eq!(second.names(), ["good__echo"]);
        assert_eq!(counts(&mut second), [2, 2, 1]);
        let lock = File::open(home.path().join(".mcp-discovery.lock")).unwrap();
        cli::wait_for_state(&home, "good", "ready");
        wait_until("the discovery lock to be free", || lock.try_lock().is_ok());

        let call = second.begin_call("other__pid", json!({}));
        gate.open();
        second.follow_changes_until(|names| names == ["good__echo", "other__pid"]);
        second.reply(&call).text();
    }
}

#[test]
fn a_server_whose_listing_cannot_be_cached_is_waited_for_each_time() {
    let home = Home::new();
    let (gate, secret) = (home.gate("handshake"), "correct-horse-battery");
    let other =
        home.server("other").quirk(format!("tools={secret}")).quirk(format!("hold:initialize={gate}"));
    configure(&home, other.set("env", json!({"API_TOKEN": secret})));
    for launch in 1..=2 {
        let mut gateway = greeted(&home);
        let list = gateway.begin("tools/list", json!({}));
        wait_for_greetings(&home, launch);
        cli::wait_for_state(&home, "good", "ready");
        gate.open();
        assert_eq!(gateway.reply(&list).result()["tools"].as_array().unwrap().len(), 2);
        gateway.close();
        gate.close();
    }
}

#[test]
fn the_lists_of_a_server_that_is_still_starting_are_announced_when_they_come() {
    let home = Home::new();
    let gate = home.gate("handshake");
    configure(
        &home,
        home.server("other").quirk("offers=resources,prompts").quirk(format!("hold:initialize={gate}")),
    );
    gate.open();
    Gateway::start(&home).close();
    gate.close();

    let mut gateway = greeted(&home);
    cli::wait_for_state(&home, "good", "ready");
    assert_eq!(counts(&mut gateway), [2, 2, 1]);
    let prompt = gateway.begin("prompts/get", json!({"name": "other__plain"}));
    gate.open();
    gateway.notification("notifications/prompts/list_changed");
    gateway.notification("notifications/resources/list_changed");
    assert_eq!(gateway.reply(&prompt).result()["description"], "A review");
    wait_until("all of its lists", || counts(&mut gateway) == [4, 4, 2]);
}

#[test]
fn a_list_that_is_overdue_is_not_asked_for_again_and_is_announced_when_it_comes() {
    let home = Home::new();
    let gate = home.gate("prompts");
    configure(&home, home.server("other").quirk("offers=prompts").quirk(format!("hold:prompts/list={gate}")));
    let mut gateway = Gateway::start(&home);
    let count = |gateway: &mut Gateway| {
        let prompts: Value = gateway.request("prompts/list", json!({})).result()["prompts"].take();
        prompts.as_array().unwrap().len()
    };
    // With a wait at each of these, the server would be given up on and asked anew before the last.
    for _ in 0..20 {
        assert_eq!(count(&mut gateway), 2);
    }
    assert_eq!(home.ledger("other").received("prompts/list").len(), 1);
    gate.open();
    gateway.notification("notifications/prompts/list_changed");
    assert_eq!(count(&mut gateway), 4);
}

#[test]
fn a_call_that_waits_behind_an_early_one_is_routed_by_the_config_of_its_turn() {
    let home = Home::new();
    let gate = home.gate("handshake");
    let slow = home.server("slow").quirk(format!("hold:initialize={gate}"));
    let settings = json!({"startup_wait": "1h"});
    home.configure_with([home.server("demo"), slow.clone()], settings.clone());
    let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Legacy);
    gateway.initialize(LEGACY);
    gateway.assert_echoes("demo");
    let [early, behind] = ["slow__pid", "demo__write"].map(|tool| gateway.begin_call(tool, json!({})));
    gateway.request("ping", json!({})).result();
    home.configure_with([home.server("demo").set("tools", json!({"exclude": ["write"]})), slow], settings);
    cli::run(&home, &["reload"]).exits(0);
    gate.open();
    gateway.reply(&early).text();
    assert_eq!(gateway.reply(&behind).error()["code"], -32602);
    assert_eq!(home.ledger("demo").runs("write"), 0);
}

#[test]
fn a_launch_counts_against_a_server_only_once_the_client_has_done_more_than_probe() {
    let home = Home::new();
    let gate = home.gate("handshake");
    configure(&home, home.server("other").quirk("tools=pid").quirk(format!("hold:initialize={gate}")));
    let probed = |launches| {
        let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Modern);
        gateway.request("server/discover", json!({})).result();
        wait_for_greetings(&home, launches);
        gateway
    };
    let is_marked = || {
        let files = std::fs::read_dir(home.path().join("cache/hermes-mcp")).unwrap().flatten();
        let mut marks = files.filter(|file| {
            file.file_name()
                .to_str()
                .is_some_and(|name| name.starts_with("other-") && name.ends_with(".unlisted.json"))
        });
        marks.any(|mark| mark.metadata().is_ok_and(|mark| mark.len() > 0))
    };
    probed(1).close();
    assert!(!is_marked());

    let mut second = probed(2);
    let list = second.begin("tools/list", json!({}));
    wait_until("the start to count", is_marked);
    gate.open();
    assert_eq!(second.reply(&list).result()["tools"].as_array().unwrap().len(), 2);
}
