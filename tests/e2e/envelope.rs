//! Matching replies to requests, and telling both from a server's own requests.

use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::support::{Home, wait_until};

const FINE: &str = r#"{"content":[{"type":"text","text":"fine"}]}"#;
const BROKEN: &str = r#"{"code":-32000,"message":"broken","data":{"row":7}}"#;

fn reply_with(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":$ID,{members}}}"#)
}

#[test]
fn an_id_that_comes_back_in_another_form_is_matched() {
    for quirk in ["ids=string", "ids=float", "id_last"] {
        let home = Home::new();
        let mut gateway = Gateway::serving(&home, [home.server("demo").quirk(quirk)]);
        gateway.assert_echoes("demo");
    }
}

#[test]
fn a_clients_id_is_echoed_exactly_and_the_server_gets_a_small_one() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    for id in [json!(3), json!("3"), json!(0), json!(-1), json!(""), json!("é \"x\""), json!(u64::MAX)] {
        let params = json!({"name": "demo__echo", "arguments": {"text": "hi"}});
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        assert_eq!(gateway.exchange(&request.to_string(), id).text(), "hi");
    }
    let mut ids: Vec<_> =
        home.ledger("demo").messages().iter().filter_map(|m| m.get("id").cloned()).collect();
    assert!(ids.iter().all(|id| id.as_u64().is_some_and(|id| id < 1000)), "{ids:?}");
    let sent = ids.len();
    ids.sort_by_key(Value::as_u64);
    ids.dedup();
    assert_eq!(ids.len(), sent, "an id was used twice");
}

#[test]
fn a_servers_id_is_echoed_exactly() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let ids = [json!(900), json!("901"), json!("ping-é"), json!(u64::MAX)];
    let pings =
        ids.each_ref().map(|id| format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "ping"})));
    gateway.call_raw(&(pings.concat() + &reply_with(&format!(r#""result":{FINE}"#)))).text();

    gateway.assert_undisturbed(&home, "demo");
    let mut replies = home.ledger("demo").messages();
    replies.retain(|message| message.get("method").is_none());
    assert_eq!(replies, ids.map(|id| json!({"jsonrpc": "2.0", "id": id, "result": {}})));
}

#[test]
fn an_error_without_an_id_is_quoted_when_the_call_times_out() {
    for id in [r#""id":null,"#, ""] {
        let home = Home::new();
        let entry = home.server("demo").set("timeout", "100ms").tune("breaker_threshold", 0);
        let mut gateway = Gateway::serving(&home, [entry]);
        let error = format!(r#"{{"jsonrpc":"2.0",{id}"error":{{"code":-32603,"message":"no such table"}}}}"#);
        // On a busy machine a call may time out before the server has said anything.
        wait_until("the error to be quoted", || {
            let reply = gateway.call_raw(&error);
            reply.assert_failed("timeout", &["demo"]);
            reply.failure().1.contains("no such table")
        });
        gateway.assert_undisturbed_despite_timeouts(&home, "demo");
    }
}

#[test]
fn replies_to_nothing_are_ignored() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let fine = reply_with(&format!(r#""result":{FINE}"#));
    for id in ["null", "99999", r#""other""#, "-1", "1.5", "{}"] {
        let stray = reply_with(&format!(r#""error":{BROKEN}"#)).replace("$ID", id);
        assert_eq!(gateway.call_raw(&format!("{stray}\n{fine}")).text(), "fine", "{id}");
    }
    let second = reply_with(&format!(r#""error":{BROKEN}"#));
    assert_eq!(gateway.call_raw(&format!("{fine}\n{second}")).text(), "fine");
    gateway.assert_undisturbed(&home, "demo");
}

#[test]
fn an_error_beside_a_result_wins_unless_it_is_null() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    for members in [
        format!(r#""result":{FINE},"error":{BROKEN}"#),
        format!(r#""error":{BROKEN},"result":{FINE}"#),
        format!(r#""result":null,"error":{BROKEN}"#),
    ] {
        assert_eq!(gateway.call_raw(&reply_with(&members)).error(), BROKEN.parse::<Value>().unwrap());
    }
    for members in [format!(r#""result":{FINE},"error":null"#), format!(r#""method":null,"result":{FINE}"#)] {
        assert_eq!(gateway.call_raw(&reply_with(&members)).text(), "fine");
    }
}

#[test]
fn servers_are_never_sent_null_params_or_a_call_without_arguments() {
    for era in ["era=legacy", "era=modern"] {
        let home = Home::new();
        let mut gateway = Gateway::serving(&home, [home.server("demo").quirk(era)]);
        for params in
            [json!({"name": "demo__arguments"}), json!({"name": "demo__arguments", "arguments": null})]
        {
            assert_eq!(gateway.request("tools/call", params).text(), "{}");
        }
        for line in home.ledger("demo").lines() {
            assert!(!line.contains(":null"), "{line}");
        }
    }
}

#[test]
fn a_ping_in_mid_call_is_answered_even_under_the_calls_own_id() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    for same_id in [false, true] {
        let reply = gateway.call("demo__ask", json!({"method": "ping", "same_id": same_id}));
        assert_eq!(reply.text_as_json(), json!({"result": {}}));
    }
}

#[test]
fn what_is_not_served_is_neither_advertised_nor_left_waiting() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    assert_eq!(home.ledger("demo").received("initialize")[0]["params"]["capabilities"], json!({}));
    for method in ["roots/list", "sampling/createMessage", "elicitation/create", "vendor/unknown"] {
        for same_id in [false, true] {
            let reply = gateway.call("demo__ask", json!({"method": method, "same_id": same_id}));
            assert_eq!(reply.text_as_json()["error"]["code"], -32601, "{method}");
        }
    }
}
