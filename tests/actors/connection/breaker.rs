//! The circuit breaker, and its place on the path of a call.

use std::sync::{Arc, Mutex};

use hermes_mcp::internal::api::{Failure, ScopeSink};
use hermes_mcp::internal::messages::{CooldownEnded, Reconnect, UpdateSettings};
use hermes_mcp::internal::observe::Observer;
use hermes_mcp::{BreakerState, ErrorKind, Event};
use serde_json::json;

use super::{Rig, person};
use crate::support::{pass, run, settle};

impl Rig {
    async fn time_out(&self, calls: usize) {
        for _ in 0..calls {
            let mut call = self.call("read").await;
            pass(10).await;
            call.fails(ErrorKind::Timeout);
        }
    }

    async fn tripped(keys: &str) -> Self {
        let rig = Self::ready(&format!("timeout: 10, {keys}")).await;
        rig.time_out(3).await;
        rig
    }
}

#[test]
fn three_timeouts_open_it_and_after_the_cooldown_one_call_tries() {
    run(async {
        let rig = Rig::tripped("").await;
        pass(59).await;
        rig.call("read").await.fails(ErrorKind::CircuitOpen);
        pass(1).await;
        let mut probe = rig.call("read").await;
        rig.call("read").await.fails(ErrorKind::CircuitOpen);
        assert_eq!((rig.status().await.breaker, rig.ran().len()), (BreakerState::HalfOpen, 4));
        rig.answer_last().await;
        probe.result();
        assert_eq!(rig.status().await.breaker, BreakerState::Closed);
    });
}

#[test]
fn a_cancelled_probe_makes_way_and_a_failed_one_opens_it_again() {
    run(async {
        let rig = Rig::tripped("").await;
        pass(60).await;
        rig.cancel(&rig.call("read").await).await;
        rig.time_out(1).await;
        assert_eq!(rig.status().await.breaker, BreakerState::Open);
    });
}

#[derive(Default)]
struct Transitions(Mutex<Vec<BreakerState>>);

impl Observer for Transitions {
    fn breaker_changed(&self, _: &str, state: BreakerState) {
        self.0.lock().unwrap().push(state);
    }
}

#[test]
fn each_transition_is_observed_and_is_an_event_with_no_call_to_cause_it() {
    use BreakerState::{Closed, HalfOpen, Open};
    run(async {
        let (observed, sink) = (Arc::<Transitions>::default(), ScopeSink::default());
        let rig = Rig::wired("timeout: 10", |deps| deps.observers.add(observed.clone())).started().await;
        let (mut events, seen) = (sink.source().subscribe(), || observed.0.lock().unwrap().clone());
        rig.send(UpdateSettings { endpoint: rig.endpoint.clone(), sinks: vec![sink] }).await;
        rig.time_out(3).await;
        rig.send(CooldownEnded).await;
        assert_eq!(seen(), [Open], "a message that comes early is ignored");
        pass(60).await;
        assert_eq!(seen(), [Open, HalfOpen]);
        rig.time_out(1).await;
        pass(60).await;
        rig.serves().await;
        assert_eq!(seen(), [Open, HalfOpen, Open, HalfOpen, Closed]);
        for expected in seen() {
            assert!(matches!(events.next().await, Some(Event::Breaker { state, .. }) if state == expected));
        }
    });
}

#[test]
fn the_cooldown_outlasts_a_restart_of_the_actor() {
    run(async {
        let rig = Rig::tripped("").await;
        rig.plan(|plan| plan.fails_to_start = Some(Failure::permanent("gone")));
        rig.crash().await;
        assert_eq!(rig.status().await.breaker, BreakerState::Open);
        pass(60).await;
        assert_eq!(rig.status().await.breaker, BreakerState::HalfOpen);
    });
}

#[test]
fn a_new_connection_closes_it() {
    run(async {
        let rig = Rig::tripped("").await;
        rig.send(Reconnect).await;
        rig.serves().await;
    });
}

#[test]
fn an_error_from_the_server_is_a_success_and_is_not_retried() {
    run(async {
        let rig = Rig::ready("timeout: 10").await;
        for is_tool_error in [true, true, true, false, false, false] {
            rig.time_out(2).await;
            let mut call = rig.call("read").await;
            if is_tool_error {
                rig.wire().reply(&rig.last_call(), json!({"isError": true}));
            } else {
                rig.wire().reject(&rig.last_call(), -32602);
            }
            settle().await;
            assert_eq!(
                call.outcome().err().map(|it| it.kind()),
                (!is_tool_error).then_some(ErrorKind::ServerError)
            );
        }
        assert_eq!(
            (rig.status().await.breaker, rig.ran().len(), rig.starts()),
            (BreakerState::Closed, 18, 1)
        );
    });
}

#[test]
fn deadlines_that_pass_in_the_queue_do_not_count() {
    run(async {
        let rig = Rig::ready("timeout: 10").await;
        let _running = rig.call("write").await;
        let queued = [rig.call("put").await, rig.call("put").await, rig.call("put").await];
        pass(11).await;
        for mut call in queued {
            call.fails(ErrorKind::Timeout);
        }
        assert_eq!(rig.status().await.breaker, BreakerState::Closed);
    });
}

#[test]
fn nobody_is_asked_to_approve_a_call_that_the_breaker_or_the_queue_refuses() {
    run(async {
        let rig = Rig::tripped("trust: untrusted").await;
        rig.call_as(person(), "write").await.fails(ErrorKind::CircuitOpen);

        let rig = Rig::ready("trust: untrusted, lifecycle: {max_queued: 1}").await;
        rig.call_as(person(), "write").await.question();
        rig.call_as(person(), "write").await.fails(ErrorKind::Overloaded);
    });
}
