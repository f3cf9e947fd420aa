//! A conversation's list, as the hub's tools come and go.

use hermes_mcp::Refresh::{ByName, KeepPrefix, Reload};
use hermes_mcp::{BlockingHub, ConversationTools, Hub, Json, Provider, Refresh, Tools};
use serde_json::{Value, json};

use crate::helpers::{config, hub};
use crate::support::{Entry, Home};

/// The server `s`. Its tools' descriptions start with `version`.
fn server(home: &Home, tools: &str, version: &str) -> Entry {
    home.server("s").quirk(format!("tools={tools}")).quirk(format!("name={version}"))
}

fn change(hub: &BlockingHub, home: &Home, servers: impl IntoIterator<Item = Entry>) -> Tools {
    let config = config(home, servers);
    hub.wait(async |hub| hub.apply(config).await);
    hub.wait(Hub::discover)
}

fn begun(tools: &Tools) -> ConversationTools {
    let mut list = ConversationTools::new(Provider::Anthropic);
    list.refresh(tools, Refresh::KeepPrefix);
    list
}

fn descriptions(list: &ConversationTools) -> Value {
    list.definitions().iter().map(|it| it.deserialize::<Value>().unwrap()["description"].take()).collect()
}

#[test]
fn a_refresh_keeps_places_and_bytes_until_a_reload() {
    let home = Home::new();
    let hub = hub(&home, [server(&home, "a,b,c", "1")]);
    let (first, mut list) = (hub.tools(), begun(&hub.tools()));
    let second = change(&hub, &home, [server(&home, "d,c,a", "2")]);

    assert_eq!(list.refresh(&second, KeepPrefix), ["mcp__s__d"]);
    assert_eq!(list.names().collect::<Vec<_>>(), ["mcp__s__a", "mcp__s__c", "mcp__s__d"]);
    assert_eq!(descriptions(&list), json!(["1/a", "1/c", "2/d"]));
    for (tools, how) in [(&second, KeepPrefix), (&second, ByName), (&first, Reload)] {
        let before = list.clone();
        assert!(list.refresh(tools, how).is_empty());
        assert_eq!(list, before, "{how:?}");
    }
    assert!(list.refresh(&second, Reload).is_empty());
    assert_eq!(list.definitions(), second.definitions(Provider::Anthropic));

    assert_eq!(list.refresh(&change(&hub, &home, [server(&home, "e,c,a", "3")]), ByName), ["mcp__s__e"]);
    assert_eq!(descriptions(&list), json!(["3/e", "3/c", "3/a"]));
}

#[test]
fn a_tool_stays_while_its_server_is_down_and_goes_with_its_entry() {
    let home = Home::new();
    let hub = hub(&home, [server(&home, "a", "1")]);
    let mut list = begun(&hub.tools());
    let down = change(&hub, &home, [server(&home, "a", "1").quirk("exit=1").tune("initial_retries", 0)]);
    assert!(down.is_empty());
    list.refresh(&down, KeepPrefix);
    assert_eq!(descriptions(&list), json!(["1/a"]));
    list.refresh(&change(&hub, &home, []), KeepPrefix);
    assert_eq!(descriptions(&list), json!([]));
}

#[test]
fn a_saved_list_resumes_on_a_new_hub_with_the_hosts_tools_and_toolsets() {
    let home = Home::new();
    let other = || home.server("other").quirk("tools=x");
    let mut list = ConversationTools::new(Provider::Anthropic)
        .with_own("shell", json!({"name": "shell", "description": "own"}))
        .with_toolsets(["mcp-s"]);
    list.refresh(&hub(&home, [other(), server(&home, "a,b,c", "1")]).tools(), Reload);
    let saved = Json::parse(&format!("{:#}", list.save().deserialize::<Value>().unwrap())).unwrap();

    let held = server(&home, "d,c,a", "2").quirk(format!("hold:initialize={}", home.gate("s")));
    let hub = Hub::builder(config(&home, [other(), held])).start().unwrap().blocking();
    let mut resumed = ConversationTools::restore(&saved, &hub.tools()).unwrap();
    assert_eq!(resumed.definitions(), list.definitions());
    home.gate("s").open();
    assert_eq!(resumed.refresh(&hub.wait(Hub::discover), KeepPrefix), ["mcp__s__d"]);
    assert_eq!(descriptions(&resumed), json!(["own", "1/a", "1/c", "2/d"]));
}

#[test]
fn a_saved_definition_is_not_kept_for_another_tool_of_that_name() {
    let home = Home::new();
    let saved = begun(&hub(&home, [server(&home, "a.b", "1")]).tools()).save();
    let resumed = ConversationTools::restore(&saved, &hub(&home, [server(&home, "a_b", "2")]).tools());
    assert_eq!(descriptions(&resumed.unwrap()), json!(["2/a_b"]));
}

#[test]
fn a_damaged_or_newer_saved_list_is_an_error() {
    for saved in [json!([]), json!({"format": 2, "provider": "openai", "tools": []})] {
        assert!(ConversationTools::restore(&saved.into(), &Tools::default()).is_err());
    }
}

#[test]
fn a_list_that_the_first_release_saved_still_opens() {
    let (home, saved) = (Home::new(), Json::parse(include_str!("stored/conversation-v1.json")).unwrap());
    let hub = hub(&home, [home.server("other").quirk("tools=x"), server(&home, "b,a", "2")]);
    let resumed = ConversationTools::restore(&saved, &hub.tools()).unwrap();
    assert_eq!(descriptions(&resumed), json!(["own", "1/a", "2/b"]));
}

#[test]
fn a_list_follows_a_new_hub_although_that_counts_from_the_start() {
    let home = Home::new();
    let old = hub(&home, [server(&home, "a", "1")]);
    for tools in ["b", "c", "d"] {
        change(&old, &home, [server(&home, tools, "1")]);
    }
    let (mut list, new) = (begun(&old.tools()), hub(&home, [server(&home, "e", "2")]).tools());
    assert!(new.generation() < list.generation());
    assert_eq!(list.refresh(&new, Reload), ["mcp__s__e"]);
}
