//! A real `Supervisor` with mocks for its connections, its registry and its lock.

use std::rc::Rc;
use std::sync::Arc;

use actix::Addr;
use hermes_mcp::internal::actors::{ConnectionInit, Supervisor, SupervisorDeps, supervise};
use hermes_mcp::internal::messages::{
    Apply, CallHandle, ControlHandle, DiscoverServers, LockHandle, LockTicket, OpenScope, OpenView, Restart,
    Retire, ScopeId, Shutdown, ViewHandle,
};
use hermes_mcp::{Changes, Config};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::support::{Inbox, MockServers, Panic, answering, config, listing, run, secs, settle, stub};

const TWO: &str = "a: {command: c}, b: {command: c}";

struct Rig {
    actor: Addr<Supervisor>,
    mock_servers: Rc<MockServers>,
    received: Inbox<String>,
}

/// One named `resting` needs no start, and one named `stuck` neither connects nor stops. Others stop in 3 s.
fn connection(
    received: &Inbox<String>,
    ConnectionInit { id, endpoint, predecessor, gone }: ConnectionInit,
) -> (CallHandle, ControlHandle) {
    let name = endpoint.server.name.clone();
    let (needs_start, is_stuck) = (&*name != "resting", &*name == "stuck");
    let received = received.clone();
    let note = move |what: &str| received.push(format!("{what} {name}{}", id.0));
    note(if predecessor.is_some() { "queue" } else { "make" });
    let [cache_loaded, discovered, reconnected, retired] = [(); 4].map(|()| note.clone());
    let delay = move |seconds| sleep(secs(if is_stuck { 10_000 } else { seconds }));
    let control = ControlHandle {
        use_cached_listing: stub(move |_| cache_loaded("prime")),
        needs_start: stub(move |_| needs_start),
        discover: answering(move |_| {
            discovered("start");
            delay(0)
        }),
        reconnect: stub(move |_| reconnected("reconnect")),
        update_settings: stub(drop),
        retire: answering(move |Retire { grace, successor }| {
            retired(if successor.is_some() { "replace" } else { grace.map_or("drain", |_| "stop") });
            let running = gone.guard();
            async move {
                delay(3).await;
                drop(running);
            }
        }),
        report: answering(|_| std::future::pending()),
    };
    (CallHandle { call: stub(drop), cancel: stub(drop), resume: stub(drop), revive: stub(drop) }, control)
}

fn entries(entries: &str) -> Config {
    config(&format!("mcp_servers: {{{entries}}}"))
}

impl Rig {
    fn new() -> Self {
        let (mock_servers, received) = (Rc::<MockServers>::default(), Inbox::new());
        let (deps, of_connections, of_lock) = (mock_servers.deps(0), received.clone(), received.clone());
        let lock = LockHandle {
            acquire: stub(move |_| {
                of_lock.push("lock".to_owned());
                Some(LockTicket(1))
            }),
            release: received.noting(|_| "unlock".to_owned()),
        };
        let actor = supervise(Supervisor::new(SupervisorDeps {
            views: ViewHandle {
                open: stub(drop),
                define: stub(drop),
                cache_loaded: stub(drop),
                unlisted: stub(drop),
                close: stub(drop),
                flush: stub(drop),
            },
            cache: deps.cache,
            advertised: deps.advertised,
            connection: Box::new(move |init| connection(&of_connections, init)),
            lock: Box::new(move |_| lock.clone()),
        }));
        Self { actor, mock_servers, received }
    }

    async fn received(&self) -> String {
        settle().await;
        settle().await;
        self.received.take().join(", ")
    }

    async fn open(&self, scope: u64, servers: &str) -> String {
        let view = OpenView {
            scope: ScopeId(scope),
            naming: Default::default(),
            reserved: Vec::new(),
            publisher: watch::Sender::new(Arc::default()),
            sink: Default::default(),
        };
        self.actor.do_send(OpenScope { view, config: entries(servers), user: None, owner: None });
        self.received().await
    }

    async fn apply(&self, servers: &str) -> Changes {
        self.actor.send(Apply { scope: ScopeId(0), config: entries(servers) }).await.unwrap()
    }

    /// How many seconds it takes.
    async fn shut_down(&self, scope: Option<u64>) -> u64 {
        let began = Instant::now();
        self.actor.send(Shutdown(scope.map(ScopeId))).await.unwrap();
        began.elapsed().as_secs()
    }
}

#[test]
fn it_starts_the_enabled_servers_under_the_lock() {
    run(async {
        let received = Rig::new().open(0, &format!("{TWO}, off: {{command: c, enabled: false}}")).await;
        assert_eq!(received, "make a1, make b2, lock, start a1, start b2, unlock");
    });
}

#[test]
fn a_lazy_server_is_primed_first_and_the_lock_is_not_taken_for_nothing() {
    run(async {
        let rig = Rig::new();
        rig.mock_servers.cached.borrow_mut().insert("resting".into(), listing(&["x"]));
        assert_eq!(
            rig.open(0, "resting: {command: c, lazy: true}").await,
            "make resting1, prime resting1, start resting1"
        );
    });
}

#[test]
fn a_remote_server_waits_for_the_cache_and_a_process_does_not() {
    run(async {
        let rig = Rig::new();
        rig.mock_servers.cached.borrow_mut().insert("far".into(), listing(&["x"]));
        rig.mock_servers.has_slow_cache.set(true);
        let received = rig.open(0, "far: {url: 'http://127.0.0.1:1'}, near: {command: c}").await;
        assert_eq!(received, "make far1, make near2, lock, start near2, unlock");
        sleep(secs(1)).await;
        assert_eq!(rig.received().await, "prime far1, lock, start far1, unlock");
    });
}

#[test]
fn a_reload_touches_only_what_differs() {
    run(async {
        let rig = Rig::new();
        rig.open(0, &format!("{TWO}, c: {{command: c}}, d: {{command: c}}")).await;
        let changes = rig
            .apply("a: {command: c}, b: {command: c, timeout: 5}, c: {command: new}, e: {command: c}")
            .await;
        assert_eq!(changes.to_string(), "added e; removed d; restarted c; updated b");
        assert_eq!(
            rig.received().await,
            "queue c5, make e6, replace c3, drain d4, lock, start c5, start e6, unlock"
        );
    });
}

#[test]
fn scopes_share_a_connection_which_ends_with_the_last_of_them() {
    run(async {
        let rig = Rig::new();
        rig.open(0, TWO).await;
        let received = rig.open(1, "a: {command: c, timeout: 5}, b: {command: other}").await;
        assert!(received.starts_with("make b3, lock"), "{received}");
        assert_eq!((rig.shut_down(Some(0)).await, rig.received().await), (3, "stop b2".into()));
        assert_eq!((rig.shut_down(Some(1)).await, rig.received().await), (3, "stop a1, stop b3".into()));
    });
}

#[test]
fn a_second_shutdown_sends_nothing_to_servers_that_are_gone() {
    run(async {
        let rig = Rig::new();
        rig.open(0, TWO).await;
        assert_eq!((rig.shut_down(Some(0)).await, rig.received().await), (3, "stop a1, stop b2".into()));
        assert_eq!((rig.shut_down(Some(0)).await, rig.received().await), (0, String::new()));
    });
}

#[test]
fn a_stuck_server_holds_up_neither_a_pass_nor_the_shutdown_for_ever() {
    run(async {
        let rig = Rig::new();
        rig.open(0, "stuck: {command: c}").await;
        let began = Instant::now();
        rig.actor.send(DiscoverServers { scope: ScopeId(0), only: None }).await.unwrap();
        assert_eq!((began.elapsed().as_secs(), rig.shut_down(None).await), (120, 15));
        rig.received().await;
        assert_eq!(rig.open(1, TWO).await, "");
    });
}

#[test]
fn after_a_panic_it_still_knows_its_servers() {
    run(async {
        let rig = Rig::new();
        rig.open(0, TWO).await;
        rig.actor.do_send(Panic);
        assert_eq!(rig.apply(TWO).await, Changes::default());
        let restart = |name: &str| rig.actor.send(Restart { scope: ScopeId(0), server: Some(name.into()) });
        assert_eq!(restart("b").await.unwrap(), ["b"]);
        assert!(restart("unknown").await.unwrap().is_empty());
        assert_eq!(rig.received().await, "reconnect b2");
    });
}

#[test]
fn a_connection_that_was_shared_hands_no_call_to_one_scopes_replacement() {
    run(async {
        let rig = Rig::new();
        rig.open(0, "a: {command: c}").await;
        rig.open(1, "a: {command: c}").await;
        rig.shut_down(Some(1)).await;
        rig.apply("a: {command: other}").await;
        assert_eq!(rig.received().await, "queue a2, drain a1, lock, start a2, unlock");
    });
}
