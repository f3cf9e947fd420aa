//! Changing the config of a running hub.

use futures_util::FutureExt;
use hermes_mcp::{ErrorKind, Hub};
use serde_json::json;

use crate::support::process::is_alive;
use crate::support::{Home, eventually};
use crate::{await_run, configured, pid, soon, spawn_call, start};

#[tokio::test]
async fn only_what_changed_is_touched() {
    let home = Home::new();
    let hub = start(&home, ["same", "filtered", "moved", "gone"].map(|name| home.server(name))).await;
    let before = [pid(&hub, "same").await, pid(&hub, "filtered").await];
    let (moved, gone) = (pid(&hub, "moved").await, pid(&hub, "gone").await);
    home.configure([
        home.server("same"),
        home.server("filtered").set("tools", json!(["pid"])),
        home.server("moved").quirk("page=5"),
        home.server("new"),
    ]);
    let changes = hub.reload().await.unwrap();
    assert_eq!(changes.to_string(), "added new; removed gone; restarted moved; updated filtered");
    assert_eq!(soon(hub.discover()).await.servers(), ["same", "filtered", "moved", "new"]);
    assert_eq!([pid(&hub, "same").await, pid(&hub, "filtered").await], before);
    assert_eq!(hub.call("mcp__filtered__echo", json!({})).await.unwrap_err().kind(), ErrorKind::UnknownTool);
    assert!(!is_alive(moved));
    eventually("the removed server's end", async || !is_alive(gone)).await;
}

#[tokio::test]
async fn a_call_in_flight_finishes_and_the_next_goes_to_the_replacement() {
    let home = Home::new();
    let (hub, gate) = (start(&home, [home.server("a")]).await, home.gate("call"));
    let call = spawn_call(&hub, "mcp__a__wait", json!({"gate": gate.path(), "text": "done"}));
    await_run(&home, "a", "wait").await;
    assert_eq!(hub.apply(configured(&home, [home.server("a").quirk("page=5")])).await.restarted, ["a"]);
    let (next, ()) = tokio::join!(pid(&hub, "a"), async { gate.open() });
    assert_eq!(call.await.unwrap().unwrap().text(), "done");
    assert_eq!(home.ledger("a").starts()[1..], [next]);
}

#[tokio::test]
async fn a_broken_or_empty_file_changes_nothing() {
    let home = Home::new();
    let hub = start(&home, [home.server("a")]).await;
    let server = pid(&hub, "a").await;
    for text in ["mcp_servers: [", ""] {
        home.save(text);
        hub.reload().await.unwrap_err();
        assert_eq!(pid(&hub, "a").await, server);
    }
}

#[tokio::test]
async fn a_registration_survives_reloads_even_one_under_way() {
    let home = Home::new();
    let hub = start(&home, [home.server("a")]).await;
    let (reloaded, _) = tokio::join!(hub.reload(), hub.register("b", home.server("b").into()));
    assert!(reloaded.unwrap().removed.is_empty());
    assert_eq!(hub.reload().await.unwrap(), Default::default());
    assert_eq!(hub.tools().servers(), ["a", "b"]);
}

/// The actors share the test's thread, so they cannot see a message before its sender has gone.
#[test]
fn changes_and_shutdowns_take_effect_even_if_nobody_waits_for_them() {
    let home = Home::new();
    actix::System::new().block_on(async {
        let hub = Hub::builder(configured(&home, [home.server("a")])).start_here();
        hub.ready().await;
        assert!(hub.apply(configured(&home, [home.server("b")])).now_or_never().is_none());
        eventually("the new config", async || hub.tools().servers() == ["b"]).await;
        assert!(hub.shutdown().now_or_never().is_none());
        eventually("the shutdown", async || home.ledger("b").survivors().is_empty()).await;
    });
}
