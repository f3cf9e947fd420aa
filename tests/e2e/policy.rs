//! Filters, trust and disabled entries.

use serde_json::json;

use crate::cli;
use crate::gateway::Gateway;
use crate::support::Home;

#[test]
fn filters_choose_tools_by_their_own_names() {
    for (filter, offered) in [
        (json!({"include": ["get.user", "drop"]}), &["demo__get_user", "demo__drop"][..]),
        (json!({"include": "get*"}), &["demo__get_user", "demo__get_team"]),
        (json!({"exclude": ["*.user"]}), &["demo__get_team", "demo__drop"]),
        (json!({"include": ["drop"], "exclude": ["drop"]}), &["demo__drop"]),
        (json!({"include": []}), &[]),
    ] {
        let home = Home::new();
        let entry = home.server("demo").quirk("tools=get.user,get_team,forget.user,drop");
        assert_eq!(
            Gateway::serving(&home, [entry.set("tools", filter.clone())]).names(),
            offered,
            "{filter}"
        );
    }
}

#[test]
fn a_filtered_tool_cannot_be_called() {
    let home = Home::new();
    let mut gateway =
        Gateway::serving(&home, [home.server("demo").set("tools", json!({"exclude": "write"}))]);
    assert_eq!(gateway.call("demo__write", json!({"key": "k"})).error()["code"], -32602);
    assert_ne!(cli::run(&home, &["call", "demo.write", "key=k"]).code, Some(0));
    assert_eq!(home.ledger("demo").runs("write"), 0);
}

#[test]
fn an_untrusted_server_may_read_but_not_write() {
    // A misspelt level must not mean full trust.
    for trust in ["untrusted", "untrustd"] {
        let home = Home::new();
        let mut gateway = Gateway::serving(&home, [home.server("demo").set("trust", trust)]);
        for tool in ["write", "crash_idempotent"] {
            gateway.call(&format!("demo__{tool}"), json!({})).assert_failed("not_approved", &["demo"]);
        }
        assert_eq!(gateway.call("demo__peek", json!({"text": "seen"})).text(), "seen");
        assert_eq!(home.ledger("demo").received("tools/call").len(), 1);
    }
}

#[test]
fn a_disabled_server_is_reported_but_never_started() {
    let home = Home::new();
    let servers = [home.server("off").set("enabled", false), home.server("demo").quirk("tools=echo")];
    let mut gateway = Gateway::serving(&home, servers);
    assert_eq!(gateway.names(), ["demo__echo"]);
    let row = cli::status(&home, "off");
    assert_eq!([&row["state"], &row["status"]], ["disabled", "disabled"]);
    assert_eq!([&row["disabled"], &row["connected"]], [true, false]);
    assert_eq!(home.ledger("off").starts(), [0; 0]);
}
