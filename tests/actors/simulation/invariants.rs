//! What must be true after every step, judged only by what callers and servers can see.

use std::rc::Rc;

use hermes_mcp::Hub;
use tokio::time::Instant;

use super::{BYSTANDER, MAX_IN_FLIGHT, MAX_QUEUED, VICTIMS, World};
use crate::support::secs;

/// How much the servers have been troubled so far.
#[derive(Clone, Copy)]
pub struct Traffic {
    at: Instant,
    starts: usize,
    frames: usize,
}

impl World<'_> {
    pub fn traffic(&self) -> Traffic {
        let frames = self.tap.wires.iter().map(|wire| wire.frames).sum();
        Traffic { at: Instant::now(), starts: self.tap.wires.len(), frames }
    }

    pub fn check(&self, hub: &Hub, before: Traffic) {
        self.each_call_is_answered_by_its_deadline();
        self.no_call_runs_twice();
        self.damage_stays_local(hub);
        self.everything_is_bounded(before);
    }

    pub fn check_the_reply_arrived(&self, call: usize) {
        assert!(!self.calls[call].borrow().is_waiting(), "the reply to call {call} was lost");
    }

    pub fn check_the_end(&self) {
        self.each_call_is_answered_by_its_deadline();
        self.no_call_runs_twice();
        assert!(self.calls.iter().all(|call| call.borrow().outcome.is_some()), "a call outlived the hub");
        for server in VICTIMS.into_iter().chain([BYSTANDER]) {
            let is_gone = self.mock_servers.wires(server).iter().all(|wire| wire.teardown.is_complete());
            assert!(is_gone, "{server} outlived the hub");
        }
        assert_eq!(Rc::strong_count(&self.mock_servers), 1, "an actor outlived the hub");
    }

    fn each_call_is_answered_by_its_deadline(&self) {
        for call in self.calls.iter().map(|call| call.borrow()) {
            let number = call.number;
            match &call.outcome {
                None => assert!(
                    call.is_thinking || Instant::now() < call.due() + secs(1),
                    "call {number} is overdue"
                ),
                Some(Ok(result)) => {
                    let own = format!(r#""structuredContent":{{"call":{number}}}"#);
                    assert!(result.as_str().contains(&own), "call {number} got another's answer: {result}");
                }
                Some(Err(error)) => {
                    assert!(
                        !error.to_string().contains("the hub has ended"),
                        "call {number} was dropped unanswered"
                    );
                }
            }
        }
    }

    fn no_call_runs_twice(&self) {
        for call in self.calls.iter().map(|call| call.borrow()) {
            let (number, tool, is_trusted) = (call.number, call.tool, call.server != VICTIMS[1]);
            let runs: Vec<_> = self.tap.requests.iter().filter(|it| it.call == number).collect();
            let mut rounds: Vec<_> = runs.iter().map(|run| &run.round).collect();
            rounds.dedup();
            let (repeats, allowed) = (runs.len() - rounds.len(), usize::from(is_trusted && tool != "write"));
            assert!(repeats <= allowed, "call {number} ({tool}) was sent {} times", repeats + 1);
            let may_run = is_trusted || tool == "read" || call.was_approved;
            assert!(may_run || runs.is_empty(), "call {number} ran without approval");

            let Some(Err(error)) = &call.outcome else { continue };
            let says_never_sent = error.hint().is_some_and(|hint| hint.contains("never sent"));
            assert!(!(says_never_sent && error.may_have_run()), "call {number} contradicts itself: {error}");
            assert!(error.may_have_run() || runs.is_empty(), "call {number} ran, yet: {error}");
        }
    }

    fn damage_stays_local(&self, hub: &Hub) {
        if !self.is_shut_down {
            assert!(hub.is_available("mcp__bystander__read"), "the bystander lost its tools");
            assert!(
                self.tap.wires_of(BYSTANDER).all(|wire| wire.is_running()),
                "the bystander was restarted"
            );
        }
    }

    fn everything_is_bounded(&self, before: Traffic) {
        for server in VICTIMS {
            let processes = self.tap.wires_of(server).filter(|wire| !wire.teardown.is_complete()).count();
            assert!(processes <= 1, "{server} runs {processes} times at once");
            let in_flight = self.tap.requests.iter().filter(|it| it.is_open_at(server)).count();
            assert!(in_flight <= MAX_IN_FLIGHT, "{server} has {in_flight} calls in flight");
            let waiting =
                self.calls.iter().filter(|it| it.borrow().server == server && it.borrow().is_waiting());
            // Calls that a lost transport gives back join a queue that may be full, and a reload has two.
            assert!(waiting.count() <= 2 * MAX_IN_FLIGHT + MAX_QUEUED, "{server} holds too many calls");
        }
        let now = self.traffic();
        let allowance = 4 + (now.at - before.at).as_secs().min(30) as usize;
        assert!(now.starts - before.starts <= allowance, "servers are started in a loop");
        assert!(now.frames - before.frames <= 8 * allowance, "servers are being polled");
    }
}
