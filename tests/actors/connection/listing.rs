//! Keeping the tools current.

use super::Rig;
use crate::support::{pass, run, secs};

#[test]
fn a_burst_of_changes_during_a_call_costs_two_listings_and_the_last_wins() {
    run(async {
        let rig = Rig::ready("").await.planned(|plan| plan.listing_takes = secs(2));
        let mut call = rig.call("write").await;
        for tools in [vec!["first"], vec!["last"]] {
            rig.plan(|plan| plan.tools = Some(tools));
            (0..100).for_each(|_| rig.wire().announce_change());
            pass(1).await;
        }
        pass(30).await;
        assert_eq!(rig.wire().received("tools/list").len(), 1 + 2);
        assert_eq!(rig.registry.take().last().unwrap(), "offers last");
        assert_eq!(&*rig.mock_servers.cached.borrow()["s"].tools[0].name, "last");
        rig.answer_last().await;
        call.result();
    });
}

#[test]
fn a_refresh_that_fails_or_finds_nothing_new_changes_nothing() {
    run(async {
        let rig = Rig::ready("").await;
        rig.registry.take();
        for refuses in [vec!["tools/list"], Vec::new()] {
            rig.plan(|plan| plan.refuses = refuses);
            rig.wire().announce_change();
            pass(10).await;
        }
        assert_eq!((rig.wire().received("tools/list").len(), rig.registry.take().len()), (3, 0));
    });
}

#[test]
fn a_reconnect_offers_the_tools_that_the_server_has_now() {
    run(async {
        let rig = Rig::proven("").await.planned(|plan| plan.tools = Some(vec!["upgraded"]));
        rig.crash().await;
        assert_eq!(rig.registry.take(), ["offers read put write", "offers upgraded"]);
    });
}
