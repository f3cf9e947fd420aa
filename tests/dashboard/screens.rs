//! What the screens show.

use std::fs;

use rustix::process::Signal;

use super::*;

#[test]
fn an_empty_home_says_how_to_begin() {
    let home = Home::new();
    let dashboard = Dashboard::start(&home);
    dashboard.get("/").says(200, &["No servers yet", "hermes-mcp wrap"]);
    dashboard.get("/calls").says(200, &["No calls yet"]);
    dashboard.get("/call?id=1").says(404, &["no call 1"]);
    dashboard.get("/server?server=x").says(404, &["no server 'x'"]);
    dashboard.get("/server").says(400, &["is missing"]);
    home.configure_with([], json!({"history": "off"}));
    dashboard.get("/calls").says(200, &["The history is off"]);
}

#[test]
fn looking_shows_every_gateway_and_starts_nothing() {
    let home = Home::new();
    let broken = home.server("broken").quirks(&["exit=1", "stderr=KEY is not set%0A"]);
    let (mut gateway, mut wrapped) = (Gateway::serving(&home, [home.server("demo"), broken]), wrapped(&home));
    gateway.call("demo__stderr", json!({"text": "a line of the log"}));
    wrapped.call("fail", json!({"text": "no"}));
    let dashboard = Dashboard::start(&home);
    cli::wait_for_state(&home, "broken", "parked");

    dashboard.wait_for("/", "1 down");
    dashboard.wait_for("/", "KEY is not set");
    dashboard.wait_for("/", "wrapped for Codex");
    dashboard.wait_for("/", "24 hours 2 1 failed");
    dashboard.wait_for("/server?server=demo", "a line of the log").says(200, &["Answers with the text"]);
    dashboard.wait_for("/server?server=own", "Answers with the process id");
    dashboard.wait_for("/tool?server=demo&tool=arguments", "count integer");
    gateway.close();
    dashboard.get("/server?server=demo").says(200, &["not running", "Answers with the text"]);
    assert_eq!(home.ledger("demo").starts().len(), 1);
}

#[test]
fn calls_are_filtered_by_the_address_and_followed_past_a_clearing() {
    let home = home_with(json!({"history": "full"}));
    let (mut gateway, dashboard) = (Gateway::start(&home), Dashboard::start(&home));
    let count = |query: &str| dashboard.get(&format!("/calls?{query}")).addresses("href", "/call").len();
    gateway.call("demo__fail", json!({"text": "it went wrong"}));
    wait_until("the first call", || count("failed=1") == 1);
    (0..100).for_each(|_| gateway.assert_echoes("demo"));
    wait_until("all calls", || count("tool=ec*&server=demo&since=1h") == 100);
    assert_eq!(
        ["failed=1", "tool=other", "agent=nobody", "before=3", "since=2099-01-01"].map(count),
        [1, 0, 0, 2, 0]
    );

    let older = dashboard.get("/calls").addresses("href", "/calls").pop().unwrap();
    let first = dashboard.visit("GET", &older, "").addresses("href", "/call");
    assert_eq!(first.len(), 1);
    dashboard.visit("GET", &first[0], "").says(200, &["demo.fail", "tool_error", "it went wrong"]);
    dashboard.get("/calls?since=soon").says(200, &["not a time such as"]);

    dashboard.get("/").says(200, &["101 calls"]);
    cli::run(&home, &["history", "clear"]).exits(0);
    gateway.assert_echoes("demo");
    dashboard.wait_for("/", " 1 call ");
    assert_eq!(["", "failed=1"].map(count), [1, 0]);
}

#[test]
fn what_cannot_be_read_is_named_and_costs_nothing_else() {
    let home = home_with(json!({"history": "off"}));
    let (mut gateway, stopped) = (Gateway::start(&home), wrapped(&home));
    gateway.assert_echoes("demo");
    let folder = home.path().join("mcp-history");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("history.db"), "no database".repeat(100)).unwrap();
    fs::write(folder.join("dropped-0-disk-12"), "").unwrap();
    support::process::freeze(stopped.pid());
    let dashboard = Dashboard::start(&home);
    let page = dashboard.wait_for("/", "demo ready");
    support::process::signal(stopped.pid(), Signal::CONT);
    page.says(200, &["dropped 12 records", "Cannot use the history", "did not answer"]);

    home.save("mcp_servers: [");
    dashboard.wait_for("/", "demo ready").says(200, &["config.yaml"]);
}
