//! A sandbox is kept when an entry is wrapped, imported or connected.

use serde_json::{Value, json};

use crate::user::*;

const FILE: &str = ".cursor/mcp.json";

fn with_entry(entry: Value) -> User {
    let user = User::new();
    user.write_json(FILE, json!({"mcpServers": {"a": entry}}));
    user
}

fn flags(user: &User) -> String {
    let words = words(&user.content(FILE)["mcpServers"]["a"]);
    words.into_iter().skip(6).take_while(|word| word != "--").collect::<Vec<_>>().join(" ")
}

#[test]
fn wrap_tests_the_server_confined_and_undo_takes_one_step_back() {
    let user = with_entry(sample_server("a"));
    let original = user.content(FILE);
    assert_has(&user.run("wrap cursor --yes --allow-read absent", 1), &["does not exist"]);
    assert_eq!(user.content(FILE), original);

    user.run("wrap cursor --yes", 0);
    let wrapped = user.content(FILE);
    assert_has(&user.run("wrap cursor --yes --allow-write . --no-network", 0), &["confine a"]);
    assert_eq!(flags(&user), "--sandbox --allow-write . --no-network");
    let mut gateway = user.start(&user.content(FILE)["mcpServers"]["a"]);
    assert!(!gateway.names().is_empty());
    assert_has(&user.run("status", 0), &["a: confined to a sandbox: writes ~/project; no network"]);
    gateway.close();
    assert_has(&user.run("wrap cursor --yes --sandbox", 0), &["confined with other grants"]);

    // With the file changed since, it is put back key by key.
    user.edit(FILE, &["other"], json!(1));
    for before in [wrapped, original] {
        user.run("wrap cursor --undo", 0);
        assert_eq!(user.content(FILE)["mcpServers"], before["mcpServers"]);
    }
}

#[test]
fn wrap_turns_an_entrys_own_key_into_flags() {
    let user = with_entry(json!({"command": "c", "sandbox": {"read": "/a", "network": ["a.test"]}}));
    user.run("wrap cursor --yes --no-test", 0);
    assert_eq!(flags(&user), "--sandbox --allow-read /a --allow-net a.test");
}

#[test]
fn import_keeps_it_and_connect_does_not_trade_it_for_less() {
    let user = with_entry(sample_server("a"));
    user.run("wrap cursor --yes --no-network", 0);
    user.run("import --yes --no-test", 0);
    assert_eq!(user.content(".hermes/config.yaml")["mcp_servers"]["a"]["sandbox"], json!({"network": false}));

    for wider in [json!(false), json!(true), json!({"network": false, "read": ["/"]})] {
        user.edit(".hermes/config.yaml", &["mcp_servers", "a", "sandbox"], wider);
        assert_has(&user.run("connect cursor --yes --no-test", 0), &["`sandbox`"]);
        assert_eq!(flags(&user), "--sandbox --no-network");
    }
}

#[test]
fn import_drops_neither_an_empty_nor_a_misspelt_one() {
    let user = User::new();
    let servers = json!({"a": {"command": "a", "sandbox": {}}, "b": {"command": "b", "sandbx": true}});
    user.write_json(FILE, json!({"mcpServers": servers}));
    assert_has(&user.run("import --yes --no-test", 0), &["did you mean `sandbox`?"]);
    assert_eq!(user.content(".hermes/config.yaml")["mcp_servers"], json!({"a": servers["a"]}));
}
