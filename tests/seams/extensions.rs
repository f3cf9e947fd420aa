use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hermes_mcp::internal::config::{Endpoint, Launch};
use hermes_mcp::internal::observe::{CallRecord, Observer, StateChange};
use hermes_mcp::internal::policy::{CallInfo, Permit, Policy};
use hermes_mcp::internal::transport::{Connector, Transport, TransportEvent};
use hermes_mcp::{Caller, Error, ErrorKind};
use serde_json::json;
use tokio::sync::mpsc;

use crate::support::{Entry, Home, fixture};
use crate::{Client, builder, run};

struct Rules;

impl Policy for Rules {
    fn check(&self, call: &CallInfo<'_>, permit: &mut Permit) -> Result<(), Error> {
        permit.writes_need_approval |= call.tool == Some("write");
        match call.tool {
            Some("pid") => {
                Err(Error::about(ErrorKind::NotApproved, &call.server.name, "keeps that to itself"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Observer for Notes {
    fn call_started(&self, call: &CallRecord) {
        self.0.lock().unwrap().push(format!("start {}", call.tool));
    }

    fn call_ended(&self, call: &CallRecord, outcome: &'static str, _: Duration) {
        self.0.lock().unwrap().push(format!("{outcome} at {}", call.server));
    }

    fn server_changed(&self, change: &StateChange<'_>) {
        self.0.lock().unwrap().push(format!("{} {}", change.endpoint.server.name, change.state));
    }
}

#[test]
fn one_policy_and_one_observer_see_every_way_in() {
    run(async {
        let (home, notes) = (Home::new(), Arc::<Notes>::default());
        let hub = builder(&home, [home.server("demo")])
            .policy(Arc::new(Rules))
            .observer(notes.clone())
            .start_here();
        hub.ready().await;
        assert_eq!(std::mem::take(&mut *notes.0.lock().unwrap()), ["demo connecting", "demo ready"]);

        let mut client = Client::of(&hub);
        for (tool, outcome) in
            [("env", "ok"), ("fail", "tool_error"), ("pid", "not_approved"), ("write", "not_approved")]
        {
            let name = format!("mcp__demo__{tool}");
            let _ = hub.call(&name, json!({})).await;
            let _ = hub.request(Caller::new(), "demo", "tools/call", json!({"name": tool})).await;
            client.call(&name).await;
            let expected =
                [&name, tool, &name].map(|name| [format!("start {name}"), format!("{outcome} at demo")]);
            assert_eq!(std::mem::take(&mut *notes.0.lock().unwrap()), expected.concat());
        }
        assert_eq!(["env", "pid", "write"].map(|tool| home.ledger("demo").runs(tool)), [3, 0, 0]);
        hub.shutdown().await;
    });
}

/// Changes how a server is started, as a sandbox would.
struct Launcher(Rc<dyn Connector>);

impl Connector for Launcher {
    fn connect(&self, endpoint: &Endpoint, events: mpsc::Sender<TransportEvent>) -> Box<dyn Transport> {
        let mut endpoint = endpoint.clone();
        if let Launch::Stdio(launch) = &mut Arc::make_mut(&mut endpoint.server).launch {
            launch.command = fixture().display().to_string();
        }
        self.0.connect(&endpoint, events)
    }
}

#[test]
fn a_connector_makes_the_transports_of_a_hub_on_its_own_thread() {
    run(async {
        let (home, entry) = (Home::new(), Entry::new("demo", json!({"command": "not-installed"})));
        let hub = builder(&home, [entry])
            .connector(Arc::new(|built_in| Rc::new(Launcher(built_in))))
            .start()
            .unwrap();
        assert_eq!(hub.call("mcp__demo__echo", json!({"text": "a"})).await.unwrap().text(), "a");
        hub.shutdown().await;
    });
}
