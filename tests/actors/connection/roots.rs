//! Roots that come later than the server's question.

use std::sync::Arc;

use hermes_mcp::Json;
use hermes_mcp::internal::api::{Roots, ScopeSink};
use hermes_mcp::internal::messages::UpdateSettings;
use serde_json::{Value, json};
use tokio::sync::SetOnce;

use super::Rig;
use crate::support::{pass, run, settle};

const CHANGED: &str = "notifications/roots/list_changed";

/// The server has asked for roots, which its scope does not have yet.
async fn asked(ignores: Vec<&'static str>) -> (Rig, Roots) {
    let advertised = Arc::new(SetOnce::from(Json::from(json!({"roots": {}}))));
    let rig = Rig::wired("", |deps| deps.advertised = advertised).planned(|plan| plan.ignores = ignores);
    let sink = ScopeSink::default();
    rig.send(UpdateSettings { endpoint: rig.endpoint.clone(), sinks: vec![sink.clone()] }).await;
    let rig = rig.started().await;
    rig.wire().say(json!({"id": "roots", "method": "roots/list"}));
    settle().await;
    (rig, sink.roots)
}

fn answers(rig: &Rig) -> Vec<Value> {
    let frames = rig.wire().frames();
    frames.iter().filter(|frame| frame["id"] == "roots").map(|frame| frame["result"].clone()).collect()
}

fn project() -> Value {
    json!({"roots": [{"uri": "file:///project"}]})
}

#[test]
fn a_call_waits_until_the_server_has_read_the_roots_that_came_with_it() {
    run(async {
        let (rig, roots) = asked(vec!["ping"]).await;
        pass(5).await;
        roots.set(project().into());
        let _call = rig.call("read").await;
        assert_eq!((answers(&rig), rig.ran().len()), (vec![project()], 0));
        rig.wire().reply(&rig.wire().received("ping")[0], json!({}));
        pass(1).await;
        assert_eq!((rig.ran().len(), rig.wire().received(CHANGED).len()), (1, 0));
    });
}

#[test]
fn a_server_that_may_have_stopped_waiting_is_also_told_to_ask_again() {
    run(async {
        let (rig, roots) = asked(vec![]).await;
        pass(100).await;
        roots.set(project().into());
        settle().await;
        assert_eq!((answers(&rig), rig.wire().received(CHANGED).len()), (vec![project()], 1));
    });
}

#[test]
fn a_server_that_cannot_list_without_an_answer_gets_none_and_then_the_change() {
    run(async {
        let (rig, roots) = asked(vec!["tools/list"]).await;
        pass(1).await;
        assert_eq!(answers(&rig), [json!({"roots": []})]);
        roots.set(project().into());
        settle().await;
        assert_eq!(rig.wire().received(CHANGED).len(), 1);
    });
}
