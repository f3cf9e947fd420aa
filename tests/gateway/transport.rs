//! Streamable HTTP, as a strict client expects it.

use serde_json::{Value, json};

use crate::client::{Client, ERAS, Era, LEGACY, MODERN, text};
use crate::http::Response;
use crate::listening::Gateway;
use crate::support::{Home, wait_until};

#[test]
fn statuses_are_exactly_those_of_the_handshake_era() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let client = gateway.client(Era::Legacy);
    let accepted = client.notify("notifications/roots/list_changed", json!({}));
    assert_eq!((accepted.status, accepted.text()), (202, String::new()));

    let ping = client.prepare("ping", json!({}));
    assert_eq!(ping.send().json(), json!({"jsonrpc": "2.0", "id": 1, "result": {}}));
    ping.clone().without("mcp-session-id").send().refused(400, "Mcp-Session-Id");
    ping.clone().with("mcp-session-id", "unknown").send().refused(404, "session");
    ping.clone().with("mcp-protocol-version", "1999-01-01").send().refused(400, "Unsupported");
    ping.clone().with("content-type", "text/plain").send().refused(415, "application/json");
    assert_eq!(ping.clone().body("not JSON").send().refused(400, "not a JSON-RPC message"), -32700);
    ping.clone()
        .body(json!({"jsonrpc": "2.0", "id": null, "method": "tools/list"}))
        .send()
        .refused(400, "`id`");
    // A 404 would tell this client that its session has ended.
    assert_eq!(client.prepare("no/such", json!({})).send().refused(200, "not found"), -32601);
    assert_eq!(client.http("PUT").send().status, 405);
    gateway.request("POST", "/other").send().refused(404, "/mcp");

    let mut stream = client.http("GET").send();
    assert_eq!(client.http("DELETE").send().status, 200);
    assert_eq!(stream.event(), None);
    ping.send().refused(404, "session");
}

#[test]
fn statuses_are_exactly_those_of_the_stateless_era() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let client = gateway.client(Era::Modern);
    for method in ["GET", "DELETE"] {
        let response = client.http(method).send();
        assert_eq!((response.status, response.header("allow")), (405, Some("POST")));
    }
    for method in ["initialize", "ping", "resources/subscribe", "no/such"] {
        assert_eq!(client.prepare(method, json!({})).send().refused(404, "not found"), -32601);
    }
    let call = client.prepare_call("demo__echo", json!({}));
    for (header, other) in
        [("mcp-protocol-version", LEGACY), ("mcp-method", "tools/list"), ("mcp-name", "demo__pid")]
    {
        assert_eq!(call.clone().with(header, other).send().refused(400, header), -32020);
        assert_eq!(call.clone().without(header).send().refused(400, header), -32020);
    }
    assert_eq!(home.ledger("demo").runs("echo"), 0);
    let response =
        call.with("mcp-name", "=?base64?ZGVtb19fZWNobw==?=").with("mcp-session-id", "ignored").send();
    assert_eq!((response.status, response.header("mcp-session-id")), (200, None));
    assert_eq!(
        client.prepare_call("demo__reject", json!({"code": -32021, "text": "no"})).send().refused(400, "no"),
        -32021
    );
    let bare = client.http("POST").body(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    assert_eq!(bare.send().refused(400, "`_meta` lacks"), -32602);
    assert_eq!(client.result("server/discover", json!({}))["supportedVersions"][0], MODERN);
}

#[test]
fn a_servers_error_keeps_its_code_unless_the_clients_era_forbids_that() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let clients = ERAS.map(|era| gateway.client(era));
    for (code, stateless) in [(7, 7), (-32000, -32000), (-32002, -32602), (-32022, -32603), (-32042, -32603)]
    {
        let call = |client: &Client| client.prepare_call("demo__reject", json!({"code": code, "text": "no"}));
        assert_eq!(clients.each_ref().map(|it| call(it).send().refused(200, "no")), [code, stateless]);
    }
}

#[test]
fn a_mirrored_parameter_must_match_its_header() {
    let home = Home::new();
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string", "x-mcp-header": "Text"}}});
    let tools = json!({"tools": [{"name": "echo", "inputSchema": schema}]});
    let listing = format!("raw:tools/list={{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{tools}}}\n");
    let gateway = Gateway::serving(&home, [home.server("demo").quirk(listing)], &[]);
    let call = gateway.client(Era::Modern).prepare_call("demo__echo", json!({"text": "west"}));
    call.send().refused(400, "mcp-param-text");
    call.clone().with("mcp-param-text", "east").send().refused(400, "mcp-param-text");
    // The first request to an endpoint comes before its tools are known.
    let own = Client::connect(gateway.address, "/mcp/demo", Era::Modern);
    own.prepare_call("echo", json!({"text": "west"})).send().refused(400, "mcp-param-text");
    assert_eq!(text(&call.with("mcp-param-text", "west").send().json()["result"]), "west");
}

#[test]
fn a_reply_is_plain_json_unless_something_comes_before_it() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    for era in ERAS {
        let client = gateway.client(era);
        assert_eq!(
            text(&client.prepare_call("demo__progress", json!({})).send().json()["result"]),
            "finished"
        );
        let call =
            client.prepare("tools/call", json!({"name": "demo__progress", "_meta": {"progressToken": "p"}}));
        let response = call.send();
        assert_eq!(response.header("x-accel-buffering"), Some("no"));
        let steps: Vec<_> =
            response.messages().iter().map(|message| message["params"]["progress"].as_u64()).collect();
        assert_eq!(steps, [Some(1), Some(2), Some(3), None]);
        assert_eq!(text(&call.with("accept", "application/json").send().json()["result"]), "finished");
    }
}

#[test]
fn each_request_of_a_batch_is_answered() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [], &[]);
    let batch = [1, 2].map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"}));
    let replies = gateway.client(Era::Legacy).http("POST").body(json!(batch)).send().messages();
    let mut ids: Vec<_> = replies.iter().filter_map(|reply| reply["id"].as_u64()).collect();
    ids.sort_unstable();
    assert_eq!(ids, [1, 2]);
}

#[test]
fn leaving_cancels_a_stateless_request_and_not_one_in_a_session() {
    let home = Home::new();
    let gateway =
        Gateway::serving(&home, [home.server("demo").set("supports_parallel_tool_calls", true)], &[]);
    let (ledger, old) = (home.ledger("demo"), gateway.client(Era::Legacy));
    let cancelled = || -> Vec<Value> {
        ledger
            .received("notifications/cancelled")
            .iter()
            .map(|it| it["params"]["requestId"].clone())
            .collect()
    };
    for (index, client) in [old.clone(), gateway.client(Era::Modern)].iter().enumerate() {
        let _connection = client.prepare_call("demo__hang", json!({})).begin();
        ledger.wait_for_runs("hang", index + 1);
    }
    let calls = ledger.received("tools/call");
    wait_until("a cancellation", || !cancelled().is_empty());
    assert_eq!(cancelled(), [calls[1]["id"].clone()]);

    old.http("DELETE").send();
    wait_until("the other", || cancelled().contains(&calls[0]["id"]));
}

#[test]
fn each_server_has_an_endpoint_that_follows_the_config() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("a").quirk("tools=one,two"), home.server("b")], &[]);
    let [old, new] = ERAS.map(|era| Client::connect(gateway.address, "/mcp/a", era));
    assert_eq!(old.list("tools/list", "tools", "name"), ["one", "two"]);
    assert_eq!(new.call("two", json!({})), "a/two");
    assert_eq!(home.ledger("a").starts().len(), 1);
    let mut strayed = old.clone();
    strayed.path = "/mcp".into();
    strayed.prepare("ping", json!({})).send().refused(404, "session");
    gateway.request("POST", "/mcp/c").send().refused(404, "c");

    let mut stream = old.http("GET").send();
    home.configure([home.server("a").quirk("tools=three"), home.server("b")]);
    stream.notification("notifications/tools/list_changed");
    wait_until("the new tools", || new.list("tools/list", "tools", "name") == ["three"]);

    home.configure([home.server("b")]);
    wait_until("its end", || new.prepare("tools/list", json!({})).send().status == 404);
    wait_until("the end of its process", || home.ledger("a").survivors().is_empty());
}

#[test]
fn instructions_come_from_every_server_under_its_name() {
    let home = Home::new();
    let gateway = Gateway::serving(
        &home,
        [home.server("a").quirk("instructions=3"), home.server("b").quirk("instructions=5")],
        &[],
    );
    let all = Response::read(gateway.client(Era::Legacy).initialize().begin()).json();
    assert_eq!(
        all["result"]["instructions"],
        "## a (names start with `a__`)\nxxx\n## b (names start with `b__`)\nxxxxx"
    );
    let one = Client::connect(gateway.address, "/mcp/b", Era::Modern);
    one.result("tools/list", json!({}));
    assert_eq!(one.result("server/discover", json!({}))["instructions"], "xxxxx");
}
