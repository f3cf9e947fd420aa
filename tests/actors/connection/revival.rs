//! A call to a server that is down tries it again, at a bounded rate.

use std::time::Duration;

use hermes_mcp::internal::api::Failure;
use hermes_mcp::internal::lifecycle::Fault;
use hermes_mcp::internal::messages::Revive;
use hermes_mcp::{ErrorKind, ServerState};

use super::Rig;
use crate::support::{pass, run};

impl Rig {
    async fn down(keys: &str, fault: Fault) -> Self {
        let rig = Self::proven(keys).await;
        rig.plan(|plan| plan.fails_to_start = Some(Failure::new(fault, "its database is away")));
        rig.crash().await;
        rig
    }

    /// How many starts a call in each second causes.
    async fn starts_in(&self, seconds: u64, refusal: ErrorKind) -> usize {
        let before = self.starts();
        for _ in 0..seconds {
            pass(1).await;
            assert!(self.call("write").await.fails(refusal).contains("its database is away"));
        }
        self.starts() - before
    }
}

const NO_RETRIES: &str = "lifecycle: {reconnect_retries: 0}";

#[test]
fn a_parked_server_is_tried_every_three_seconds_and_serves_the_call_that_finds_it_back() {
    run(async {
        for fault in [Fault::TRANSIENT, Fault::Permanent] {
            let rig = Rig::down(NO_RETRIES, fault).await;
            assert_eq!(rig.starts_in(45, ErrorKind::Unavailable).await, 15);
            rig.plan(|plan| plan.fails_to_start = None);
            pass(3).await;
            rig.serves().await;
        }
    });
}

#[test]
fn a_refused_login_a_named_wait_and_an_entry_without_parked_retry_are_heeded() {
    run(async {
        let wait = Fault::Transient { retry_after: Some(Duration::from_secs(20)) };
        assert_eq!(Rig::down(NO_RETRIES, wait).await.starts_in(45, ErrorKind::Unavailable).await, 2);
        let rig = Rig::down("lifecycle: {parked_retry: 0}", Fault::Permanent).await;
        assert_eq!(rig.starts_in(45, ErrorKind::Unavailable).await, 0);
        let rig = Rig::down(NO_RETRIES, Fault::Auth).await;
        pass(2).await;
        assert_eq!(rig.starts_in(100, ErrorKind::LoginNeeded).await, 1);
    });
}

#[test]
fn calls_do_not_wait_long_for_a_revival_that_hangs() {
    run(async {
        let rig = Rig::down(NO_RETRIES, Fault::TRANSIENT).await;
        rig.plan(|plan| (plan.fails_to_start, plan.listing_takes) = (None, Duration::from_secs(20)));
        pass(3).await;
        let mut first = rig.call("write").await;
        pass(4).await;
        first.assert_waits();
        pass(1).await;
        assert!(first.fails(ErrorKind::Unavailable).contains("being started again"));
        rig.call("write").await.fails(ErrorKind::Unavailable);
        pass(15).await;
        rig.serves().await;
    });
}

#[test]
fn a_queued_call_cuts_a_long_backoff_short_and_uses_up_no_retry() {
    run(async {
        let rig = Rig::down("lifecycle: {backoff_initial: 50, reconnect_retries: 1}", Fault::TRANSIENT).await;
        let (mut call, before) = (rig.call("write").await, rig.starts());
        pass(31).await;
        assert_eq!((rig.state().await, rig.starts() - before), (ServerState::Backoff, 10));
        rig.plan(|plan| plan.fails_to_start = None);
        pass(3).await;
        rig.answer_last().await;
        call.result();
    });
}

#[test]
fn a_server_that_never_listed_is_revived_too() {
    run(async {
        let rig =
            Rig::new("").planned(|plan| plan.fails_to_start = Some(Failure::permanent("no"))).started().await;
        rig.plan(|plan| plan.fails_to_start = None);
        rig.send(Revive).await;
        assert_eq!(rig.state().await, ServerState::Parked);
        pass(3).await;
        rig.send(Revive).await;
        assert_eq!(rig.state().await, ServerState::Ready);
    });
}

#[test]
fn without_calls_a_server_that_had_worked_is_found_soon_after_a_short_outage_and_spared_in_a_long_one() {
    run(async {
        let rig = Rig::down(NO_RETRIES, Fault::TRANSIENT).await;
        let before = rig.starts();
        pass(3600).await;
        assert!((15..=25).contains(&(rig.starts() - before)), "{}", rig.starts() - before);
        for outage in [1, 20, 60] {
            rig.plan(|plan| plan.fails_to_start = None);
            pass(360).await;
            rig.serves().await;
            rig.plan(|plan| plan.fails_to_start = Some(Failure::transient("it is away again")));
            rig.crash().await;
            pass(outage).await;
            rig.plan(|plan| plan.fails_to_start = None);
            pass(12.max(outage * 6 / 10)).await;
            assert_eq!(rig.state().await, ServerState::Ready, "{outage}");
        }
    });
}
