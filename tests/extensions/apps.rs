//! The Apps extension.

use serde_json::{Value, json};

use crate::client::Client;
use crate::gateway::{Era, Gateway};
use crate::listening::{self, TOKEN};
use crate::support::Home;
use crate::{PAIRS, cli, client, configure, connect, received, server};

fn shows_apps() -> Value {
    json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}})
}

fn two_apps(era: Era, settings: Value) -> Home {
    let home = Home::new();
    configure(&home, ["maps", "charts"].map(|name| server(&home, name, era)), settings);
    home
}

fn meta_of(gateway: &mut Gateway, name: &str) -> Value {
    gateway.tools().iter().find(|tool| tool["name"] == name).unwrap_or_else(|| panic!("no {name}"))["_meta"]
        .clone()
}

#[test]
fn each_tool_gets_its_own_servers_view_though_the_uris_clash() {
    for ((client_era, server_era), flags) in
        PAIRS.into_iter().zip([&[][..], &["--shared"], &["--shared"], &[]])
    {
        let home = two_apps(server_era, json!({}));
        let (mut gateway, _) = connect(&home, flags, client_era, shows_apps());
        for (name, uri) in
            [("maps", "ui://app/index.html"), ("charts", "ui://hermes-mcp/charts/app/index.html")]
        {
            let meta = meta_of(&mut gateway, &format!("{name}__show"));
            assert_eq!(meta, json!({"ui": {"resourceUri": uri}, "ui/resourceUri": uri}));
            let view = gateway.request("resources/read", json!({"uri": uri})).result();
            assert_eq!(view["contents"], json!([{"uri": uri, "text": name}]));
            assert_eq!(received(&home, name, "resources/read")[0]["uri"], "ui://app/index.html");
        }
    }
}

#[test]
fn an_app_calls_its_own_server_by_its_own_names_and_two_apps_are_never_confused() {
    for (client_era, server_era) in PAIRS {
        let home = two_apps(server_era, json!({}));
        let (mut gateway, _) = connect(&home, &[], client_era, shows_apps());
        assert_eq!(meta_of(&mut gateway, "refresh"), json!({"ui": {"visibility": ["app"]}}));
        assert!(!gateway.offers("declared"), "it is only for a model");
        gateway.call("charts__show", json!({})).text();
        assert_eq!(gateway.call("refresh", json!({})).text(), "charts refresh");
        assert_eq!(gateway.call("declared", json!({})).error()["code"], -32602);
        gateway.call("maps__show", json!({})).text();
        cli::assert_mentions(&gateway.call("refresh", json!({})).line, &["'charts' and 'maps'", "--server"]);
        assert_eq!(received(&home, "maps", "tools/call").len(), 1);
    }
}

#[test]
fn rules_hold_for_an_apps_calls() {
    let settings = json!({"rules": [{"deny": "maps.refresh"}], "agents": {"reader": {"read_only": true}}});
    let home = two_apps(Era::Legacy, settings);
    for (flags, name) in [(&[][..], "maps"), (&["--agent", "reader"], "charts")] {
        let (mut gateway, _) = connect(&home, flags, Era::Legacy, shows_apps());
        gateway.sync();
        gateway.call(&format!("{name}__show"), json!({}));
        gateway.call("refresh", json!({})).assert_failed("refused", &[name]);
        assert!(received(&home, name, "tools/call").iter().all(|call| call["name"] != "refresh"));
    }
}

#[test]
fn no_model_is_shown_a_tool_that_is_only_for_an_app() {
    let home = two_apps(Era::Legacy, json!({}));
    let names = Gateway::start(&home).names().join(" ");
    let definitions = cli::run(&home, &["tools", "--format", "anthropic"]).exits(0).stdout;

    let home = two_apps(Era::Legacy, json!({"tool_search": true}));
    let (mut gateway, _) = connect(&home, &[], Era::Legacy, shows_apps());
    for shown in [names, definitions, gateway.call("find_tools", json!({"limit": 100})).text()] {
        assert!(shown.contains("show") && !shown.contains("refresh"), "{shown}");
    }
    gateway
        .call("call_tool", json!({"name": "maps__refresh"}))
        .assert_failed("refused", &["only for its app"]);
}

#[test]
fn a_cached_list_is_not_given_to_a_client_with_other_extensions() {
    let home = two_apps(Era::Legacy, json!({}));
    for capabilities in [json!({}), shows_apps(), json!({}), shows_apps()] {
        let (mut gateway, _) = connect(&home, &[], Era::Legacy, capabilities.clone());
        assert_eq!(meta_of(&mut gateway, "maps__show").is_object(), capabilities == shows_apps());
        gateway.close();
    }
}

#[test]
fn on_http_each_client_gets_what_it_can_show() {
    let home = two_apps(Era::Legacy, json!({}));
    let gateway = listening::Gateway::start(&mut listening::command(&home, &[]));
    for era in client::ERAS {
        let client = Client::declaring(shows_apps(), TOKEN, gateway.address, "/mcp", era);
        assert!(client.list("tools/list", "tools", "name").contains(&"refresh".into()));
        assert!(!gateway.client(era).list("tools/list", "tools", "name").join(" ").contains("refresh"));
        let uris = client.list("resources/list", "resources", "uri");
        assert_eq!(uris, ["ui://app/index.html", "ui://hermes-mcp/charts/app/index.html"]);
        client.result("resources/read", json!({"uri": uris[1]}));
        assert_eq!(client.call("refresh", json!({})), "charts refresh");
    }
}
