//! The kinds of program that a hub can live in.

use std::thread;

use hermes_mcp::{Caller, ErrorKind, Hub, Outcome};
use serde_json::json;

use crate::support::process::{is_alive, wait_until_dead};
use crate::support::{Home, eventually};
use crate::{configured, pid, soon, spawn_call, start};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_on_many_threads_each_get_their_own_answer() {
    let home = Home::new();
    let hub = start(&home, [home.server("a")]).await;
    let calls: Vec<_> =
        (0..200).map(|n| spawn_call(&hub, "mcp__a__echo", json!({"text": n.to_string()}))).collect();
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(call.await.unwrap().unwrap().text(), n.to_string());
    }
    hub.shutdown().await;
    assert!(home.ledger("a").survivors().is_empty());
}

#[test]
fn an_actix_system_can_run_the_actors_itself() {
    let home = Home::new();
    actix::System::new().block_on(async {
        let hub = Hub::builder(configured(&home, [home.server("a")])).start_here();
        let server = pid(&hub, "a").await;
        assert_eq!(hub.reload().await.unwrap(), Default::default());
        hub.shutdown().await;
        assert!(!is_alive(server));
    });
}

#[test]
fn a_hub_that_outlives_its_actix_system_leaves_no_server_and_refuses_calls() {
    let home = Home::new();
    let (hub, server) = actix::System::new().block_on(async {
        let hub = Hub::builder(configured(&home, [home.server("a").quirk("linger=60000")])).start_here();
        let server = pid(&hub, "a").await;
        (hub.blocking(), server)
    });
    wait_until_dead(server);
    assert!(hub.call("mcp__a__echo", json!({})).is_err());
    hub.shutdown();
}

#[test]
fn plain_threads_need_no_runtime() {
    let home = Home::new();
    let hub = Hub::builder(configured(&home, [home.server("a")])).start().unwrap().blocking();
    hub.ready();
    thread::scope(|threads| {
        for text in ["one", "two", "three"] {
            let hub = &hub;
            threads.spawn(move || {
                assert_eq!(hub.call("mcp__a__echo", json!({"text": text})).unwrap().text(), text);
            });
        }
    });
    assert_eq!(hub.status()[0].calls, 3);
    assert_eq!(hub.wait(Hub::discover).len(), hub.tools().len());
    assert_eq!(hub.wait(Hub::reload).unwrap(), Default::default());
    assert!(hub.wait(Hub::probe).unwrap()[0].tools.is_ok());
    hub.shutdown();
    assert!(home.ledger("a").survivors().is_empty());
}

#[tokio::test]
async fn two_hubs_share_nothing() {
    let home = Home::new();
    let (first, second) = (start(&home, [home.server("a")]).await, start(&home, [home.server("a")]).await);
    let (one, other) = (pid(&first, "a").await, pid(&second, "a").await);
    assert_ne!(one, other);
    first.shutdown().await;
    assert!(!is_alive(one));
    assert_eq!(pid(&second, "a").await, other);
}

#[tokio::test]
async fn dropping_the_last_handle_stops_the_servers_politely() {
    let home = Home::new();
    let hub = start(&home, [home.server("a")]).await;
    let (server, clone) = (pid(&hub, "a").await, hub.clone());
    drop(hub);
    assert_eq!(pid(&clone, "a").await, server);
    drop(clone);
    eventually("the server's end", async || !is_alive(server)).await;
    assert_eq!(home.ledger("a").of_kind("eof").len(), 1);
}

#[tokio::test]
async fn after_a_shutdown_everything_answers_and_nothing_starts() {
    let home = Home::new();
    let hub = start(&home, [home.server("a")]).await;
    let mut events = hub.events();
    hub.shutdown().await;
    soon(async {
        let error = hub.call("mcp__a__echo", json!({})).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        assert!(!hub.is_available("mcp__a__echo"));
        assert_eq!(
            hub.register("b", home.server("b").into()).await.unwrap_err().kind(),
            ErrorKind::Unavailable
        );
        assert_eq!(hub.reconnect("a").await.unwrap_err().kind(), ErrorKind::Unavailable);
        assert!(hub.tools_changed(&hub.tools()).await.is_none());
        while events.next().await.is_some() {}
        hub.shutdown().await;
    })
    .await;
    assert_eq!((home.ledger("a").starts().len(), home.ledger("b").starts().len()), (1, 0));
}

/// The compiler checks this. The snapshot of the API does not show whether an `async fn` is `Send`.
#[tokio::test]
async fn every_future_can_move_to_another_thread() {
    let home = Home::new();
    let (hub, config) = (start(&home, []).await, configured(&home, []));
    let task = tokio::spawn(async move {
        hub.ready().await;
        let _ = (hub.discover().await, hub.status().await, hub.probe().await);
        let _ = (hub.reload().await, hub.apply(config).await, hub.register("a", json!({})).await);
        let _ = (hub.reconnect("a").await, hub.held_tools("a").await, hub.approve(&[]).await);
        let _ = (hub.list_resources("a").await, hub.list_resource_templates("a").await);
        let _ = (hub.read_resource("a", "u:v").await, hub.list_prompts("a").await);
        let _ = hub.get_prompt("a", "p", json!({})).await;
        #[cfg(feature = "oauth")]
        let _ = (hub.login("a", async |_| {}).await, hub.logout("a").await);
        if let Ok(Outcome::InputRequired(input)) = hub.request(Caller::new(), "a", "ping", json!({})).await {
            let _ = input.resume(Vec::new()).await;
        }
        hub.shutdown().await;
        (hub.tools_changed(&hub.tools()).await.is_none(), hub.events().next().await.is_none())
    });
    assert_eq!(soon(task).await.unwrap(), (true, true));
}
