//! A real `Registry`, told what connections and the supervisor would tell it.

use std::sync::Arc;

use actix::Addr;
use hermes_mcp::internal::actors::{Registry, supervise};
use hermes_mcp::internal::api::{Failure, ScopeSink};
use hermes_mcp::internal::catalog::Naming;
use hermes_mcp::internal::messages::{
    CacheLoaded, CallHandle, CloseView, ConnectionId, Define, Deregister, Flush, OpenView, Register, ScopeId,
    ScopedServer, Snapshot, StartFailed, Unlisted,
};
use tokio::sync::watch;

use crate::support::{Panic, config, listing, names, pass, run, servers, stub};

const TWO: &str = "a: {command: c}, b: {command: c}";

struct View {
    registry: Addr<Registry>,
    scope: ScopeId,
    snapshots: watch::Receiver<Arc<Snapshot>>,
}

impl View {
    fn new(entries: &str) -> Self {
        Self::open(supervise(Registry::default()), ScopeId(0), entries)
    }

    fn open(registry: Addr<Registry>, scope: ScopeId, entries: &str) -> Self {
        Self::named(Naming::Gateway, registry, scope, entries)
    }

    fn cache_loaded(naming: Naming, entries: &str) -> Self {
        let view = Self::named(naming, supervise(Registry::default()), ScopeId(0), entries);
        view.registry.do_send(CacheLoaded(view.scope));
        view
    }

    fn named(naming: Naming, registry: Addr<Registry>, scope: ScopeId, entries: &str) -> Self {
        let ((publisher, snapshots), sink) = (watch::channel(Arc::default()), ScopeSink::default());
        registry.do_send(OpenView { scope, naming, reserved: Vec::new(), publisher, sink });
        let view = Self { registry, scope, snapshots };
        view.define(entries, 0);
        view
    }

    /// The entries' connections are numbered from `first`.
    fn define(&self, entries: &str, first: u64) {
        let config = config(&format!("mcp_servers: {{{entries}}}"));
        let calls =
            CallHandle { call: stub(drop), cancel: stub(drop), resume: stub(drop), revive: stub(drop) };
        let scoped = |(server, id)| {
            Arc::new(ScopedServer { server, connection: ConnectionId(id), calls: calls.clone() })
        };
        let scoped_servers = servers(&config).into_iter().zip(first..).map(scoped).collect();
        let settings = config.settings().clone();
        self.registry.do_send(Define { scope: self.scope, scoped_servers, blocked: Vec::new(), settings });
    }

    async fn register(&self, connection: u64, tools: &[&str]) -> Arc<Snapshot> {
        self.registry
            .do_send(Register { connection: ConnectionId(connection), listing: listing(tools).into() });
        self.snapshot().await
    }

    async fn deregister(&self, connection: u64) -> Arc<Snapshot> {
        self.registry.do_send(Deregister {
            connection: ConnectionId(connection),
            cause: Failure::permanent("broken"),
        });
        self.snapshot().await
    }

    async fn snapshot(&self) -> Arc<Snapshot> {
        self.registry.send(Flush).await.unwrap();
        self.snapshots.borrow().clone()
    }
}

#[test]
fn tools_are_in_config_order_and_the_generation_rises_only_with_a_change() {
    run(async {
        let view = View::new(TWO);
        let early = view.register(1, &["x"]).await;
        let full = view.register(0, &["z", "y"]).await;
        assert_eq!((names(&early.tools), names(&full.tools)), (vec!["b__x"], vec!["a__z", "a__y", "b__x"]));
        assert_eq!(full.tools.generation(), early.tools.generation() + 1);
        assert_eq!(view.register(1, &["x"]).await.tools.generation(), full.tools.generation());
    });
}

#[test]
fn contested_names_do_not_depend_on_who_connects_first() {
    run(async {
        let mut outcomes = Vec::new();
        for [first, second] in [[0, 1], [1, 0]] {
            let view = View::new("a.b: {command: c}, a_b: {command: c}");
            view.register(first, &["x"]).await;
            outcomes.push(view.register(second, &["x"]).await.tools.iter().cloned().collect::<Vec<_>>());
        }
        assert_eq!(outcomes[0], outcomes[1]);
        assert_ne!(outcomes[0][0].name(), outcomes[0][1].name());
    });
}

#[test]
fn the_first_listing_waits_until_each_server_is_ready_or_parked() {
    run(async {
        let view = View::new(TWO);
        assert!(!view.register(0, &["x"]).await.is_settled);
        assert!(view.deregister(1).await.is_settled);
    });
}

#[test]
fn the_first_listing_ends_at_startup_wait_even_after_a_panic() {
    run(async {
        let view = View::new(TWO);
        view.register(0, &["x"]).await;
        view.registry.do_send(Panic);
        pass(7).await;
        assert!(!view.snapshot().await.is_settled);
        pass(1).await;
        assert!(view.snapshots.borrow().is_settled);
        assert_eq!(names(&view.register(1, &["late"]).await.tools), ["a__x", "b__late"]);
    });
}

#[test]
fn a_gateways_lists_wait_for_no_server_that_has_failed_or_did_not_list_before() {
    run(async {
        for (naming, is_listable) in [(Naming::Gateway, true), (Naming::Library, false)] {
            let view = View::cache_loaded(naming, "a: {command: c}, b: {command: c}, c: {command: c}");
            view.registry.do_send(StartFailed(ConnectionId(1)));
            view.registry.do_send(Unlisted(vec![ConnectionId(2)]));
            assert!(!view.snapshot().await.is_listable);
            let snapshot = view.register(0, &["x"]).await;
            assert_eq!((snapshot.is_listable, snapshot.is_settled), (is_listable, false));
        }
    });
}

#[test]
fn the_cache_is_read_before_a_list_goes_without_a_server() {
    run(async {
        let view = View::new("a: {command: c}");
        view.registry.do_send(StartFailed(ConnectionId(0)));
        assert!(!view.snapshot().await.is_listable);
        view.registry.do_send(CacheLoaded(view.scope));
        assert!(view.snapshot().await.is_listable);
    });
}

#[test]
fn a_server_under_its_own_names_is_waited_for_until_it_fails() {
    run(async {
        let view = View::cache_loaded(Naming::Own, "a: {command: c}");
        view.registry.do_send(Unlisted(vec![ConnectionId(0)]));
        pass(3600).await;
        assert!(!view.snapshot().await.is_listable);
        view.registry.do_send(StartFailed(ConnectionId(0)));
        assert!(view.snapshot().await.is_listable);
    });
}

#[test]
fn withdrawn_tools_keep_their_routes_and_their_reason() {
    run(async {
        let view = View::new(TWO);
        view.register(0, &["x"]).await;
        let parked = view.deregister(0).await;
        assert!(parked.tools.is_empty() && parked.routes.contains_key("a__x"));
        assert!(parked.unavailable[0].1.to_string().contains("broken"));
        let revived = view.register(0, &["x"]).await;
        assert_eq!((names(&revived.tools), revived.unavailable.len()), (vec!["a__x"], 0));
    });
}

#[test]
fn a_successor_inherits_the_tools_and_its_predecessor_is_no_longer_heard() {
    run(async {
        let view = View::new(TWO);
        view.register(0, &["x"]).await;
        view.define(TWO, 10);
        let snapshot = view.deregister(0).await;
        assert_eq!(names(&snapshot.tools), ["a__x"]);
        assert_eq!(snapshot.routes["a__x"].scoped.connection, ConnectionId(10));
    });
}

#[test]
fn scopes_that_share_a_connection_filter_and_close_by_themselves() {
    run(async {
        let all = View::new("a: {command: c}");
        all.register(0, &["x", "y"]).await;
        let some = View::open(all.registry.clone(), ScopeId(1), "a: {command: c, tools: {exclude: [x]}}");
        assert_eq!(names(&all.snapshot().await.tools), ["a__x", "a__y"]);
        all.registry.do_send(CloseView(all.scope));
        assert!(all.snapshot().await.tools.is_empty());
        assert_eq!(names(&some.snapshot().await.tools), ["a__y"]);
    });
}
