//! A failure costs the client or the tool that caused it, and no other.

use hermes_mcp::internal::messages::Reconnect;
use hermes_mcp::{BreakerState, Caller, ErrorKind, ServerState};
use serde_json::json;

use super::{Rig, client};
use crate::support::{pass, run, settle};

impl Rig {
    async fn times_out_for(&self, caller: Caller, tool: &str) {
        let mut call = self.call_as(caller, tool).await;
        pass(10).await;
        call.fails(ErrorKind::Timeout);
    }

    async fn crashes_for(&self, caller: Caller) {
        let mut call = self.call_as(caller, "write").await;
        self.crash().await;
        call.fails(ErrorKind::OutcomeUnknown);
    }
}

#[test]
fn the_breaker_refuses_only_the_client_whose_calls_failed() {
    run(async {
        let rig = Rig::ready("timeout: 10").await;
        for tool in ["read", "put", "write"] {
            rig.times_out_for(client(1), tool).await;
        }
        rig.call_as(client(1), "read").await.fails(ErrorKind::CircuitOpen);
        rig.serves_to(client(2), "write").await;
        assert_eq!(rig.status().await.breaker, BreakerState::Closed);
    });
}

#[test]
fn a_tool_that_fails_for_several_clients_is_refused_to_all() {
    run(async {
        let rig = Rig::ready("timeout: 10").await;
        for number in 1..=3 {
            rig.times_out_for(client(number), "put").await;
        }
        rig.call_as(client(4), "put").await.fails(ErrorKind::CircuitOpen);
        rig.serves_to(client(4), "write").await;
    });
}

#[test]
fn a_call_that_keeps_crashing_the_server_is_paused_and_the_server_is_not_parked() {
    run(async {
        let rig = Rig::proven("").await;
        for _ in 0..7 {
            rig.crashes_for(client(1)).await;
            assert_eq!(rig.state().await, ServerState::Ready);
        }
        rig.serves_to(client(2), "read").await;
        let refusal = rig.call_as(client(1), "write").await.fails(ErrorKind::CircuitOpen);
        assert!(refusal.contains("lost 7 times in a row during `write`"), "{refusal}");
        assert_eq!(rig.starts(), 8);

        pass(60).await;
        rig.crashes_for(client(1)).await;
        rig.call_as(client(1), "write").await.fails(ErrorKind::CircuitOpen);
        rig.serves_to(client(2), "write").await;
        rig.serves_to(client(1), "write").await;
    });
}

#[test]
fn a_tool_that_crashes_the_server_for_anybody_is_paused_for_all_until_a_restart() {
    run(async {
        let rig = Rig::proven("").await;
        for number in 1..=7 {
            rig.crashes_for(client(number)).await;
            rig.serves_to(client(100 + number), "read").await;
        }
        rig.call_as(client(8), "write").await.fails(ErrorKind::CircuitOpen);
        rig.send(Reconnect).await;
        rig.serves_to(client(8), "write").await;
    });
}

#[test]
fn a_call_that_keeps_hanging_the_server_does_not_park_it() {
    run(async {
        let rig = Rig::watched("timeout: 10, lifecycle: {keepalive_timeout: 1, reconnect_retries: 1}")
            .started()
            .await;
        for _ in 0..3 {
            let mut call = rig.call_as(client(1), "write").await;
            rig.wire().freeze();
            pass(13).await;
            call.fails(ErrorKind::Timeout);
        }
        assert_eq!(rig.starts(), 4);
        rig.call_as(client(1), "write").await.fails(ErrorKind::CircuitOpen);
        rig.serves_to(client(2), "read").await;
    });
}

#[test]
fn what_a_cancelled_call_asks_is_refused_for_as_long_as_it_makes_progress() {
    run(async {
        let rig = Rig::ready("").await;
        let cancelled = rig.call_as(client(1), "write").await;
        let abandoned = rig.last_call();
        rig.cancel(&cancelled).await;
        let mut other = rig.call_as(client(2), "write").await;
        for label in ["soon", "later", "much later"] {
            rig.wire().progress(&abandoned);
            pass(20).await;
            rig.wire().ask(&abandoned, label);
            settle().await;
            other.assert_waits();
            assert!(
                rig.wire().frames().iter().any(|frame| frame["id"] == label && frame["error"].is_object())
            );
        }
        rig.wire().reply(&abandoned, json!({}));
        rig.wire().ask(&rig.last_call(), "its own");
        settle().await;
        other.question();
    });
}

#[test]
fn a_call_that_runs_beside_the_crashing_one_is_not_blamed_and_gets_its_second_try_alone() {
    run(async {
        let rig = Rig::proven("supports_parallel_tool_calls: true").await;
        for round in 0..5 {
            let mut bystander = rig.call_as(client(2), "read").await;
            let mut culprit = rig.call_as(client(1), "put").await;
            rig.crash().await;
            if round == 0 {
                rig.crash().await;
                bystander.fails(ErrorKind::OutcomeUnknown);
            } else {
                rig.answer_last().await;
                bystander.result();
            }
            culprit.fails(ErrorKind::OutcomeUnknown);
        }
    });
}
