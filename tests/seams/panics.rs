//! A host's log subscriber runs in our tasks, so one that panics reaches the real ones.

use std::cell::Cell;
use std::sync::{Arc, Once};

use hermes_mcp::internal::observe::{CallRecord, Observer};
use hermes_mcp::internal::policy::{CallInfo, Permit, Policy};
use hermes_mcp::{Error, ErrorKind};
use serde_json::json;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::server::{KINDS, Server};
use crate::support::{Entry, Home, process};
use crate::{Client, builder, run};

thread_local! {
    /// The next event on this thread from a module with this ending panics.
    static TARGET: Cell<Option<&'static str>> = const { Cell::new(None) };
}

struct Panicking;

fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("a planned panic"))
}

impl<S: Subscriber> Layer<S> for Panicking {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if TARGET.get().is_some_and(|target| event.metadata().target().ends_with(target)) {
            TARGET.set(None);
            panic_quietly();
        }
    }
}

impl Policy for Panicking {
    fn check(&self, call: &CallInfo<'_>, _: &mut Permit) -> Result<(), Error> {
        if call.tool == Some("fail") { panic_quietly() } else { Ok(()) }
    }
}

impl Observer for Panicking {
    fn call_started(&self, _: &CallRecord) {
        panic_quietly();
    }
}

fn install_subscriber() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Panicking)).unwrap()
    });
}

#[test]
fn a_stdio_transports_panic_answers_its_call_and_ends_its_process() {
    install_subscriber();
    run(async {
        let home = Home::new();
        let hub = builder(&home, [home.server("demo").quirk("frame=noise%0A$MESSAGE%0A")]).start_here();
        hub.ready().await;
        TARGET.set(Some("stdio::driver"));
        let error = hub.call("mcp__demo__write", json!({})).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::OutcomeUnknown && error.to_string().contains("internal error"),
            "{error}"
        );
        assert_eq!(hub.call("mcp__demo__echo", json!({"text": "a"})).await.unwrap().text(), "a");
        assert_eq!(
            home.ledger("demo").starts().iter().map(|pid| process::is_alive(*pid)).collect::<Vec<_>>(),
            [false, true]
        );
        hub.shutdown().await;
    });
}

#[test]
fn an_http_requests_panic_costs_only_its_call() {
    install_subscriber();
    for kind in KINDS {
        run(async {
            let (home, server) = (Home::new(), Server::sound(kind));
            let hub = builder(&home, [Entry::new("demo", json!({"url": server.url()}))]).start_here();
            hub.ready().await;
            hub.call("mcp__demo__echo", json!({"text": "a"})).await.unwrap();
            TARGET.set(Some("http::outbound"));
            let error = hub.call("mcp__demo__echo", json!({"text": "a"})).await.unwrap_err();
            assert!(
                error.kind() == ErrorKind::OutcomeUnknown && error.to_string().contains("internal error"),
                "{error}"
            );
            assert_eq!(hub.call("mcp__demo__echo", json!({"text": "a"})).await.unwrap().text(), "a");
            assert_eq!(hub.status().await[0].restarts, 0);
            hub.shutdown().await;
        });
    }
}

#[test]
fn a_gateway_requests_panic_is_an_internal_error_and_frees_its_id() {
    run(async {
        let (home, panicking) = (Home::new(), Arc::new(Panicking));
        let hub =
            builder(&home, [home.server("demo")]).policy(panicking.clone()).observer(panicking).start_here();
        let mut client = Client::of(&hub);
        // The first waits in its own task for the listing, and the second is sent by the task that reads.
        for _ in 0..2 {
            assert_eq!(client.call("mcp__demo__fail").await["error"]["code"], -32603);
            assert!(client.call("mcp__demo__pid").await["result"].is_object());
        }
        hub.shutdown().await;
    });
}
