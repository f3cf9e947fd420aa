//! Resources, prompts and completion.

use serde_json::{Value, json};

use crate::client::{Client, ERAS, Era};
use crate::listening::{self, Gateway};
use crate::support::{Entry, Home, Ledger, process, wait_until};

const NOTE: &str = "memo://notes/1";
const UPDATED: &str = "notifications/resources/updated";

fn library(home: &Home, name: &str, era: Era) -> Entry {
    era.server(home, name).quirk("offers=resources,prompts")
}

fn two_libraries(home: &Home) -> Gateway {
    Gateway::serving(
        home,
        [
            library(home, "a", Era::Legacy).quirk("page=1"),
            home.server("plain"),
            library(home, "b", Era::Modern),
        ],
        &[],
    )
}

fn last_params(home: &Home, server: &str, method: &str) -> Value {
    home.ledger(server).received(method).pop().unwrap_or_else(|| panic!("`{server}` got no {method}"))["params"].take()
}

/// Whether the server has last been told to announce changes to the note.
fn is_subscribed(ledger: &Ledger) -> bool {
    let said = |message: &Value| match message["method"].as_str()? {
        "initialize" | "resources/unsubscribe" => Some(false),
        "resources/subscribe" => Some(true),
        "subscriptions/listen" => {
            Some(message["params"]["notifications"]["resourceSubscriptions"] == json!([NOTE]))
        }
        _ => None,
    };
    ledger.messages().iter().rev().find_map(said).unwrap_or(false)
}

#[test]
fn uris_that_clash_stay_reachable() {
    let home = Home::new();
    let gateway = two_libraries(&home);
    for era in ERAS {
        let client = gateway.client(era);
        assert_eq!(
            client.list("resources/list", "resources", "uri"),
            [
                NOTE,
                "memo://files/report.pdf",
                "hermes-mcp://b/memo://notes/1",
                "hermes-mcp://b/memo://files/report.pdf"
            ]
        );
        assert_eq!(
            client.list("resources/templates/list", "resourceTemplates", "uriTemplate"),
            ["memo://notes/{id}", "hermes-mcp://b/memo://notes/{id}"]
        );
        for (uri, server) in [(NOTE, "a"), ("hermes-mcp://b/memo://notes/1", "b")] {
            let reads = home.ledger(server).received("resources/read").len();
            let result = client.result("resources/read", json!({"uri": uri}));
            assert_eq!(result["contents"][1], json!({"uri": uri, "text": "second"}));
            assert_eq!(result.get("ttlMs").is_some(), era == Era::Modern);
            assert_eq!(home.ledger(server).received("resources/read").len(), reads + 1);
        }
    }
    assert!(home.ledger("plain").received("resources/list").is_empty());
}

#[test]
fn only_what_some_server_may_have_is_advertised() {
    let home = Home::new();
    let servers = [
        home.server("plain"),
        home.server("prompter").quirk("offers=prompts"),
        home.server("reader").quirk("offers=resources"),
        home.server("unknown").quirk("exit=1").tune("initial_retries", 0),
    ];
    let gateway = Gateway::serving(&home, servers, &[]);
    let everything = ["completions", "extensions", "logging", "prompts", "resources", "tools"];
    for (path, wanted) in [
        ("/mcp/plain", &["logging", "tools"][..]),
        ("/mcp/prompter", &["completions", "logging", "prompts", "tools"]),
        ("/mcp/reader", &["completions", "logging", "resources", "tools"]),
        ("/mcp/unknown", &everything),
        ("/mcp", &everything),
    ] {
        let client = Client::connect(gateway.address, path, Era::Modern);
        let tools = client.list("tools/list", "tools", "name");
        assert_eq!(tools.iter().any(|tool| tool.ends_with("list_prompts")), path == "/mcp", "{path}");
        let discovery = client.result("server/discover", json!({}));
        let mut offered: Vec<_> = discovery["capabilities"].as_object().unwrap().keys().collect();
        offered.sort();
        assert_eq!(offered, wanted, "{path}");
    }
}

#[test]
fn a_missing_resource_gets_the_code_of_the_clients_era() {
    let home = Home::new();
    let gateway = two_libraries(&home);
    for (era, code) in [(Era::Legacy, -32002), (Era::Modern, -32602)] {
        for uri in ["memo://notes/9", "hermes-mcp://b/memo://notes/9", "hermes-mcp://nobody/x:y"] {
            let error = gateway.client(era).reply("resources/read", json!({"uri": uri}))["error"].take();
            assert_eq!((&error["code"], &error["data"]["uri"]), (&json!(code), &json!(uri)));
        }
    }
}

#[test]
fn an_unlisted_uri_is_sought_at_trusted_servers_and_forwarded_by_a_servers_own_endpoint() {
    let home = Home::new();
    let servers = [
        library(&home, "wary", Era::Legacy).set("trust", "untrusted"),
        library(&home, "a", Era::Legacy).quirk("on:resources/read=-32002"),
        library(&home, "b", Era::Legacy),
    ];
    let gateway = Gateway::serving(&home, servers, &[]);
    let read = json!({"uri": "link://whoami"});
    assert_eq!(
        gateway.client(Era::Modern).result("resources/read", read.clone())["contents"][0]["text"],
        "b"
    );
    assert!(home.ledger("wary").received("resources/read").is_empty());
    let own = Client::connect(gateway.address, "/mcp/wary", Era::Legacy);
    assert_eq!(own.result("resources/read", read)["contents"][0]["text"], "wary");
    assert_eq!(own.list("prompts/list", "prompts", "name"), ["review", "plain"]);
}

#[test]
fn prompts_and_completions_reach_their_server_under_its_own_names() {
    let home = Home::new();
    let gateway = two_libraries(&home);
    for (era, server) in ERAS.into_iter().flat_map(|era| ["a", "b"].map(|server| (era, server))) {
        let (client, name) = (gateway.client(era), format!("{server}__review"));
        let prompt = client.result("prompts/get", json!({"name": name, "arguments": {"line": "7"}}));
        assert_eq!(prompt["messages"][0]["content"]["text"], r#"Review {"line":"7"}"#);
        assert_eq!(last_params(&home, server, "prompts/get")["name"], "review");
        assert_eq!(
            client.list("prompts/list", "prompts", "name"),
            ["a__review", "a__plain", "b__review", "b__plain"]
        );

        let argument = json!({"name": "line", "value": ""});
        let completion = client.result(
            "completion/complete",
            json!({"ref": {"type": "ref/prompt", "name": name}, "argument": argument}),
        );
        assert_eq!(completion["completion"]["values"], json!([server, "review"]));
        assert_eq!(client.reply("prompts/get", json!({"name": "review"}))["error"]["code"], -32602);
    }
    let reference = json!({"type": "ref/resource", "uri": "hermes-mcp://b/memo://notes/{id}"});
    let completion = gateway.client(Era::Legacy).result("completion/complete", json!({"ref": reference}));
    assert_eq!(completion["completion"]["values"], json!(["b", "memo://notes/{id}"]));
}

#[test]
fn a_subscription_is_shared_survives_a_restart_and_ends_with_its_last_client() {
    for server_era in ERAS {
        let home = Home::new();
        let gateway = Gateway::serving(&home, [library(&home, "demo", server_era)], &[]);
        let (ledger, old, new) =
            (home.ledger("demo"), gateway.client(Era::Legacy), gateway.client(Era::Modern));
        let mut bystander = new.follow(&[]);
        let mut streams =
            [old.follow(&[NOTE]), Client::connect(gateway.address, "/mcp/demo", Era::Modern).follow(&[NOTE])];
        wait_until("the subscription", || is_subscribed(&ledger));
        new.provoke("demo", UPDATED, json!({"uri": "memo://notes/10"}));
        new.provoke("demo", UPDATED, json!({"uri": NOTE}));
        new.provoke("demo", "notifications/prompts/list_changed", json!({}));
        for stream in &mut streams {
            assert_eq!(stream.notification(UPDATED)["uri"], NOTE);
            stream.notification("notifications/prompts/list_changed");
        }
        assert_eq!(bystander.event().unwrap()["method"], "notifications/prompts/list_changed");

        process::kill(ledger.starts()[0]);
        for stream in &mut streams {
            assert_eq!(stream.notification(UPDATED)["uri"], NOTE, "it may have changed meanwhile");
        }
        wait_until("the subscription's renewal", || is_subscribed(&ledger));

        old.result("resources/unsubscribe", json!({"uri": NOTE}));
        new.call("demo__echo", json!({}));
        assert!(is_subscribed(&ledger));
        drop(streams);
        wait_until("the subscription's end", || !is_subscribed(&ledger));
    }
}

#[test]
fn listing_does_not_wake_a_server_whose_lists_are_known() {
    let home = Home::new();
    home.configure([library(&home, "demo", Era::Legacy).set("lazy", true)]);
    let lists = |client: &Client| {
        (client.list("prompts/list", "prompts", "name"), client.list("resources/list", "resources", "uri"))
    };
    let mut first = Gateway::start(&mut listening::command(&home, &[]));
    let live = lists(&first.client(Era::Modern));
    first.terminate();
    first.process.wait();

    let second = Gateway::start(&mut listening::command(&home, &[]));
    let client = second.client(Era::Modern);
    assert_eq!((lists(&client), live.0.len()), (live, 2));
    assert_eq!(home.ledger("demo").starts().len(), 1);
    client.result("prompts/get", json!({"name": "demo__plain"}));
    assert_eq!(home.ledger("demo").starts().len(), 2);
}

#[test]
fn a_server_that_fails_to_list_costs_only_its_own_entries() {
    let home = Home::new();
    let servers = [
        library(&home, "bad", Era::Legacy).quirk("on:prompts/list=-32603"),
        library(&home, "good", Era::Legacy),
    ];
    let gateway = Gateway::serving(&home, servers, &[]);
    assert_eq!(
        gateway.client(Era::Legacy).list("prompts/list", "prompts", "name"),
        ["good__review", "good__plain"]
    );
}
