//! At most once: what becomes of a call when its transport is lost.

use hermes_mcp::ErrorKind;
use hermes_mcp::internal::api::Failure;
use hermes_mcp::internal::messages::Reconnect;

use super::Rig;
use crate::support::{pass, run};

#[test]
fn a_write_that_was_read_is_never_repeated() {
    run(async {
        let rig = Rig::proven("").await;
        let mut call = rig.call("write").await;
        rig.crash().await;
        assert!(call.fails(ErrorKind::OutcomeUnknown).contains("it crashed"));
        assert_eq!((rig.starts(), rig.wire().calls().len()), (2, 0));
    });
}

#[test]
fn a_write_that_can_never_be_read_goes_to_the_next_transport() {
    run(async {
        let rig = Rig::proven("").await;
        rig.wire().freeze();
        let mut call = rig.call("write").await;
        rig.crash().await;
        rig.answer_last().await;
        call.result();
        assert_eq!(rig.ran(), ["read", "write"]);
    });
}

#[test]
fn a_write_that_could_still_be_read_does_not() {
    run(async {
        let rig = Rig::ready("").await;
        rig.wire().freeze();
        let mut call = rig.call("write").await;
        rig.send(Reconnect).await;
        call.fails(ErrorKind::OutcomeUnknown);
        assert!(rig.wire().calls().is_empty());
    });
}

#[test]
fn a_read_only_or_idempotent_call_is_repeated_once() {
    run(async {
        for tool in ["read", "put"] {
            let rig = Rig::proven("").await;
            let mut call = rig.call(tool).await;
            rig.crash().await;
            call.assert_waits();
            rig.crash().await;
            call.fails(ErrorKind::OutcomeUnknown);
            pass(5).await;
            assert_eq!(rig.ran(), ["read", tool, tool]);
        }
    });
}

#[test]
fn the_hints_of_an_untrusted_server_earn_no_repeat() {
    run(async {
        let rig = Rig::proven("trust: untrusted").await;
        let mut call = rig.call("read").await;
        rig.crash().await;
        call.fails(ErrorKind::OutcomeUnknown);
        assert!(rig.wire().calls().is_empty());
    });
}

#[test]
fn a_call_whose_repeat_is_refused_is_not_said_to_have_never_run() {
    run(async {
        let rig =
            Rig::proven("").await.planned(|plan| plan.fails_to_start = Some(Failure::permanent("gone")));
        let mut call = rig.call("put").await;
        rig.crash().await;
        assert!(call.fails(ErrorKind::OutcomeUnknown).contains("it crashed"));
    });
}
