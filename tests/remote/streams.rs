//! Event streams: how they are written, how they end, and the standing one.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use hermes_mcp::{Caller, ErrorKind};
use serde_json::json;

use crate::client::{Client, entry};
use crate::server::{CALL, KINDS, Kind, STREAMABLE, Server};
use crate::wire::{JSON, event};

#[test]
fn every_way_to_write_an_event_is_read() {
    for kind in KINDS {
        for ending in ["\n", "\r\n", "\r"] {
            let server = Server::on(kind, CALL, move |request, wire, shared| {
                let data: String =
                    format!("{:#}", request.echo()).lines().map(|line| format!("data: {line}\n")).collect();
                let text = format!(": keepalive\n\nid: 1\ndata:\n\nevent: ping\ndata: x\n\n{data}\n")
                    .replace('\n', ending);
                // Each CRLF is cut in two.
                let pieces = text.split_inclusive('\r');
                if kind == Kind::Sse {
                    wire.status(202);
                    pieces.for_each(|piece| shared.push(piece));
                } else {
                    wire.stream("");
                    pieces.for_each(|piece| _ = wire.write(piece));
                    // The stream outlives its reply.
                    wire.hold();
                }
            });
            Client::of(&server).assert_undisturbed();
        }
    }
}

#[test]
fn progress_on_a_stream_reaches_its_caller() {
    for kind in STREAMABLE {
        let server = Server::on(kind, CALL, |request, wire, _| {
            let params =
                json!({"progressToken": request.body["params"]["_meta"]["progressToken"], "progress": 3});
            wire.stream(&event(
                &json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
            ));
            wire.write(&event(&request.echo()));
        });
        let (sender, heard) = mpsc::channel();
        let caller = Caller::new().on_progress(move |progress| sender.send(progress.done).unwrap());
        Client::of(&server).begin(caller, "echo", json!({"text": "a"})).text();
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), [3.0]);
    }
}

#[test]
fn a_stream_that_ends_early_is_resumed_from_its_last_event() {
    let server =
        Server::start(Kind::Handshake, |request, wire, shared| match request.header("last-event-id") {
            None if request.name() == CALL => {
                wire.stream("id: 1\nretry: 300\ndata:\n\nid: lost\ndata: {\"jsonrpc\"")
            }
            Some("1") => wire.stream("id: 2\ndata:\n\n"),
            Some("2") => wire.stream(&event(&shared.seen(CALL)[0].echo())),
            _ => {}
        });
    let (client, began) = (Client::of(&server), Instant::now());
    client.assert_undisturbed();
    assert!(began.elapsed() >= Duration::from_millis(600), "the server's `retry` was not respected");
    assert_eq!(server.count(CALL), 1);
}

#[test]
fn a_stream_that_cannot_be_resumed_leaves_the_outcome_unknown() {
    for (kind, text, resumption, attempts) in [
        (Kind::Handshake, ": no id\n\n", 200, 0),
        (Kind::Stateless, "id: 1\ndata:\n\n", 200, 0),
        (Kind::Handshake, "id: 1\ndata:\n\n", 405, 1),
        (Kind::Handshake, "id: 1\ndata:\n\n", 404, 1),
        (Kind::Handshake, "id: 1\ndata:\n\n", 502, 5),
    ] {
        let server = Server::start(kind, move |request, wire, _| {
            if request.text() == Some("fault") {
                wire.stream(text);
            } else if request.header("last-event-id").is_some() {
                wire.status(resumption);
            }
        });
        let client = Client::of(&server);
        client
            .echo("fault")
            .hurried(&client.clock)
            .fails(ErrorKind::OutcomeUnknown, &["ended before the reply"]);
        let resumed = server.requests().iter().filter(|it| it.header("last-event-id").is_some()).count();
        assert_eq!((server.count(CALL), resumed), (1, attempts));
        client.assert_undisturbed();
    }
}

#[test]
fn a_silent_call_answers_to_its_own_deadline_alone() {
    let server = Server::on_call(Kind::Handshake, |_, _, shared| shared.wait_for(CALL, 2));
    let client = Client::start(entry(&server.url()).set("timeout", "1h"));
    let silent = client.echo("fault");
    server.wait_for(CALL, 1);
    client.clock.skip(Duration::from_secs(50 * 60));
    client.assert_undisturbed();
    assert_eq!(silent.text(), "fault");

    let server = Server::on_call(Kind::Stateless, |_, wire, _| wire.hold());
    Client::start(entry(&server.url()).set("timeout", "200ms")).echo("fault").fails(ErrorKind::Timeout, &[]);
}

#[test]
fn a_refused_standing_stream_is_not_asked_for_again() {
    for status in [400, 404, 405, 406, 501, 200] {
        let server =
            Server::on(Kind::Handshake, "GET", move |_, wire, _| wire.respond(status, &[JSON], "{}"));
        let client = Client::of(&server);
        server.wait_for("GET", 1);
        // Longer than the pause before a stream is opened again.
        client.clock.hurry_through(Duration::from_secs(1));
        client.assert_undisturbed();
        assert_eq!(server.count("GET"), 1);
    }
}

#[test]
fn a_standing_stream_that_never_opens_holds_nothing_up() {
    let server = Server::on(Kind::Handshake, "GET", |_, wire, _| wire.hold());
    Client::of(&server).assert_undisturbed();
}

#[test]
fn a_standing_stream_that_is_cut_is_opened_again_where_it_left_off() {
    let server = Server::sound(Kind::Handshake);
    let client = Client::of(&server);
    server.push("id: 41\ndata:\n\n");
    server.state().stream = None;
    server.announce_tool("later");
    client.wait_for_tool("later");
    assert_eq!(server.seen("GET")[1].header("last-event-id"), Some("41"));
    client.assert_undisturbed();
}

#[test]
fn a_standing_stream_that_keeps_ending_is_opened_ever_more_slowly() {
    let (server, began) = (Server::on(Kind::Handshake, "GET", |_, wire, _| wire.stream("")), Instant::now());
    let client = Client::of(&server);
    client.clock.hurry_until("the third stream", || server.count("GET") >= 3);
    assert!(client.clock.now().into_std() - began >= Duration::from_secs(2));
    client.assert_undisturbed();
}
