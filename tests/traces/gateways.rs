//! Each kind of gateway, and a host.

use std::fs;

use hermes_mcp::{CallHook, Caller, Config, Error, Hub, ToolCall};

use super::*;
use crate::support::process::{self, Signal};
use crate::support::{Entry, UNMANAGED, fixture};

#[test]
fn every_gateway_on_stdio_takes_the_variables_from_its_environment_or_the_homes_dotenv() {
    let server = fixture().display().to_string();
    let kinds: [(&[_], _); 4] = [
        (&["run"], "demo__echo"),
        (&["run", "--shared"], "demo__echo"),
        (&["run", "--", &server], "echo"),
        (&["run", "--client", "codex", "--wrapped", "theirs", "--", &server], "echo"),
    ];
    for ((args, tool), is_in_file) in kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (home, collector) = (demo_home(), Collector::start());
        if is_in_file {
            fs::write(home.path().join(".env"), format!("OTEL_EXPORTER_OTLP_ENDPOINT={}", collector.url))
                .unwrap();
        }
        let endpoint = if is_in_file { "" } else { &collector.url };
        let mut gateway = Gateway::connect(&mut command(&home, endpoint, args), Era::Legacy);
        gateway.call(tool, json!({"text": "hi"})).text();
        gateway.close();
        collector.wait_for_spans(2);
        collector.pair(&format!("tools/call {tool}"));
        cli::run(&home, &["stop"]);
    }
}

#[test]
fn each_client_of_the_daemon_has_its_own_variables() {
    let (home, collectors) = (demo_home(), [Collector::start(), Collector::start()]);
    let attach = |endpoint: &str, variables: &[(&str, &str)]| {
        let mut command = command(&home, endpoint, &["run", "--shared"]);
        Gateway::connect(command.envs(variables.iter().copied()), Era::Legacy)
    };
    let mut first = attach(&collectors[0].url, &[EAGER, ("OTEL_EXPORTER_OTLP_HEADERS", "key=first")]);
    let mut second = attach(&collectors[1].url, &[EAGER]);
    let mut third = attach(&collectors[1].url, &[("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]);
    let mut fourth = attach("", &[]);
    let parents = [&mut first, &mut second, &mut third, &mut fourth]
        .map(|gateway| echo_with(gateway, &home, json!({})).get("traceparent").is_some());
    assert_eq!((parents, home.ledger("demo").starts().len()), ([true, true, false, false], 1));
    [&mut first, &mut second, &mut third, &mut fourth].into_iter().for_each(Gateway::close);

    for (collector, has_key) in collectors.iter().zip([true, false]) {
        assert_eq!(collector.wait_for_spans(2).len(), 2);
        assert_eq!(collector.posts()[0].headers.contains_key("key"), has_key);
    }
    assert!(matches!(&warnings(&third)[..], [it] if it.contains("`grpc`")));
}

#[cfg(target_os = "linux")]
#[test]
fn the_daemon_keeps_no_exporter_for_variables_that_nobody_has() {
    let (home, collector) = (demo_home(), Collector::start());
    let attach = |name: &str| {
        let mut command = command(&home, &collector.url, &["run", "--shared"]);
        Gateway::connect(command.env("OTEL_SERVICE_NAME", name).envs([EAGER]), Era::Legacy)
    };
    let mut lasting = attach("lasting");
    lasting.assert_echoes("demo");
    let daemon = collector.wait_for_spans(1)[0].resource["process.pid"].parse().unwrap();
    (0..8).for_each(|number| attach(&number.to_string()).close());
    let mut number = 8;
    wait_until("the threads to end", || {
        number += 1;
        attach(&number.to_string()).close();
        export::exporter_threads(daemon) <= 3
    });
    lasting.close();
    cli::run(&home, &["stop"]);
}

#[test]
fn a_reload_follows_the_dotenv() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway = Gateway::start(&home);
    gateway.assert_echoes("demo");
    fs::write(home.path().join(".env"), format!("OTEL_EXPORTER_OTLP_ENDPOINT={}", collector.url)).unwrap();
    cli::run(&home, &["reload"]).exits(0);
    gateway.assert_echoes("demo");
    gateway.close();
    assert_eq!(collector.spans().len(), 2);
}

#[test]
fn the_call_command_joins_the_trace_of_its_script() {
    for flags in [&[][..], &["--shared"]] {
        let (home, collector) = (demo_home(), Collector::start());
        let mut call = command(&home, &collector.url, &[&["call", "demo.echo", "text=hi"], flags].concat());
        cli::finish(call.env("TRACEPARENT", PARENT).env("BAGGAGE", "a=1")).exits(0);
        let [client, server] = &collector.wait_for_spans(2)[..] else { panic!("a call has two spans") };
        assert_eq!((&*server.trace, &*server.parent, &client.parent), (TRACE, CALLER, &server.id));
        assert_eq!(last_meta(&home, "tools/call")["baggage"], "a=1");
        cli::run(&home, &["stop"]);
    }
}

#[test]
fn a_trace_runs_through_two_gateways_over_http_and_a_signal_flushes_it() {
    let (front, back, collector) = (Home::new(), demo_home(), Collector::start());
    let (mut listen, stderr) =
        (command(&back, &collector.url, &["run", "--listen", "127.0.0.1:0"]), tempfile::tempfile().unwrap());
    listen.env("HERMES_MCP_TOKEN", "the-private-token").stderr(stderr.try_clone().unwrap());
    let mut listening = cli::Running::spawn(&mut listen);
    let port = wait_for("the address", || {
        Some(cli::contents(&stderr).split_once("http://127.0.0.1:")?.1.split_once("/mcp")?.0.to_owned())
    });
    let headers = json!({"authorization": "Bearer the-private-token"});
    front.configure([Entry::new(
        "back",
        json!({"url": format!("http://127.0.0.1:{port}/mcp"), "headers": headers}),
    )]);
    let mut gateway = traced(&front, &collector, &[]);
    let tool = gateway.names().into_iter().find(|name| name.ends_with("echo")).unwrap();
    gateway.call(&tool, json!({"text": "hi"})).text();
    gateway.close();
    process::signal(listening.0.id(), Signal::TERM);
    listening.wait();

    let (_, outgoing) = collector.pair(&format!("tools/call {tool}"));
    let (incoming, _) = collector.pair("tools/call demo__echo");
    assert_eq!((&incoming.trace, &incoming.parent), (&outgoing.trace, &outgoing.id));
    assert_eq!((outgoing.get("server.address"), outgoing.get("server.port")), ("127.0.0.1", &*port));
    for key in ["network.transport", "network.protocol.name", "jsonrpc.request.id", "mcp.protocol.version"] {
        assert!(incoming.get(key) == outgoing.get(key) && !incoming.get(key).is_empty(), "{key}");
    }
    assert_eq!(incoming.get("network.transport"), "tcp");
}

/// Names the parent of calls to `sleep`, with a caller that is made anew.
struct NamesParent;

impl CallHook for NamesParent {
    async fn before(&self, call: &mut ToolCall) -> Result<(), Error> {
        if call.raw_name == "sleep" {
            call.caller = Caller::new().meta("traceparent", json!(PARENT));
        }
        Ok(())
    }
}

#[test]
fn a_host_opts_in_and_no_global_is_installed() {
    for (is_wanted, count) in [(false, 0), (true, 6)] {
        let (home, collector) = (demo_home(), Collector::start());
        let environment = [UNMANAGED, ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)];
        let config = Config::loader().home(home.path()).environment(environment).load().unwrap();
        let builder = Hub::builder(config).call_hook(NamesParent);
        let hub = if is_wanted { builder.traces() } else { builder }.start().unwrap();
        futures_executor::block_on(async {
            let caller = Caller::new().meta("traceparent", json!(PARENT));
            hub.call_as(caller, "mcp__demo__echo", json!({"text": "hi"})).await.unwrap();
            hub.call("mcp__demo__sleep", json!({"ms": 0})).await.unwrap();
            hub.read_resource("demo", "memo://nothing").await.unwrap_err();
            let global = opentelemetry::global::tracer("test");
            let span = opentelemetry::trace::Tracer::start(&global, "own");
            assert!(!opentelemetry::trace::Span::is_recording(&span));
            hub.shutdown().await;
        });
        let spans = collector.spans();
        assert_eq!(spans.len(), count);
        if is_wanted {
            assert_eq!(collector.pair("tools/call mcp__demo__echo").0.parent, CALLER);
            assert_eq!(spans.iter().find(|it| it.name == "tools/call sleep").unwrap().parent, CALLER);
            assert_eq!(collector.pair("resources/read").0.get("error.type"), "-32002");
        }
    }
}
