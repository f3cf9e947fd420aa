//! The gate before a write on an untrusted server.

use hermes_mcp::ErrorKind;
use hermes_mcp::internal::messages::{CallHandle, Retire};

use super::{Rig, person};
use crate::support::{listing, pass, run, secs};

const UNTRUSTED: &str = "trust: untrusted, timeout: 10, elicitation: {timeout: 100}";

#[test]
fn an_approved_write_runs_and_holds_up_nobody_while_it_waits() {
    run(async {
        let rig = Rig::ready(UNTRUSTED).await;
        let mut call = rig.call_as(person(), "write").await;
        let question = call.question();
        assert!(question.params.as_str().contains("'write'"));
        rig.serves().await;
        pass(90).await;
        rig.respond(&call, &question, "accept").await;
        rig.answer_last().await;
        call.result();
        assert_eq!(rig.ran(), ["read", "write"]);
    });
}

#[test]
fn without_a_yes_nothing_is_even_started() {
    run(async {
        let rig = Rig::new(UNTRUSTED).with_cached(&["write"]).await;
        rig.call("write").await.fails(ErrorKind::NotApproved);
        for action in [Some("decline"), Some("cancel"), None] {
            let mut call = rig.call_as(person(), "write").await;
            let question = call.question();
            match action {
                Some(action) => rig.respond(&call, &question, action).await,
                None => pass(100).await,
            }
            call.fails(ErrorKind::NotApproved);
        }
        assert_eq!(rig.starts(), 0);
    });
}

#[test]
fn the_live_hints_decide_and_not_the_cached() {
    run(async {
        let (rig, mut cached) = (Rig::new(UNTRUSTED), listing(&["write"]));
        std::sync::Arc::get_mut(&mut cached.tools[0]).unwrap().hints.read_only = true;
        rig.send(hermes_mcp::internal::messages::UseCachedListing(cached)).await;
        rig.call("write").await.fails(ErrorKind::NotApproved);
        assert_eq!((rig.starts(), rig.ran().len()), (1, 0));
    });
}

#[test]
fn a_read_that_arrives_before_the_first_listing_needs_no_approval() {
    run(async {
        let rig = Rig::new(UNTRUSTED);
        rig.serves().await;
    });
}

#[test]
fn a_deadline_survives_the_wake_that_an_approval_causes() {
    run(async {
        let rig = Rig::new("trust: untrusted, timeout: 10").with_cached(&["write"]).await;
        let mut call = rig.call_as(person(), "write").await;
        let question = call.question();
        pass(20).await;
        rig.respond(&call, &question, "accept").await;
        assert_eq!(rig.ran(), ["write"]);
        pass(10).await;
        call.fails(ErrorKind::Timeout);
    });
}

#[test]
fn a_call_that_waits_for_approval_survives_a_reload() {
    run(async {
        let (old, new) =
            (Rig::ready(UNTRUSTED).await, Rig::new(UNTRUSTED).planned(|plan| plan.listing_takes = secs(2)));
        let mut call = old.call_as(person(), "write").await;
        let question = call.question();
        old.send(Retire { grace: None, successor: Some(CallHandle::of(&new.actor)) }).await;
        assert!(old.gone.is_complete());
        pass(50).await;
        old.respond(&call, &question, "accept").await;
        pass(2).await;
        // The yes was for another program, so the successor asks for itself.
        let question = call.question();
        old.respond(&call, &question, "accept").await;
        new.answer_last().await;
        call.result();
        assert!(old.ran().is_empty());
    });
}
