//! A connection together with its real keepalive.

use hermes_mcp::{ErrorKind, ServerState};

use super::Rig;
use crate::support::{pass, run, secs};

impl Rig {
    /// How many starts there were, and how many pings and listings since the last.
    fn probes(&self) -> (usize, usize, usize) {
        (self.starts(), self.wire().received("ping").len(), self.wire().received("tools/list").len() - 1)
    }
}

#[test]
fn a_refused_ping_proves_life() {
    run(async {
        let rig = Rig::watched("").planned(|plan| plan.refuses = vec!["ping"]).started().await;
        pass(1000).await;
        assert_eq!(rig.probes(), (1, 5, 0));
    });
}

#[test]
fn a_server_that_ignores_pings_is_listed_instead_from_then_on() {
    run(async {
        let rig = Rig::watched("").planned(|plan| plan.ignores = vec!["ping"]).started().await;
        pass(1000).await;
        assert_eq!(rig.probes(), (1, 1, 5));
    });
}

#[test]
fn a_slow_listing_is_no_routine_probe_and_is_given_its_time_when_it_must_be_one() {
    run(async {
        let rig = Rig::watched("").planned(|plan| plan.listing_takes = secs(40)).started().await;
        pass(1000).await;
        assert_eq!(rig.probes(), (1, 5, 0));
        rig.plan(|plan| plan.ignores = vec!["ping"]);
        pass(1000).await;
        assert_eq!(rig.starts(), 1);
    });
}

#[test]
fn recent_traffic_spares_the_probe() {
    run(async {
        let rig = Rig::watched("").started().await;
        for _ in 0..10 {
            pass(100).await;
            rig.serves().await;
        }
        assert_eq!(rig.probes(), (1, 0, 0));
    });
}

#[test]
fn a_stateless_server_is_probed_with_discovery() {
    run(async {
        let rig =
            Rig::watched("protocol: stateless").planned(|plan| plan.is_stateless = true).started().await;
        pass(200).await;
        assert_eq!((rig.probes(), rig.wire().received("server/discover").len()), ((1, 0, 0), 2));
    });
}

#[test]
fn a_busy_server_is_neither_condemned_nor_recycled() {
    run(async {
        let rig = Rig::watched("timeout: 1000, idle_timeout_seconds: 30").started().await;
        let mut call = rig.call("write").await;
        rig.wire().freeze();
        pass(900).await;
        rig.wire().thaw();
        rig.answer_last().await;
        call.result();
        pass(29).await;
        assert_eq!((rig.state().await, rig.starts()), (ServerState::Ready, 1));
        pass(1).await;
        assert_eq!(rig.state().await, ServerState::Dormant);
    });
}

#[test]
fn a_frozen_server_is_replaced_and_the_call_that_it_never_read_goes_to_the_next() {
    run(async {
        let rig = Rig::watched("").started().await;
        rig.wire().freeze();
        let mut call = rig.call("write").await;
        pass(180 + 30 + 30 + 2).await;
        rig.answer_last().await;
        call.result();
        assert_eq!((rig.starts(), rig.ran().len()), (2, 1));
    });
}

#[test]
fn a_timeout_brings_the_probe_forward() {
    run(async {
        let rig = Rig::watched("timeout: 5").started().await;
        let mut call = rig.call("write").await;
        rig.wire().freeze();
        pass(5 + 30 + 30 + 2).await;
        call.fails(ErrorKind::Timeout);
        assert_eq!(rig.starts(), 2);
    });
}
