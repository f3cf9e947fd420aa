//! A response's stream whose connection breaks.

use serde_json::{Value, json};

use crate::client::{Client, Era, text};
use crate::http::Response;
use crate::listening::Gateway;
use crate::questions::colour;
use crate::support::Home;

/// A call that waits for an answer: its stream, that stream's event id, and the question.
fn asked(client: &Client) -> (Response, String, Value) {
    let mut stream = client.prepare_call("demo__ask", json!({})).send();
    let question = stream.event().unwrap();
    let id = stream.last_event_id.clone().expect("an event id");
    (stream, id, question)
}

fn answer(client: &Client, question: &Value) {
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": colour("red")});
    assert_eq!(client.http("POST").body(answer).send().status, 202);
}

fn resume(client: &Client, id: &str) -> Response {
    client.http("GET").with("last-event-id", id).send()
}

#[track_caller]
fn assert_ends_with_the_result(stream: Response) {
    let [reply] = &stream.messages()[..] else { panic!("more or less than the reply") };
    assert_eq!(text(&reply["result"]), json!({"result": colour("red")}).to_string());
}

#[test]
fn a_result_waits_for_its_own_client_and_is_given_once() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let [client, other] = [(); 2].map(|()| gateway.client(Era::Legacy));
    let (stream, id, question) = asked(&client);
    stream.break_off();
    answer(&client, &question);

    assert_eq!(resume(&other, &id).status, 204);
    assert_ends_with_the_result(resume(&client, &id));
    for unknown in [&*id, "", "x-y", "99999999999999999999999-1"] {
        assert_eq!(resume(&client, unknown).status, 204);
    }
    assert_eq!(home.ledger("demo").runs("ask"), 1);
}

#[test]
fn a_stream_moves_to_the_new_connection_though_the_old_one_seems_alive() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let client = gateway.client(Era::Legacy);
    let (mut old, id, question) = asked(&client);
    let new = resume(&client, &id);
    assert_eq!(old.event(), None);
    answer(&client, &question);
    assert_ends_with_the_result(new);
}

#[test]
fn a_client_before_2025_11_25_gets_no_event_without_data() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let client = gateway.client(Era::Legacy);
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}});
    let greeting = client.prepare("initialize", params).without("mcp-session-id").send();
    let call = client.prepare_call("demo__ask", json!({})).with("mcp-protocol-version", "2025-06-18");
    let mut stream = call.with("mcp-session-id", greeting.header("mcp-session-id").unwrap()).send();
    assert_eq!(stream.event().unwrap()["method"], "elicitation/create");
    assert_eq!(stream.last_event_id, None);
}
