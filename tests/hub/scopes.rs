//! Several configs on one set of actors.

use hermes_mcp::{ErrorKind, Event};
use serde_json::json;

use crate::support::process::is_alive;
use crate::support::{Home, eventually};
use crate::{configured, next_event, pid, soon, start};

#[tokio::test]
async fn two_profiles_each_have_their_own_github() {
    let (work, play) = (Home::new(), Home::new());
    // The entries are the same to the letter: only the home differs.
    let first = start(&work, [work.server("github"), work.server("jira")]).await;
    let second = first.scope(configured(&play, [work.server("github")]));
    let (one, other) = (pid(&first, "github").await, pid(&second, "github").await);
    assert_ne!(one, other);
    assert_eq!(second.call("mcp__jira__pid", json!({})).await.unwrap_err().kind(), ErrorKind::UnknownTool);
    assert_eq!(second.status().await.len(), 1);

    first.shutdown().await;
    assert!(!is_alive(one));
    assert_eq!(pid(&second, "github").await, other);
}

#[tokio::test]
async fn a_shared_connection_lasts_until_its_last_scope_goes() {
    let home = Home::new();
    let first = start(&home, [home.server("a")]).await;
    let second = first.scope(first.config());
    let (server, mut events) = (pid(&first, "a").await, [first.events(), second.events()]);
    assert_eq!(pid(&second, "a").await, server);

    first.shutdown().await;
    while soon(events[0].next()).await.is_some() {}
    assert!(first.call("mcp__a__pid", json!({})).await.is_err());
    drop(first);
    second.call("mcp__a__log", json!({"level": "error", "text": "still here"})).await.unwrap();
    next_event(&mut events[1], |event| matches!(event, Event::Log(_)).then_some(())).await;
    assert_eq!(pid(&second, "a").await, server);
    second.shutdown().await;
    assert!(!is_alive(server));
}

#[tokio::test]
async fn policy_belongs_to_the_scope() {
    let home = Home::new();
    let open = start(&home, [home.server("a")]).await;
    let entry = home.server("a").set("tools", json!(["write"])).set("trust", "untrusted");
    let strict = open.scope(configured(&home, [entry]));
    strict.ready().await;
    assert_eq!(strict.tools().len(), 1);
    assert_eq!(strict.call("mcp__a__write", json!({})).await.unwrap_err().kind(), ErrorKind::NotApproved);
    open.call("mcp__a__write", json!({})).await.unwrap();
    assert_eq!((home.ledger("a").starts().len(), home.ledger("a").runs("write")), (1, 1));
}

#[tokio::test]
async fn dropping_a_scope_stops_only_its_own_servers() {
    let home = Home::new();
    let first = start(&home, [home.server("shared")]).await;
    let second = first.scope(configured(&home, [home.server("shared"), home.server("own")]));
    let (shared, own) = (pid(&second, "shared").await, pid(&second, "own").await);
    drop(second);
    eventually("the end of its own server", async || !is_alive(own)).await;
    assert_eq!(pid(&first, "shared").await, shared);
}

#[tokio::test]
async fn every_shutdown_waits_for_the_processes() {
    let home = Home::new();
    let first = start(&home, []).await;
    let second = first.scope(configured(&home, [home.server("a").quirk("linger=300")]));
    let server = pid(&second, "a").await;
    let shut_down = async || {
        second.shutdown().await;
        is_alive(server)
    };
    assert_eq!(tokio::join!(shut_down(), shut_down()), (false, false));
}

#[tokio::test]
async fn a_shutdown_also_ends_what_its_reload_left_draining() {
    let home = Home::new();
    let first = start(&home, []).await;
    let second = first.scope(configured(&home, [home.server("a")]));
    let (server, call) = (pid(&second, "a").await, crate::spawn_call(&second, "mcp__a__hang", json!({})));
    crate::await_run(&home, "a", "hang").await;
    second.apply(configured(&home, [])).await;
    second.shutdown().await;
    assert!(!is_alive(server));
    assert_eq!(call.await.unwrap().unwrap_err().kind(), ErrorKind::OutcomeUnknown);
}
