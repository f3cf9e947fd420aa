//! Extensions that the gateway knows nothing about, and URL elicitation.

use serde_json::{Value, json};

use crate::client::{self, Client};
use crate::gateway::Era;
use crate::listening::{self, TOKEN};
use crate::support::Home;
use crate::{ERAS, PAIRS, configure, connect, received, server};

const DICE: &str = "com.example/dice";
const ELICITED: &str = "notifications/elicitation/complete";

fn has_dice() -> Value {
    json!({"extensions": {DICE: {"loaded": true}}})
}

fn home_with(era: Era, settings: Value) -> Home {
    let home = Home::new();
    configure(&home, [server(&home, "a", era)], settings);
    home
}

#[test]
fn a_server_under_its_own_names_keeps_its_extension() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, greeting) = connect(&home, &["--server", "a"], client_era, has_dice());
        assert_eq!(greeting["capabilities"]["extensions"][DICE], json!({"sides": 6}));
        assert_eq!(
            gateway.call("declared", json!({})).text_as_json()["extensions"][DICE],
            json!({"loaded": true})
        );
        assert_eq!(gateway.request("dice/roll", json!({"wish": 4})).result()["rolled"], 4);
        assert_eq!(gateway.notification("notifications/dice/rolling"), json!({"turns": 2}));
        assert_eq!(gateway.request("devtools/open", json!({})).error()["code"], -32601);
        assert_eq!(received(&home, "a", "devtools/open").len(), 1);
    }
}

#[test]
fn its_questions_and_its_notifications_outside_a_call_pass_too() {
    let home = home_with(Era::Legacy, json!({}));
    let (mut gateway, _) = connect(&home, &["--server", "a"], Era::Legacy, has_dice());
    gateway.notify("notifications/dice/shake", json!({"times": 3}));
    assert_eq!(gateway.notification("notifications/dice/shaken"), json!({"times": 3}));
    let bet = gateway.begin("dice/bet", json!({}));
    let question = gateway.question("dice/guess");
    gateway.answer(question, json!({"guess": 5}));
    assert_eq!(gateway.reply(&bet).text_as_json(), json!({"guess": 5}));
}

#[test]
fn the_merged_gateway_declares_it_to_neither_side() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, _) = connect(&home, &[], client_era, has_dice());
        assert!(!gateway.call("a__declared", json!({})).text().contains(DICE));
        assert!(!gateway.greet_as("tests", has_dice()).to_string().contains(DICE));
        assert_eq!(gateway.request("dice/roll", json!({})).error()["code"], -32601);
    }
}

#[test]
fn it_is_no_way_around_the_rules() {
    let agents = json!({"reader": {"read_only": true}, "most": {"tools": ["a.*", "!a.crash"]}, "some": {"tools": ["a.d*"]}});
    let home = Home::new();
    let untrusted = server(&home, "b", Era::Legacy).set("trust", "untrusted");
    configure(&home, [server(&home, "a", Era::Legacy), untrusted], json!({"agents": agents}));
    for era in ERAS {
        let limited = ["reader", "most", "some"].map(|agent| vec!["--server", "a", "--agent", agent]);
        for flags in limited.into_iter().chain([vec!["--server", "b"]]) {
            let (mut gateway, _) = connect(&home, &flags, era, has_dice());
            assert_eq!(gateway.request("dice/roll", json!({})).error()["code"], -32601, "{flags:?}");
        }
        let (mut anyone, _) = connect(&home, &["--server", "a"], era, has_dice());
        assert_eq!(anyone.request("Tools/Call", json!({"name": "show"})).error()["code"], -32601);
    }
    assert!(received(&home, "a", "dice/roll").is_empty() && received(&home, "a", "Tools/Call").is_empty());
}

#[test]
fn a_client_of_the_daemon_is_sent_to_a_url_and_alone_hears_of_the_end() {
    let home = home_with(Era::Legacy, json!({}));
    let [mut asked, mut other] =
        [(); 2].map(|()| connect(&home, &["--shared"], Era::Legacy, json!({"elicitation": {"url": {}}})).0);
    let call = asked.begin_call("a__sign_in", json!({}));
    let question = asked.question("elicitation/create");
    asked.answer(question, json!({"action": "accept"}));
    assert_eq!(asked.reply(&call).text_as_json()["action"], "accept");
    assert_eq!(asked.notification(ELICITED), json!({"elicitationId": "1"}));
    assert_eq!(other.call("a__declared", json!({})).text_as_json()["elicitation"]["url"], json!({}));
    assert_eq!(other.heard(ELICITED), [Value::Null; 0]);
}

#[test]
fn so_is_a_client_on_http() {
    let home = home_with(Era::Legacy, json!({}));
    let gateway = listening::Gateway::start(&mut listening::command(&home, &[]));
    let capabilities = json!({"elicitation": {"url": {}}});
    let client = Client::declaring(capabilities, TOKEN, gateway.address, "/mcp", client::Era::Legacy);
    let mut standing = client.http("GET").send();
    let mut call = client.prepare_call("a__sign_in", json!({})).send();
    let question = call.event().unwrap();
    assert_eq!(question["params"]["url"], "https://example.com");
    client
        .http("POST")
        .body(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}}))
        .send();
    assert!(client::text(&call.event().unwrap()["result"]).contains("accept"));
    assert_eq!(standing.event().unwrap()["method"], ELICITED);
}
