//! All of the real actors together, behind a hub.

use std::rc::Rc;

use hermes_mcp::{Config, Error, Hub, ToolOutput};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::support::{MockServers, config, listing, names, pass, run, secs, settle};

fn one(keys: &str) -> Config {
    config(&format!("mcp_servers: {{s: {{{keys}}}}}"))
}

async fn call(hub: &Hub, tool: &'static str) -> JoinHandle<Result<ToolOutput, Error>> {
    let hub = hub.clone();
    let call = actix_rt::spawn(async move { hub.call(tool, json!({})).await });
    settle().await;
    call
}

async fn answer_only_call(mock_servers: &MockServers, server: &str) {
    let (wire, calls) = (mock_servers.wire(server), mock_servers.wire(server).calls());
    assert_eq!(calls.len(), 1);
    wire.echo(&calls[0]);
    settle().await;
}

#[test]
fn a_slow_server_holds_up_no_other_and_joins_later() {
    run(async {
        let (mock_servers, began) = (Rc::<MockServers>::default(), Instant::now());
        mock_servers.plan("slow", |plan| (plan.listing_takes, plan.tools) = (secs(50), Some(vec!["late"])));
        let hub = Hub::builder(config("mcp_servers: {slow: {command: c}, s: {command: c}}"))
            .start_with(mock_servers.deps(0));
        let early = call(&hub, "mcp__s__read").await;
        answer_only_call(&mock_servers, "s").await;
        early.await.unwrap().unwrap();
        hub.ready().await;
        assert_eq!((began.elapsed().as_secs(), hub.tools().len()), (8, 3));
        assert_eq!(names(&hub.tools_changed(&hub.tools()).await.unwrap())[0], "mcp__slow__late");
    });
}

#[test]
fn cached_tools_are_offered_at_once_and_corrected_later() {
    run(async {
        let mock_servers = Rc::<MockServers>::default();
        mock_servers.cached.borrow_mut().insert("s".into(), listing(&["old"]));
        mock_servers.plan("s", |plan| (plan.listing_takes, plan.tools) = (secs(5), Some(vec!["new"])));
        let hub = Hub::builder(one("command: c")).start_with(mock_servers.deps(0));
        hub.ready().await;
        assert_eq!(names(&hub.tools()), ["mcp__s__old"]);
        pass(6).await;
        assert_eq!(names(&hub.tools()), ["mcp__s__new"]);
    });
}

#[test]
fn a_reload_lets_the_call_in_flight_finish_and_hands_the_queue_to_the_successor() {
    run(async {
        let mock_servers = Rc::<MockServers>::default();
        let hub = Hub::builder(one("command: old")).start_with(mock_servers.deps(0));
        let (running, queued) = (call(&hub, "mcp__s__write").await, call(&hub, "mcp__s__write").await);
        let cancelled = call(&hub, "mcp__s__put").await;
        hub.apply(one("command: new")).await;
        cancelled.abort();
        pass(30).await;
        assert_eq!((mock_servers.wires("s").len(), hub.tools().len()), (1, 3));
        answer_only_call(&mock_servers, "s").await;
        answer_only_call(&mock_servers, "s").await;
        running.await.unwrap().unwrap();
        queued.await.unwrap().unwrap();
        assert_eq!((mock_servers.wires("s").len(), mock_servers.wire("s").calls().len()), (2, 1));
    });
}

#[test]
fn a_shared_server_outlives_the_scope_that_started_it() {
    run(async {
        let mock_servers = Rc::<MockServers>::default();
        let first = Hub::builder(one("command: c")).start_with(mock_servers.deps(0));
        let second = first.scope(one("command: c, tools: {include: [read]}"));
        let pending = call(&second, "mcp__s__read").await;
        first.shutdown().await;
        answer_only_call(&mock_servers, "s").await;
        pending.await.unwrap().unwrap();
        assert_eq!((first.tools().len(), second.tools().len(), mock_servers.wires("s").len()), (0, 1, 1));
        second.shutdown().await;
        assert!(mock_servers.wire("s").teardown.is_complete());
    });
}
