//! What must be true after every step, judged only by what callers and servers can see.

use std::cell::Ref;
use std::rc::Rc;
use std::time::Duration;

use hermes_mcp::Hub;
use tokio::time::Instant;

use super::caller::Record;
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
        self.no_client_is_refused_for_another();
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
                None => {
                    let delay =
                        self.calls.iter().map(|other| call.delay_by(&other.borrow())).sum::<Option<_>>();
                    let is_late =
                        delay.is_some_and(|delay: Duration| call.due() + delay + secs(1) <= Instant::now());
                    assert!(call.is_thinking || !is_late, "call {number} is overdue");
                }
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

    /// The breaker refuses a call only for failures of its own client, or of several clients with its tool.
    fn no_client_is_refused_for_another(&self) {
        let calls: Vec<_> = self.calls.iter().map(|call| call.borrow()).collect();
        let was_sent = |number| self.tap.requests.iter().any(|request| request.call == number);
        for refused in calls.iter().filter(|call| call.ending() == "circuit_open") {
            let may_have_failed = |it: &&Ref<Record>| {
                it.server == refused.server
                    && (it.ending() == "timeout" || it.is_thinking || was_sent(it.number))
            };
            let failed = || calls.iter().filter(may_have_failed);
            let is_to_blame = failed().any(|it| it.client == refused.client)
                || failed().filter(|it| it.tool == refused.tool).count() > 1;
            assert!(is_to_blame, "call {} was refused for another client's failures", refused.number);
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
