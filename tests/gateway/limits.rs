//! What one client can cost the others.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::cli::BINARY;
use crate::client::{Client, ERAS, Era, text};
use crate::http::Response;
use crate::listening::{self, Gateway};
use crate::support::{Home, process, wait_for, wait_until};

fn busy_connection(gateway: &Gateway) -> Response {
    let wanted = json!({"notifications": {"toolsListChanged": true}});
    let request = gateway.client(Era::Modern).prepare("subscriptions/listen", wanted);
    wait_for("a connection", || Some(request.send()).filter(|it| it.status == 200))
}

#[test]
fn an_oversized_body_is_refused_whether_or_not_it_says_so() {
    let home = Home::new();
    home.configure_with([home.server("demo")], json!({"max_message_size": 50_000}));
    let gateway = Gateway::start(&mut listening::command(&home, &[]));
    let client = gateway.client(Era::Modern);
    client
        .prepare_call("demo__echo", json!({"text": "x".repeat(200_000)}))
        .send()
        .refused(413, "max_message_size");
    // The refusal does not wait for the body.
    let empty = client.http("POST").body("");
    empty.clone().with("content-length", 1_000_000).send().refused(413, "max_message_size");

    let mut stream = empty.without("content-length").with("transfer-encoding", "chunked").begin();
    write!(stream, "{:x}\r\n{}\r\n", 60_000, " ".repeat(60_000)).unwrap();
    Response::read(stream).refused(413, "max_message_size");
    assert_eq!(client.call("demo__echo", json!({"text": "fits"})), "fits");
    assert_eq!(home.ledger("demo").runs("echo"), 1);
}

#[test]
fn an_over_nested_body_is_refused() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let nested = "[".repeat(5000) + &"]".repeat(5000);
    let body = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"demo__echo","arguments":{{"a":{nested}}}}}}}"#
    );
    for era in ERAS {
        assert_eq!(
            gateway.client(era).http("POST").body(&body).send().refused(400, "nested more than"),
            -32600
        );
    }
    assert_eq!(home.ledger("demo").runs("echo"), 0);
}

#[test]
fn connections_beyond_the_limit_are_refused_until_one_closes() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [], &["--max-connections", "2"]);
    let health = gateway.request("GET", "/healthz");
    let open = [(); 2].map(|()| busy_connection(&gateway));
    // More than are kept open to be told.
    for refused in &[(); 100].map(|()| health.begin()) {
        assert!(BufReader::new(refused).lines().next().unwrap().unwrap().contains("503"));
    }
    health.send().refused(503, "--max-connections");
    drop(open);
    wait_until("room", || health.send().status == 200);
}

#[test]
fn idle_connections_make_room_and_a_busy_one_gets_its_reply() {
    let home = Home::new();
    let (gateway, gate) =
        (Gateway::serving(&home, [home.server("demo")], &["--max-connections", "3"]), home.gate("call"));
    let health = gateway.request("GET", "/healthz");
    let admitted = || wait_for("room", || Some(health.send()).filter(|it| it.status == 200));
    let busy = gateway
        .client(Era::Modern)
        .prepare_call("demo__wait", json!({"gate": gate.path(), "text": "done"}))
        .begin();
    home.ledger("demo").wait_for_runs("wait", 1);
    let _kept_open = [(); 4].map(|()| admitted());
    gate.open();
    assert_eq!(text(&Response::read(busy).messages()[0]["result"]), "done");
}

#[test]
fn clients_cannot_take_the_descriptors_that_servers_need() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    let start = |limit: &str| {
        let (plain, mut limited) = (listening::command(&home, &[]), Command::new("/bin/sh"));
        limited.args(["-c", &format!(r#"ulimit {limit} && exec "$@""#), "sh", BINARY]).args(plain.get_args());
        Gateway::start(limited.env_clear().envs(plain.get_envs().filter_map(|(name, it)| Some((name, it?)))))
    };
    let connect = |gateway: &Gateway| gateway.request("GET", "/healthz").send();

    let raised = start("-S -n 64");
    let open: Vec<_> = (0..100).map(|_| connect(&raised)).collect();
    assert!(open.iter().all(|response| response.status == 200));
    drop((open, raised));

    let capped = start("-n 160");
    capped.wait_to_say("only 32 connections");
    capped.client(Era::Modern).call("demo__echo", json!({}));
    let _open = [(); 32].map(|()| busy_connection(&capped));
    connect(&capped).refused(503, "--max-connections");
    let starts = home.ledger("demo").starts();
    process::kill(*starts.last().unwrap());
    wait_until("a restart", || home.ledger("demo").starts().len() > starts.len());
}

#[test]
fn a_busy_session_keeps_its_place_until_it_ends() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &["--max-sessions", "1"]);
    let client = gateway.client(Era::Legacy);
    // The call goes on without its connection.
    let connection = client.prepare_call("demo__hang", json!({})).begin();
    home.ledger("demo").wait_for_runs("hang", 1);
    drop(connection);
    std::thread::sleep(Duration::from_millis(1100));
    client.initialize().send().refused(503, "--max-sessions");
    assert_eq!(client.http("DELETE").send().status, 200);
    wait_until("room", || client.initialize().send().status == 200);
}

#[test]
fn the_longest_idle_session_makes_room_and_one_with_a_stream_goes_last() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [], &["--max-sessions", "3"]);
    let [listening, older, newer] = [(); 3].map(|()| gateway.client(Era::Legacy));
    let _stream = listening.http("GET").send();
    // A session counts as idle after a second.
    std::thread::sleep(Duration::from_millis(1100));
    let is_known = |client: &Client| client.prepare("ping", json!({})).send().status == 200;
    let newcomer = gateway.client(Era::Legacy);
    assert_eq!([&listening, &older, &newer, &newcomer].map(is_known), [true, false, true, true]);
}

#[test]
fn an_idle_session_ends_and_one_with_a_stream_does_not() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [], &["--session-timeout", "3s"]);
    let listening = gateway.client(Era::Legacy);
    let _stream = listening.http("GET").send();
    let idle = Client::connect(gateway.address, "/mcp", Era::Legacy);
    wait_until("its end", || {
        gateway.request("GET", "/metrics").send().text().contains("hermes_mcp_http_sessions 1\n")
    });
    idle.prepare("ping", json!({})).send().refused(404, "`initialize` again");
    assert_eq!(listening.result("ping", json!({})), json!({}));
}

#[test]
fn a_client_that_stops_reading_is_cut_off_and_holds_up_nobody() {
    const BYTES: usize = 24 << 20;
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &["--stall-timeout", "2s"]);
    let client = gateway.client(Era::Modern);
    let mut deaf = client.prepare_call("demo__big", json!({"bytes": BYTES})).begin();
    deaf.read_exact(&mut [0]).unwrap();
    assert_eq!(client.call("demo__echo", json!({"text": "served"})), "served");

    gateway.wait_to_say("a client was cut off");
    let mut received = Vec::new();
    _ = deaf.read_to_end(&mut received);
    assert!(received.len() < BYTES);
}

#[test]
fn a_client_that_stops_sending_is_refused() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [], &["--stall-timeout", "100ms"]);
    gateway.request("POST", "/mcp").body("{").with("content-length", 100).send().refused(408, "did not come");
}
