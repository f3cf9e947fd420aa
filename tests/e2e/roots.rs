//! A stateless client's roots, on their way to a handshake-era server.

use serde_json::json;

use crate::cli;
use crate::gateway::{Era, Gateway};
use crate::support::Home;

fn client(home: &Home, args: &[&str], has_roots: bool) -> Gateway {
    let mut gateway = Gateway::spawn(&mut cli::command(home, args), Era::Modern);
    gateway.greet_as("e2e", if has_roots { json!({"roots": {}}) } else { json!({}) });
    gateway
}

#[test]
fn each_call_finds_the_roots_that_the_client_has_then() {
    for (args, tool) in [(&["run"][..], "demo__roots"), (&["run", "--server", "demo"], "roots")] {
        let home = Home::new();
        home.configure([home.server("demo").quirks(&["follows_roots", "tools=roots"])]);
        let mut gateway = client(&home, args, true);
        for root in ["file:///first", "file:///first", "file:///second"] {
            assert_eq!(gateway.call_within(root, tool).text_as_json(), json!([{"uri": root}]));
        }
        let ledger = home.ledger("demo");
        assert_eq!(ledger.received("notifications/roots/list_changed").len(), 1);
        assert!(ledger.lines().iter().all(|line| !line.contains("hermes-mcp/roots")));
    }
}

#[test]
fn the_client_is_asked_only_once_for_servers_that_have_no_use_for_roots() {
    let home = Home::new();
    home.configure([home.server("old"), home.server("new").quirk("era=modern")]);
    let mut gateway = client(&home, &["run"], true);
    gateway.tools();
    gateway.assert_echoes("new");
    gateway.call_within("file:///project", "old__pid").text();
    gateway.assert_echoes("old");
}

#[test]
fn a_client_that_declares_no_roots_gives_none() {
    let home = Home::new();
    home.configure([home.server("demo").quirks(&["follows_roots", "tools=roots"])]);
    assert_eq!(client(&home, &["run"], false).call("demo__roots", json!({})).text(), "null");
    assert_eq!(home.ledger("demo").received("initialize")[0]["params"]["capabilities"], json!({}));
}
