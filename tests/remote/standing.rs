//! Servers for which the GET stream is more than a place for notifications.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use hermes_mcp::ErrorKind;

use crate::client::Client;
use crate::server::{CALL, Kind, Server};
use crate::wire::event;

#[test]
fn a_reply_may_come_on_the_stream() {
    let server = Server::on(Kind::Handshake, CALL, |request, wire, shared| {
        wire.status(if request.text() == Some("empty") { 200 } else { 202 });
        shared.push(&event(&request.echo()));
    });
    let client = Client::of(&server);
    assert_eq!(client.echo("empty").text(), "empty");
    client.assert_undisturbed();
    assert_eq!(server.count(CALL), 2);
}

#[test]
fn without_a_stream_an_accepted_call_has_an_unknown_outcome() {
    let server = Server::start(Kind::Handshake, |request, wire, _| match request.name() {
        "GET" => wire.status(405),
        CALL if request.text() == Some("fault") => wire.status(202),
        _ => {}
    });
    let client = Client::of(&server);
    client.echo("fault").fails(ErrorKind::OutcomeUnknown, &["HTTP 202", "not repeated"]);
    assert_eq!(server.count(CALL), 1);
    client.assert_undisturbed();
}

#[test]
fn a_request_that_gets_by_as_the_stream_opens_does_not_hide_that_it_blocks() {
    let (turn, has_listed, is_blocking) = (Mutex::new(()), OnceLock::new(), OnceLock::new());
    let server = Server::start(Kind::Handshake, move |request, wire, shared| {
        match request.name() {
            "GET" => {
                wire.stream(": open\n\n");
                has_listed.wait();
                let _turn = turn.lock().unwrap();
                is_blocking.get_or_init(|| ());
                return wire.hold();
            }
            CALL => *is_blocking.wait(),
            _ => {}
        }
        let _turn = turn.lock().unwrap();
        shared.serve(request, wire);
        if request.name() == "tools/list" {
            has_listed.get_or_init(|| ());
        }
    });
    assert_eq!(Client::of(&server).echo("first").text(), "first");
    assert_eq!(server.count(CALL), 1);
}

#[test]
fn a_server_that_takes_one_request_at_a_time_gets_no_stream() {
    let turn = Mutex::new(());
    let server = Server::start(Kind::Handshake, move |request, wire, shared| {
        let _turn = turn.lock().unwrap();
        if request.verb == "GET" {
            wire.stream(": open\n\n");
            wire.hold();
        } else {
            shared.serve(request, wire);
        }
    });
    let client = Client::of(&server);
    // The second stream is the trial that tells it from a server that was only busy.
    server.wait_for("GET", 2);
    client.assert_undisturbed();
    client.reconnect();
    assert_eq!((server.count("GET"), server.count(CALL)), (2, 2));
}

#[test]
fn a_ping_that_gets_by_as_the_second_stream_opens_does_not_hide_that_it_blocks() {
    let (turn, opened) = (Mutex::new(()), Mutex::new(Vec::<Instant>::new()));
    let server = Server::start(Kind::Handshake, move |request, wire, shared| {
        let is_opening = opened.lock().unwrap().get(1).is_some_and(|at| at.elapsed().as_millis() < 400);
        let _turn = (request.name() != "ping" || !is_opening).then(|| turn.lock().unwrap());
        if request.verb == "GET" {
            opened.lock().unwrap().push(Instant::now());
            wire.stream(": open\n\n");
            wire.hold();
        } else {
            shared.serve(request, wire);
        }
    });
    let client = Client::of(&server);
    server.wait_for("GET", 2);
    client.assert_undisturbed();
    client.reconnect();
    assert_eq!(server.count("GET"), 2);
}

#[test]
fn a_trial_that_shows_nothing_is_repeated_when_a_call_is_held_up() {
    let (turn, pings) = (Mutex::new(()), AtomicUsize::new(0));
    let server = Server::start(Kind::Handshake, move |request, wire, shared| {
        // The one that is sent while no stream is open.
        if request.name() == "ping" && pings.fetch_add(1, Ordering::Relaxed) == 1 {
            return wire.hold();
        }
        let _turn = turn.lock().unwrap();
        if request.verb == "GET" {
            wire.stream(": open\n\n");
            wire.hold();
        } else {
            shared.serve(request, wire);
        }
    });
    let client = Client::of(&server);
    server.wait_for("GET", 2);
    client.assert_undisturbed();
}
