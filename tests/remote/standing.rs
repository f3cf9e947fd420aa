//! Servers for which the GET stream is more than a place for notifications.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hermes_mcp::ErrorKind;

use crate::client::{Client, entry};
use crate::server::{CALL, Fault, Kind, Server, tool};
use crate::support::wait_until;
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

/// Also counts the streams that have had their turn. What `fault` answers needs none.
fn one_request_at_a_time(fault: impl Fault) -> (Server, Arc<AtomicUsize>) {
    let (turn, streams) = (Mutex::new(()), Arc::new(AtomicUsize::new(0)));
    let opened = streams.clone();
    let server = Server::start(Kind::Handshake, move |request, wire, shared| {
        fault(request, wire, shared);
        if wire.is_taken {
            return;
        }
        let _turn = turn.lock().unwrap();
        if request.verb == "GET" {
            opened.fetch_add(1, Ordering::Relaxed);
            wire.stream(": open\n\n");
            wire.hold();
        } else {
            shared.serve(request, wire);
        }
    });
    (server, streams)
}

#[test]
fn a_server_that_takes_one_request_at_a_time_gets_no_stream() {
    let (server, _) = one_request_at_a_time(|_, _, _| {});
    let client = Client::of(&server);
    // The second stream is the trial that tells it from a server that was only busy.
    server.wait_for("GET", 2);
    client.assert_undisturbed();
    client.reconnect();
    assert_eq!((server.count("GET"), server.count(CALL)), (2, 2));
}

#[test]
fn a_ping_that_gets_by_as_the_second_stream_opens_does_not_hide_that_it_blocks() {
    let opened = Mutex::new(Vec::<Instant>::new());
    let (server, _) = one_request_at_a_time(move |request, wire, shared| {
        let is_opening = opened.lock().unwrap().get(1).is_some_and(|at| at.elapsed().as_millis() < 400);
        match request.name() {
            "GET" => opened.lock().unwrap().push(Instant::now()),
            "ping" if is_opening => shared.serve(request, wire),
            _ => {}
        }
    });
    let client = Client::of(&server);
    server.wait_for("GET", 2);
    client.assert_undisturbed();
    client.reconnect();
    assert_eq!(server.count("GET"), 2);
}

/// Checks that a call gets through to a server whose stream blocks, though `fault` spoils the first trial.
fn assert_tried_again(fault: impl Fault) {
    let (server, streams) = one_request_at_a_time(fault);
    let client = Client::of(&server);
    wait_until("a second stream", || streams.load(Ordering::Relaxed) >= 2);
    client.assert_undisturbed();
}

#[test]
fn a_trial_is_repeated_if_its_first_ping_got_no_answer() {
    assert_tried_again(|request, wire, shared| {
        if request.name() == "ping" && shared.count("ping") == 2 {
            wire.hold();
        }
    });
}

#[test]
fn a_trial_is_repeated_if_its_stream_was_refused() {
    assert_tried_again(|request, wire, shared| {
        if request.verb == "GET" && shared.count("GET") > 1 && shared.count("ping") < 3 {
            wire.status(409);
        }
    });
}

#[test]
fn a_slow_server_is_left_its_stream_after_two_trials() {
    let closed = AtomicUsize::new(0);
    let server = Server::start(Kind::Handshake, move |request, wire, shared| match request.name() {
        "ping" => wire.hold(),
        "GET" => {
            wire.stream(": open\n\n");
            wire.hold();
            closed.fetch_add(1, Ordering::Relaxed);
        }
        "tools/list" => match shared.count("tools/list") {
            trial @ 1..=2 => wait_until("the stream's end", || closed.load(Ordering::Relaxed) >= trial),
            _ => {
                thread::sleep(Duration::from_secs(3));
                shared.state().tools.push(tool("late"));
            }
        },
        _ => {}
    });
    let client = Client::of(&server);
    client.wait_for_tool("late");
    assert_eq!((server.count("GET"), server.count("ping")), (3, 4));
    client.assert_undisturbed();
}

#[test]
fn a_keepalive_ping_that_is_never_answered_does_not_cost_the_stream() {
    let server = Server::on(Kind::Handshake, "ping", |_, wire, _| wire.hold());
    let client =
        Client::start(entry(&server.url()).set("keepalive_interval", 5).tune("keepalive_timeout", "4s"));
    server.wait_for("tools/list", 2);
    server.announce_tool("late");
    client.wait_for_tool("late");
}
