//! The names under which tools are offered.

use std::collections::HashSet;

use serde_json::json;

use crate::cli;
use crate::gateway::{Era, Gateway};
use crate::support::{Home, wait_until};

#[test]
fn a_name_joins_server_and_tool_and_the_call_uses_the_original() {
    let home = Home::new();
    let mut gateway =
        Gateway::serving(&home, [home.server("my-docs").quirk("tools=page.get,Files/Read v2,café")]);
    let names = gateway.names();
    assert_eq!(names, ["my_docs__page_get", "my_docs__Files_Read_v2", "my_docs__caf_"]);
    let reached: Vec<_> = names.iter().map(|name| gateway.call(name, json!({})).text()).collect();
    assert_eq!(reached, ["my-docs/page.get", "my-docs/Files/Read v2", "my-docs/café"]);
}

#[test]
fn tools_whose_names_collide_all_stay_reachable() {
    let home = Home::new();
    let long = "x".repeat(70);
    let servers = [
        home.server("a-b").quirk(format!("tools=get.it,get_it,{long}1,{long}2")),
        home.server("a_b").quirk("tools=get_it,c__d"),
        home.server("a_b__c").quirk("tools=d"),
    ];
    let mut gateway = Gateway::serving(&home, servers);
    let tools = gateway.tools();
    assert_eq!(gateway.names().iter().collect::<HashSet<_>>().len(), 7);
    for tool in tools {
        let name = tool["name"].as_str().unwrap();
        assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{name}");
        // The fixture describes these tools as it answers them: by its name and theirs.
        assert_eq!(gateway.call(name, json!({})).text(), tool["description"]);
    }
}

#[test]
fn the_listing_does_not_depend_on_who_connects_first() {
    let listings = [("a-b", "a_b"), ("a_b", "a-b")].map(|(early, late)| {
        let home = Home::new();
        let held = |name| home.server(name).quirk(format!("hold:initialize={}", home.gate(name)));
        home.configure(["a-b", "a_b"].map(|name| held(name).quirk("tools=get")));
        let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Modern);
        let listing = gateway.begin("tools/list", json!({}));
        home.gate(early).open();
        wait_until("the early listing", || !home.ledger(early).received("tools/list").is_empty());
        home.gate(late).open();
        let reply = gateway.reply(&listing);
        assert_eq!(gateway.call("a_b__get", json!({})).text(), "a_b/get");
        reply.line
    });
    assert_eq!(listings[0], listings[1]);
}

#[test]
fn names_are_cut_to_the_configured_length() {
    let home = Home::new();
    let entry = home.server("demo").quirk("tools=short,a_name_that_goes_on_and_on");
    home.configure_with([entry], json!({"max_name_length": 24}));
    let mut gateway = Gateway::start(&home);
    let names = gateway.names();
    assert_eq!((&*names[0], names[1].len()), ("demo__short", 24));
    assert_eq!(gateway.call(&names[1], json!({})).text(), "demo/a_name_that_goes_on_and_on");
}
