//! A machine that sleeps is nobody's failure. Here the clock jumps, as it does for a paused container.

use hermes_mcp::{BreakerState, ErrorKind, ServerState};
use tokio::time::advance;

use super::Rig;
use crate::support::{pass, run, secs, settle};

async fn sleep_for(seconds: u64) {
    advance(secs(seconds)).await;
    settle().await;
}

#[test]
fn a_call_gets_back_the_time_that_was_slept_and_no_more() {
    run(async {
        for seconds in [6, 3600] {
            let rig = Rig::ready("timeout: 10, max_call_time: 10").await;
            let mut call = rig.call("write").await;
            pass(3).await;
            sleep_for(seconds).await;
            pass(6).await;
            call.assert_waits();
            pass(2).await;
            call.fails(ErrorKind::Timeout);
        }
    });
}

#[test]
fn calls_that_do_not_survive_a_sleep_open_no_breaker() {
    run(async {
        let rig = Rig::ready("timeout: 10").await;
        let calls = [rig.call("read").await, rig.call("read").await, rig.call("read").await];
        sleep_for(3600).await;
        pass(11).await;
        calls.into_iter().for_each(|mut call| _ = call.fails(ErrorKind::Timeout));
        assert_eq!(rig.status().await.breaker, BreakerState::Closed);
    });
}

#[test]
fn a_start_and_a_probe_outlast_a_sleep() {
    run(async {
        let rig =
            Rig::watched("keepalive_interval: 10").planned(|plan| plan.ignores = vec!["initialize", "ping"]);
        let rig = rig.started().await;
        sleep_for(3600).await;
        assert_eq!((rig.state().await, rig.starts()), (ServerState::Connecting, 1));

        let rig = Rig::watched("keepalive_interval: 10").started().await;
        rig.wire().freeze();
        pass(11).await;
        sleep_for(3600).await;
        sleep_for(3600).await;
        rig.wire().thaw();
        pass(100).await;
        assert_eq!(rig.starts(), 1);
    });
}
