//! The legacy HTTP+SSE transport.

use hermes_mcp::ErrorKind;

use crate::client::{Client, entry};
use crate::server::{CALL, INITIALIZE, Kind, Server};

fn chosen(url: &str) -> Client {
    Client::start(entry(url).set("transport", "sse"))
}

#[test]
fn the_endpoint_is_resolved_against_the_stream_with_its_query() {
    for (announced, path) in
        [("/messages", "/messages"), ("messages", "/api/messages"), ("", "/api/sse"), ("ORIGIN/m", "/m")]
    {
        let server = Server::sound(Kind::Sse);
        server.state().endpoint = announced.replace("ORIGIN", &server.origin());
        chosen(&format!("{}/api/sse?tenant=1", server.origin())).assert_undisturbed();
        assert_eq!(server.requests()[0].verb, "GET");
        assert_eq!(server.seen(CALL)[0].target, format!("{path}?sessionId=session-1"));
    }
}

#[test]
fn any_refusal_of_a_post_leads_to_sse() {
    for status in [400, 404, 405, 406, 411] {
        let server = Server::start(Kind::Sse, move |request, wire, _| {
            if request.verb == "POST" && request.target == "/mcp" {
                wire.status(status);
            }
        });
        Client::of(&server).assert_undisturbed();
    }
}

#[test]
fn a_lost_proxy_prefix_shows_both_urls() {
    for transport in ["sse", "http"] {
        let server = Server::start(Kind::Sse, |request, wire, _| {
            if !request.target.starts_with("/api/") {
                wire.status(404);
            }
        });
        server.state().endpoint = "/v1/messages".into();
        let [stream, endpoint] = ["/api/v1/sse", "/v1/messages"].map(|path| server.origin() + path);
        let client = Client::start(entry(&stream).set("transport", transport));
        client.assert_refused_for_good(&[&stream, &endpoint, "prefix"]);
    }
}

#[test]
fn an_endpoint_on_another_origin_is_sent_nothing() {
    for transport in ["sse", "http"] {
        let (server, other) = (Server::sound(Kind::Sse), Server::sound(Kind::Sse));
        server.state().endpoint = other.url();
        let client = Client::start(entry(&server.url()).set("transport", transport));
        client.assert_refused_for_good(&[&server.origin(), &other.origin()]);
        assert_eq!(other.requests().len(), 0);
    }
}

#[test]
fn a_dropped_stream_fails_open_calls_and_brings_a_whole_new_handshake() {
    let server = Server::on_call(Kind::Sse, |_, wire, shared| {
        wire.status(202);
        shared.state().stream = None;
    });
    let client = chosen(&server.url());
    client.echo("fault").fails(ErrorKind::OutcomeUnknown, &["stream ended"]);
    client.assert_echoes();
    assert_eq!((server.count(INITIALIZE), server.count(CALL)), (2, 2));
    assert_eq!(server.seen(CALL)[1].target, "/messages?sessionId=session-2");
}

#[test]
fn a_forgotten_session_is_renewed_and_the_call_sent_again() {
    let server = Server::sound(Kind::Sse);
    let client = chosen(&server.url());
    server.state().session += 1;
    client.assert_echoes();
    assert_eq!((server.count(INITIALIZE), server.count(CALL)), (2, 2));
}

#[test]
fn a_reply_in_the_receipt_is_taken() {
    let server = Server::on(Kind::Sse, CALL, |request, wire, _| wire.json(200, &request.echo()));
    chosen(&server.url()).assert_undisturbed();
}

#[test]
fn changes_arrive_on_the_stream() {
    let server = Server::sound(Kind::Sse);
    let client = chosen(&server.url());
    server.announce_tool("later");
    client.wait_for_tool("later");
}
