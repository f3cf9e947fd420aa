//! How long one client's calls can keep another's waiting.

use std::time::Duration;

use hermes_mcp::ErrorKind;

use super::{Rig, client};
use crate::support::{pass, run, settle};

#[test]
fn a_read_passes_slow_and_queued_writes_after_a_second_and_then_holds_none_up() {
    run(async {
        let rig = Rig::ready("").await;
        let _writes = [rig.call_as(client(1), "write").await, rig.call_as(client(1), "put").await];
        let _read = rig.call_as(client(2), "read").await;
        tokio::time::sleep(Duration::from_millis(900)).await;
        assert_eq!(rig.ran(), ["write"]);
        tokio::time::sleep(Duration::from_millis(110)).await;
        assert_eq!(rig.ran(), ["write", "read"]);
        rig.wire().echo(&rig.wire().calls()[0]);
        settle().await;
        assert_eq!(rig.ran(), ["write", "read", "put"]);
    });
}

#[test]
fn no_read_passes_where_the_entry_forbids_an_overlap() {
    run(async {
        for keys in ["supports_parallel_tool_calls: false", "lifecycle: {max_in_flight: 1}"] {
            let rig = Rig::ready(keys).await;
            let _calls = [rig.call_as(client(1), "write").await, rig.call_as(client(2), "read").await];
            pass(30).await;
            assert_eq!(rig.ran(), ["write"]);
        }
    });
}

#[test]
fn a_slow_start_does_not_let_a_read_pass_the_write_before_it() {
    run(async {
        let rig = Rig::new("").planned(|plan| plan.listing_takes = Duration::from_millis(4900));
        let rig = rig.with_cached(&["read", "write"]).await;
        let _calls = [rig.call("write").await, rig.call("read").await];
        pass(5).await;
        assert_eq!(rig.ran(), ["write"]);
    });
}

#[test]
fn a_client_that_fills_the_queue_gives_up_its_last_place_and_takes_turns() {
    run(async {
        let rig = Rig::ready("lifecycle: {max_queued: 4}").await;
        let mut flood = Vec::new();
        for _ in 0..6 {
            flood.push(rig.call_as(client(1), "write").await);
        }
        flood[5].fails(ErrorKind::Overloaded);
        let mut other = rig.call_as(client(2), "put").await;
        flood[4].fails(ErrorKind::Overloaded);
        for _ in 0..5 {
            rig.answer_last().await;
        }
        other.result();
        assert_eq!(rig.ran(), ["write", "write", "put", "write", "write"]);
    });
}
