//! Several clients on the same servers.

use serde_json::{Value, json};

use crate::client::{ERAS, Era, text};
use crate::http::Response;
use crate::listening::Gateway;
use crate::support::{Home, wait_until};

#[test]
fn the_same_id_and_progress_token_reach_each_their_own_client() {
    let home = Home::new();
    let gateway =
        Gateway::serving(&home, [home.server("demo").set("supports_parallel_tool_calls", true)], &[]);
    let calls = [(Era::Legacy, 2), (Era::Legacy, 3), (Era::Modern, 4), (Era::Modern, 5)].map(|(era, steps)| {
        let params = json!({"name": "demo__progress", "arguments": {"steps": steps, "ms": 30}, "_meta": {"progressToken": 1}});
        (gateway.client(era).prepare("tools/call", params), steps)
    });
    for (connection, steps) in calls.map(|(call, steps)| (call.begin(), steps)) {
        let mut messages = Response::read(connection).messages();
        assert_eq!(messages.pop().unwrap()["id"], 1);
        let heard: Vec<_> = messages.iter().map(|message| message["params"].clone()).collect();
        let wanted: Vec<_> =
            (1..=steps).map(|step| json!({"progressToken": 1, "progress": step, "total": steps})).collect();
        assert_eq!(heard, wanted);
    }
}

#[test]
fn a_cancellation_ends_only_its_own_clients_request() {
    let home = Home::new();
    let gateway =
        Gateway::serving(&home, [home.server("demo").set("supports_parallel_tool_calls", true)], &[]);
    let (gate, ledger, clients) =
        (home.gate("go"), home.ledger("demo"), [(); 2].map(|()| gateway.client(Era::Legacy)));
    let [first, second] = [0, 1].map(|index| {
        let call = clients[index]
            .prepare_call("demo__wait", json!({"gate": gate.path(), "text": index.to_string()}))
            .begin();
        ledger.wait_for_runs("wait", index + 1);
        call
    });
    clients[1].notify("notifications/cancelled", json!({"requestId": 1}));
    assert_eq!(Response::read(second).messages(), [] as [Value; 0]);
    wait_until("the cancellation", || !ledger.received("notifications/cancelled").is_empty());
    assert_eq!(
        ledger.received("notifications/cancelled")[0]["params"]["requestId"],
        ledger.received("tools/call")[1]["id"]
    );
    gate.open();
    assert_eq!(text(&Response::read(first).json()["result"]), "0");
}

#[test]
fn one_process_keeps_its_state_across_calls_and_clients() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let leaving = gateway.client(Era::Legacy);
    leaving.call("demo__grow", json!({"name": "learnt"}));
    leaving.http("DELETE").send();
    for era in ERAS {
        let client = gateway.client(era);
        wait_until("the new tool", || {
            client.list("tools/list", "tools", "name").contains(&"demo__learnt".into())
        });
        assert_eq!(client.call("demo__learnt", json!({})), "demo/learnt");
    }
    assert_eq!(home.ledger("demo").starts().len(), 1);
    assert_eq!(
        home.ledger("demo").received("initialize")[0]["params"]["capabilities"],
        json!({
            "elicitation": {"form": {}, "url": {}},
            "sampling": {},
            "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}},
        })
    );
}

#[test]
fn logs_go_to_the_caller_and_only_list_changes_to_everyone() {
    for server_era in ERAS {
        let home = Home::new();
        let gateway = Gateway::serving(&home, [server_era.server(&home, "demo")], &[]);
        let mut bystanders = ERAS.map(|era| gateway.client(era).follow(&[]));
        for era in ERAS {
            let params = json!({
                "name": "demo__log", "arguments": {"level": "info", "text": "private"},
                "_meta": {"io.modelcontextprotocol/logLevel": "info"},
            });
            // Read to the end, so that this call is over before the next client's begins.
            let messages = gateway.client(era).prepare("tools/call", params).send().messages();
            assert_eq!(messages[0]["params"]["data"], "private");
        }
        gateway.client(Era::Modern).call("demo__grow", json!({"name": "new"}));
        for stream in &mut bystanders {
            assert_eq!(stream.event().unwrap()["method"], "notifications/tools/list_changed");
        }
    }
}

#[test]
fn trace_context_reaches_servers_of_both_eras() {
    let home = Home::new();
    let gateway =
        Gateway::serving(&home, [Era::Legacy.server(&home, "old"), Era::Modern.server(&home, "new")], &[]);
    let context = json!({"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "tracestate": "a=1", "baggage": "b=2"});
    for (server, era) in ["old", "new"].into_iter().flat_map(|server| ERAS.map(|era| (server, era))) {
        gateway
            .client(era)
            .result("tools/call", json!({"name": format!("{server}__echo"), "_meta": context}));
        let call = home.ledger(server).received("tools/call").pop().unwrap();
        for (key, value) in context.as_object().unwrap() {
            assert_eq!(call["params"]["_meta"][key], *value);
        }
    }
}
