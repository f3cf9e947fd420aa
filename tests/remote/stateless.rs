//! Revision 2026-07-28: mirrored headers, subscriptions and cancellation.

use std::sync::mpsc;

use hermes_mcp::{Caller, Cancellation, ErrorKind};
use serde_json::{Value, json};

use crate::client::Client;
use crate::server::{CALL, Kind, LISTEN, Server};
use crate::support::TIMEOUT;
use crate::wire::{error, event};

fn marked(kind: &str, header: &str) -> Value {
    json!({"type": kind, "x-mcp-header": header})
}

fn with_properties(name: &str, properties: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
}

#[test]
fn marked_parameters_are_repeated_in_headers() {
    let server = Server::sound(Kind::Stateless);
    let properties = json!({
        "text": marked("string", "Text"),
        "deep": {"type": "object", "properties": {"count": marked("integer", "Count")}},
        "flag": marked("boolean", "Flag"),
        "null": marked("string", "Null"),
        "absent": marked("string", "Absent"),
    });
    server.state().tools = vec![
        with_properties("echo", properties),
        with_properties("bad", json!({"a": marked("number", "A")})),
    ];
    let client = Client::of(&server);
    let arguments = json!({"text": "Hello, 世界", "deep": {"count": -7}, "flag": false, "null": null});
    client.begin(Caller::new(), "echo", arguments).text();

    let call = server.seen(CALL).remove(0);
    let mut headers: Vec<_> = call.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    headers.retain(|header| header.starts_with("mcp-"));
    headers.sort();
    let expected = [
        "mcp-method: tools/call",
        "mcp-name: echo",
        "mcp-param-count: -7",
        "mcp-param-flag: false",
        "mcp-param-text: =?base64?SGVsbG8sIOS4lueVjA==?=",
        "mcp-protocol-version: 2026-07-28",
    ];
    assert_eq!(headers, expected);
    assert!(!client.offers("bad"));
    drop(client);
    assert!(server.requests().iter().all(|request| request.verb == "POST"));
}

fn wanting_a_header() -> Server {
    Server::on(Kind::Stateless, CALL, |request, wire, _| {
        if request.header("mcp-param-text") != request.text() {
            wire.json(400, &error(request.body["id"].clone(), -32020, "Header mismatch"));
        }
    })
}

#[test]
fn a_header_mismatch_is_mended_by_listing_again() {
    let server = wanting_a_header();
    let client = Client::of(&server);
    server.state().tools = vec![with_properties("echo", json!({"text": marked("string", "Text")}))];
    assert_eq!(client.echo("west").text(), "west");
    assert_eq!((server.count("tools/list"), server.count(CALL)), (2, 2));
}

#[test]
fn a_header_mismatch_that_a_listing_does_not_mend_is_the_answer() {
    for (header, calls) in [(None, 1), (Some("Other"), 2)] {
        let server = wanting_a_header();
        let client = Client::of(&server);
        if let Some(header) = header {
            server.state().tools = vec![with_properties("echo", json!({"text": marked("string", header)}))];
        }
        client.echo("west").fails(ErrorKind::ServerError, &["Header mismatch"]);
        assert_eq!(server.count(CALL), calls);
    }
}

#[test]
fn changes_arrive_on_a_subscription_that_is_renewed_when_cut() {
    let server = Server::sound(Kind::Stateless);
    let client = Client::of(&server);
    server.announce_tool("first");
    client.wait_for_tool("first");
    assert_eq!(server.seen(LISTEN)[0].body["params"]["notifications"], json!({"toolsListChanged": true}));
    server.state().stream = None;
    server.announce_tool("second");
    client.wait_for_tool("second");
    client.assert_undisturbed();
}

#[test]
fn a_subscription_that_the_server_cancels_is_renewed() {
    let server = Server::sound(Kind::Stateless);
    let _client = Client::of(&server);
    server.wait_for(LISTEN, 1);
    let params = json!({"requestId": server.seen(LISTEN)[0].body["id"]});
    server.push(&event(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})));
    server.wait_for(LISTEN, 2);
}

#[test]
fn a_change_while_there_was_no_subscription_is_noticed() {
    let server = Server::sound(Kind::Stateless);
    let client = Client::of(&server);
    server.push(": there\n\n");
    server.state().tools.push(crate::server::tool("unannounced"));
    server.state().stream = None;
    client.wait_for_tool("unannounced");
}

#[test]
fn a_refused_subscription_costs_nothing() {
    for (status, body) in
        [(404, error(Value::Null, -32601, "Method not found")), (405, json!("")), (500, json!(""))]
    {
        let server = Server::on(Kind::Stateless, LISTEN, move |_, wire, _| wire.json(status, &body));
        let client = Client::of(&server);
        server.wait_for(LISTEN, 1);
        client.assert_undisturbed();
    }
}

#[test]
fn cancellation_is_closing_the_stream() {
    let (closed, closings) = mpsc::channel();
    let server = Server::on_call(Kind::Stateless, move |_, wire, _| {
        wire.stream(": working\n\n");
        wire.hold();
        closed.send(()).unwrap();
    });
    let (client, cancellation) = (Client::of(&server), Cancellation::new());
    let call =
        client.begin(Caller::new().cancellation(cancellation.clone()), "echo", json!({"text": "fault"}));
    server.wait_for(CALL, 1);
    cancellation.cancel();
    call.fails(ErrorKind::Cancelled, &[]);
    closings.recv_timeout(TIMEOUT).expect("the stream is closed");
    client.assert_undisturbed();
    drop(client);
    assert_eq!(server.count("notifications/cancelled"), 0);
}
