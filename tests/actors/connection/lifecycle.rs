//! Each transition, and how each state treats a call.

use hermes_mcp::internal::api::Failure;
use hermes_mcp::internal::lifecycle::Fault;
use hermes_mcp::internal::messages::{
    Discover, FromTransport, Generation, Health, HealthReport, Inspect, NeedsStart, Reconnect, Recycle,
    Retire, UpdateSettings,
};
use hermes_mcp::internal::transport::TransportEvent;
use hermes_mcp::{ErrorKind, ServerState::*};
use tokio::time::Instant;

use super::{Rig, endpoint};
use crate::support::{Panic, Plan, pass, run, secs, settle};

const RECYCLE: Recycle = Recycle { generation: Generation(1), limit: "a limit" };

fn fails(fault: Fault) -> impl FnOnce(&mut Plan) {
    move |plan| plan.fails_to_start = Some(Failure::new(fault, "it is broken").with_hint("mend it"))
}

fn works(plan: &mut Plan) {
    plan.fails_to_start = None;
}

impl Rig {
    /// The waits between starts are these, in seconds, but for their jitter.
    #[track_caller]
    fn assert_waits(&self, expected: &[f64]) {
        let wires = self.mock_servers.wires("s");
        let waits: Vec<_> =
            wires.windows(2).map(|pair| (pair[1].opened - pair[0].opened).as_secs_f64()).collect();
        let is_near = |(wait, expected): (&f64, &f64)| (wait - expected).abs() <= 0.2 * expected + 0.02;
        assert!(waits.len() == expected.len() && waits.iter().zip(expected).all(is_near), "{waits:?}");
    }

    /// Waits until the next attempt has been made.
    async fn next_attempt(&self) {
        let wait = self.status().await.next_attempt_seconds.expect("no attempt is planned");
        tokio::time::sleep(std::time::Duration::from_secs_f64(wait + 0.005)).await;
    }
}

#[test]
fn a_start_ends_with_the_tools_registered_and_cached() {
    run(async {
        let rig = Rig::ready("").await;
        assert_eq!(rig.state().await, Ready);
        assert_eq!(rig.registry.take(), ["offers read put write"]);
        assert_eq!(rig.mock_servers.cached.borrow()["s"].tools.len(), 3);
    });
}

#[test]
fn a_lazy_server_with_cached_tools_rests_until_calls_share_its_start() {
    run(async {
        let rig = Rig::new("lazy: true").with_cached(&["read", "phantom"]).await.started().await;
        assert!(!rig.actor.send(NeedsStart).await.unwrap());
        assert_eq!((rig.state().await, rig.starts()), (Dormant, 0));
        rig.plan(|plan| plan.listing_takes = secs(3));
        let _calls = (rig.call("read").await, rig.call("read").await);
        assert_eq!((rig.state().await, rig.ran().len()), (Connecting, 0));
        pass(3).await;
        assert_eq!((rig.starts(), rig.ran().len()), (1, 2));
        assert_eq!(rig.registry.take(), ["offers read phantom", "offers read put write"]);
    });
}

#[test]
fn a_lazy_server_with_nothing_cached_starts() {
    run(async {
        assert_eq!(Rig::ready("lazy: true").await.state().await, Ready);
    });
}

#[test]
fn the_first_connect_has_three_retries_and_then_tells_the_waiting_caller() {
    run(async {
        // Longer waits would be cut short for the caller.
        let entry = "lifecycle: {backoff_initial: 500ms}";
        let rig = Rig::new(entry).planned(fails(Fault::TRANSIENT)).started().await;
        let mut held = rig.call("read").await;
        assert_eq!(rig.state().await, Backoff);
        held.assert_waits();
        pass(20).await;
        rig.assert_waits(&[0.5, 1.0, 2.0]);
        assert!(held.fails(ErrorKind::Unavailable).contains("it is broken"));
        assert_eq!(rig.registry.take(), ["withdraws: it is broken"]);
    });
}

#[test]
fn a_permanent_failure_parks_at_once_and_calls_learn_the_cause_and_the_fix() {
    run(async {
        for (fault, kind) in
            [(Fault::Permanent, ErrorKind::Unavailable), (Fault::Auth, ErrorKind::LoginNeeded)]
        {
            let rig = Rig::new("").planned(fails(fault)).started().await;
            assert!(rig.call("read").await.fails(kind).ends_with("it is broken; mend it"));
            assert_eq!((rig.state().await, rig.starts()), (Parked, 1));
        }
    });
}

#[test]
fn a_start_that_outlasts_connect_timeout_is_stopped_and_parked() {
    run(async {
        let rig =
            Rig::new("connect_timeout: 10").planned(|plan| plan.ignores = vec!["initialize"]).started().await;
        pass(10).await;
        assert_eq!((rig.state().await, rig.starts()), (Parked, 1));
        assert!(rig.wire().is_dropped());
        assert!(rig.wire().received("notifications/cancelled").is_empty());
    });
}

#[test]
fn each_wake_of_a_server_that_never_connected_is_one_probe() {
    run(async {
        let rig = Rig::new("").planned(fails(Fault::TRANSIENT)).started().await;
        pass(20).await;
        rig.next_attempt().await;
        rig.next_attempt().await;
        assert_eq!(rig.state().await, Parked);
        rig.plan(works);
        rig.next_attempt().await;
        rig.assert_waits(&[1.0, 2.0, 4.0, 300.0, 300.0, 300.0]);
        rig.serves().await;
    });
}

#[test]
fn discovery_probes_a_parked_server_only_after_its_cooldown() {
    run(async {
        let rig = Rig::new("").planned(fails(Fault::Permanent)).started().await;
        for (wait, starts) in [(29, 1), (1, 2), (59, 2), (1, 3)] {
            pass(wait).await;
            rig.actor.send(Discover).await.unwrap();
            assert_eq!(rig.starts(), starts);
        }
    });
}

#[test]
fn a_proven_server_is_rebuilt_at_once_and_keeps_its_tools_until_the_budget_is_spent() {
    run(async {
        let rig = Rig::proven("").await.planned(fails(Fault::TRANSIENT));
        rig.registry.take();
        rig.crash().await;
        pass(20).await;
        let status = rig.status().await;
        assert_eq!((status.state, status.last_error.as_deref()), (Backoff, Some("it is broken")));
        assert!(status.next_attempt_seconds.is_some() && rig.registry.take().is_empty());
        pass(20).await;
        rig.assert_waits(&[0.0, 1.0, 2.0, 4.0, 8.0, 16.0]);
        assert_eq!(rig.registry.take(), ["withdraws: it is broken"]);
    });
}

#[test]
fn a_crash_loop_backs_off_to_the_cap_parks_and_keeps_trying_slowly() {
    run(async {
        let rig = Rig::ready("lifecycle: {backoff_max: 5}").await;
        for _ in 0..7 {
            rig.crash().await;
            rig.next_attempt().await;
        }
        rig.assert_waits(&[1.0, 2.0, 4.0, 5.0, 5.0, 300.0, 300.0]);
        assert_eq!(rig.registry.take().last().unwrap(), "offers read put write");
    });
}

#[test]
fn an_answer_or_a_keepalive_proves_a_connection_and_restores_the_budget() {
    run(async {
        for by_keepalive in [false, true] {
            let rig = Rig::ready("lifecycle: {reconnect_retries: 1}").await;
            rig.crash().await;
            rig.next_attempt().await;
            if by_keepalive {
                rig.send(HealthReport { generation: Generation(2), health: Health::Alive }).await;
            } else {
                rig.serves().await;
            }
            rig.crash().await;
            assert_eq!(rig.state().await, Ready);
            rig.crash().await;
            assert_eq!(rig.state().await, Backoff);
        }
    });
}

#[test]
fn a_proven_server_gets_one_more_try_after_an_auth_failure() {
    run(async {
        let rig = Rig::proven("").await.planned(fails(Fault::Auth));
        rig.wire().close(Failure::new(Fault::Auth, "401"));
        pass(10).await;
        rig.assert_waits(&[1.0]);
        rig.call("read").await.fails(ErrorKind::LoginNeeded);
    });
}

#[test]
fn a_permanent_failure_parks_even_a_proven_server() {
    run(async {
        let rig = Rig::proven("").await;
        rig.wire().close(Failure::permanent("gone"));
        settle().await;
        assert_eq!((rig.state().await, rig.starts()), (Parked, 1));
    });
}

#[test]
fn a_reconnect_that_aborts_calls_excuses_one_drop() {
    run(async {
        let rig = Rig::ready("lifecycle: {reconnect_retries: 0}").await;
        let mut call = rig.call("write").await;
        rig.send(Reconnect).await;
        call.fails(ErrorKind::OutcomeUnknown);
        rig.crash().await;
        assert_eq!(rig.state().await, Backoff);
        rig.next_attempt().await;
        rig.crash().await;
        assert_eq!(rig.state().await, Parked);
    });
}

#[test]
fn a_reconnect_cuts_any_wait_short() {
    run(async {
        for fault in [Fault::TRANSIENT, Fault::Permanent] {
            let rig = Rig::new("").planned(fails(fault)).started().await.planned(works);
            rig.send(Reconnect).await;
            assert_eq!(rig.state().await, Ready);
            pass(1000).await;
            assert_eq!(rig.starts(), 2);
        }
    });
}

#[test]
fn new_settings_wake_a_parked_server() {
    run(async {
        let rig = Rig::new("").planned(fails(Fault::Permanent)).started().await.planned(works);
        for (keys, state) in [("", Parked), ("connect_timeout: 99", Ready)] {
            rig.send(UpdateSettings { endpoint: endpoint(keys), sinks: Vec::new() }).await;
            assert_eq!(rig.state().await, state);
        }
    });
}

#[test]
fn the_next_transport_waits_for_the_teardown_of_the_last() {
    run(async {
        let rig = Rig::proven("").await.planned(|plan| plan.teardown_takes = secs(4));
        rig.crash().await;
        pass(3).await;
        assert_eq!((rig.state().await, rig.starts()), (Connecting, 1));
        pass(1).await;
        assert_eq!((rig.state().await, rig.starts()), (Ready, 2));
    });
}

#[test]
fn word_of_an_old_transport_does_not_disturb_the_new() {
    run(async {
        let rig = Rig::proven("").await;
        let (old, generation, old_call) = (rig.wire(), Generation(1), rig.last_call());
        rig.crash().await;
        let mut call = rig.call("write").await;
        assert_eq!(rig.last_call()["id"], old_call["id"]);
        old.echo(&old_call);
        rig.send(FromTransport { generation, event: TransportEvent::Closed(Failure::permanent("old")) })
            .await;
        rig.send(HealthReport { generation, health: Health::SilentSince(Instant::now()) }).await;
        rig.send(RECYCLE).await;
        assert!(rig.actor.send(Inspect(generation)).await.unwrap().is_none());
        assert_eq!((rig.state().await, rig.starts()), (Ready, 2));
        call.assert_waits();
    });
}

#[test]
fn a_recycled_server_keeps_its_tools_and_wakes_for_a_call_but_not_for_discovery() {
    run(async {
        let rig = Rig::ready("").await;
        rig.registry.take();
        rig.send(RECYCLE).await;
        rig.send(Discover).await;
        assert_eq!((rig.state().await, rig.wire().is_dropped()), (Dormant, true));
        assert_eq!((rig.registry.take().len(), rig.keepalive.take()), (0, vec!["stop"]));
        rig.serves().await;
    });
}

#[test]
fn recycling_finishes_the_calls_in_flight_and_holds_new_ones_for_the_next_transport() {
    run(async {
        let rig = Rig::ready("").await;
        let mut first = rig.call("read").await;
        rig.send(RECYCLE).await;
        let mut second = rig.call("read").await;
        assert_eq!((rig.state().await, rig.ran().len()), (Draining, 1));
        rig.answer_last().await;
        rig.answer_last().await;
        assert_eq!((first.result(), rig.starts()), (second.result(), 2));
    });
}

#[test]
fn retiring_refuses_unsent_calls_and_gives_the_others_their_grace() {
    run(async {
        let rig = Rig::ready("").await;
        let (mut quick, answered) = (rig.call("read").await, rig.last_call());
        let (mut slow, mut queued) = (rig.call("read").await, rig.call("write").await);
        rig.send(Retire { grace: Some(secs(2)), successor: None }).await;
        queued.fails(ErrorKind::Unavailable);
        rig.call("read").await.fails(ErrorKind::Unavailable);
        rig.wire().echo(&answered);
        pass(1).await;
        quick.result();
        assert!(!rig.gone.is_complete());
        pass(1).await;
        slow.fails(ErrorKind::OutcomeUnknown);
        assert!(rig.gone.is_complete());
    });
}

#[test]
fn retiring_wins_over_every_wait() {
    run(async {
        let slow = Rig::new("").planned(|plan| plan.listing_takes = secs(5));
        for rig in [
            slow,
            Rig::new("").planned(fails(Fault::TRANSIENT)),
            Rig::new("").planned(fails(Fault::Permanent)),
        ] {
            let mut call = rig.call("read").await;
            rig.send(Retire { grace: None, successor: None }).await;
            call.fails(ErrorKind::Unavailable);
            assert!(rig.gone.is_complete());
            rig.send(Reconnect).await;
            pass(1000).await;
            assert_eq!((rig.state().await, rig.starts()), (Stopped, 1));
        }
    });
}

#[test]
fn a_panic_costs_only_the_calls_that_were_written() {
    run(async {
        let rig = Rig::proven("timeout: 10").await;
        let (mut written, mut held) = (rig.call("read").await, rig.call("write").await);
        rig.send(Panic).await;
        written.fails(ErrorKind::OutcomeUnknown);
        assert_eq!((rig.starts(), rig.wire().calls().len()), (2, 1));
        pass(10).await;
        held.fails(ErrorKind::Timeout);
        rig.serves().await;
    });
}

#[test]
fn a_panic_in_the_connector_is_a_failed_attempt() {
    run(async {
        let rig = Rig::new("").planned(|plan| plan.panics_in = Some("connect")).started().await;
        rig.next_attempt().await;
        rig.serves().await;
    });
}

#[test]
fn a_panic_while_a_lost_transport_is_settled_leaves_no_call_behind() {
    run(async {
        let rig = Rig::proven("").await.planned(|plan| plan.panics_in = Some("delivery"));
        let mut call = rig.call("write").await;
        rig.crash().await;
        call.fails(ErrorKind::OutcomeUnknown);
        pass(2).await;
        rig.serves().await;
    });
}
