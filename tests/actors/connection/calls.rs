//! Turns, bounds, deadlines and cancellation.

use hermes_mcp::internal::protocol::Object;
use hermes_mcp::{Caller, ErrorKind};
use serde_json::json;

use super::Rig;
use crate::support::{pass, run, secs, settle};

#[test]
fn by_default_reads_overlap_and_a_write_runs_alone_in_order_of_arrival() {
    run(async {
        let rig = Rig::ready("").await;
        let mut calls = Vec::new();
        for tool in ["read", "read", "write", "read", "put"] {
            calls.push(rig.call(tool).await);
        }
        for (answered, sent) in [2, 2, 3, 4, 5].into_iter().enumerate() {
            assert_eq!(rig.ran().len(), sent);
            rig.wire().echo(&rig.wire().calls()[answered]);
            settle().await;
            assert_eq!(calls[answered].result()["structuredContent"]["tool"], rig.ran()[answered]);
        }
        assert_eq!(rig.ran(), ["read", "read", "write", "read", "put"]);
    });
}

#[test]
fn the_parallel_switch_overrides_the_hints() {
    run(async {
        for (switch, tool, sent) in [(true, "write", 2), (false, "read", 1)] {
            let rig = Rig::ready(&format!("supports_parallel_tool_calls: {switch}")).await;
            let _calls = (rig.call(tool).await, rig.call(tool).await);
            assert_eq!(rig.ran().len(), sent);
        }
    });
}

#[test]
fn calls_in_flight_and_calls_in_the_queue_are_bounded() {
    run(async {
        let rig = Rig::ready("lifecycle: {max_in_flight: 2, max_queued: 1}").await;
        let _calls = (rig.call("read").await, rig.call("read").await, rig.call("read").await);
        rig.call("read").await.fails(ErrorKind::Overloaded);
        assert_eq!(rig.ran().len(), 2);
        rig.answer_last().await;
        assert_eq!(rig.ran().len(), 3);
        rig.call("read").await.assert_waits();
    });
}

#[test]
fn a_full_transport_holds_calls_until_it_has_room() {
    run(async {
        let rig = Rig::ready("").await;
        rig.wire().set_full(true);
        let _call = rig.call("read").await;
        assert!(rig.ran().is_empty());
        rig.wire().set_full(false);
        settle().await;
        assert_eq!(rig.ran(), ["read"]);
    });
}

#[test]
fn other_requests_do_not_queue_behind_calls() {
    run(async {
        let rig = Rig::ready("").await;
        let _calls = (rig.call("write").await, rig.call("write").await);
        assert_eq!(rig.request(Caller::new(), "ping", Object::new(), None).await.result(), json!({}));
    });
}

#[test]
fn a_cancelled_call_gives_up_its_turn_and_its_late_reply_is_ignored() {
    run(async {
        let rig = Rig::ready("").await;
        let (mut first, request) = (rig.call("write").await, rig.last_call());
        let (mut never_sent, mut last) = (rig.call("put").await, rig.call("read").await);
        rig.cancel(&never_sent).await;
        rig.cancel(&first).await;
        first.fails(ErrorKind::Cancelled);
        never_sent.fails(ErrorKind::Cancelled);
        let cancellations = rig.wire().received("notifications/cancelled");
        assert_eq!((cancellations.len(), &cancellations[0]["params"]["requestId"]), (1, &request["id"]));

        rig.wire().echo(&request);
        rig.wire().reject(&request, -32800);
        rig.answer_last().await;
        assert_eq!(last.result()["structuredContent"]["tool"], "read");
        assert_eq!((rig.ran().join(" "), rig.starts()), ("write read".into(), 1));
    });
}

#[test]
fn a_silent_call_times_out_and_the_server_is_told_and_kept() {
    run(async {
        let rig = Rig::ready("timeout: 60").await;
        let mut call = rig.call("write").await;
        pass(59).await;
        call.assert_waits();
        pass(1).await;
        assert!(call.fails(ErrorKind::Timeout).contains("may have taken effect"));
        assert_eq!((rig.wire().received("notifications/cancelled").len(), rig.starts()), (1, 1));
        assert_eq!(rig.keepalive.take(), ["probe"]);
        rig.serves().await;
    });
}

#[test]
fn a_held_call_has_its_own_deadline() {
    run(async {
        let rig = Rig::new("timeout: 5").planned(|plan| plan.listing_takes = secs(30));
        let mut call = rig.call("write").await;
        pass(5).await;
        assert!(call.fails(ErrorKind::Timeout).contains("never sent"));
        pass(30).await;
        assert!(rig.ran().is_empty());
    });
}

#[test]
fn progress_extends_the_wait_up_to_the_ceiling() {
    run(async {
        let rig = Rig::ready("timeout: 60, max_call_time: 200").await;
        let mut call = rig.call("write").await;
        for _ in 0..4 {
            call.assert_waits();
            rig.wire().progress(&rig.last_call());
            pass(50).await;
        }
        assert!(call.fails(ErrorKind::Timeout).contains("max_call_time"));
    });
}
