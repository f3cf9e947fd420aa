//! The variables, and collectors that fail.

use super::*;

#[test]
fn without_an_endpoint_or_when_turned_off_nothing_changes_on_the_wire() {
    for (variable, value, warning) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", None),
        ("OTEL_SDK_DISABLED", "TRUE", None),
        ("OTEL_TRACES_EXPORTER", "none", None),
        ("OTEL_TRACES_EXPORTER", "zipkin", Some("does not list `otlp`")),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", Some("OTEL_EXPORTER_OTLP_PROTOCOL is `grpc`")),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318", Some("starts with http://")),
    ] {
        let (home, collector) = (demo_home(), Collector::start());
        let mut gateway = traced(&home, &collector, &[(variable, value)]);
        assert_eq!(echo_with(&mut gateway, &home, json!({})).get("traceparent"), None);
        assert_eq!(echo_with(&mut gateway, &home, json!({"traceparent": PARENT}))["traceparent"], PARENT);
        #[cfg(target_os = "linux")]
        assert_eq!(exporter_threads(gateway.pid()), 0);
        gateway.close();
        let said = warnings(&gateway);
        assert_eq!((said.len(), collector.posts().len()), (warning.iter().len(), 0), "{said:?}");
        warning.iter().for_each(|words| cli::assert_mentions(&said[0], &[words]));
    }
}

#[cfg(target_os = "linux")]
pub fn exporter_threads(pid: u32) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let names = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("comm")).ok());
    names.filter(|name| name.trim() == "hermes-traces").count()
}

#[test]
fn the_variables_for_traces_win_over_those_for_all_signals() {
    let (home, collector, other) = (demo_home(), Collector::start(), Collector::start());
    let endpoint = format!("{}/own/path", collector.url);
    let variables = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*endpoint),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "other=1"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "Authorization=Basic%20a2V5==, x-team = a b"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_SERVICE_NAME", "tools"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=loses,team=a%2Cb"),
    ];
    let mut gateway = traced(&home, &other, &variables);
    echo_with(&mut gateway, &home, json!({"traceparent": PARENT}));
    gateway.close();

    let [post] = &collector.posts()[..] else { panic!("one batch has both spans") };
    assert_eq!((&*post.path, other.posts().len(), warnings(&gateway).len()), ("/own/path", 0, 0));
    let header = |name| post.headers.get(name).map_or("", |value| value.to_str().unwrap());
    assert_eq!(
        ["authorization", "x-team", "other", "content-encoding"].map(header),
        ["Basic a2V5==", "a b", "", "gzip"]
    );
    let body: Value = serde_json::from_slice(&post.body).unwrap();
    assert_eq!(body["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"], TRACE);
    let resource = &post.spans[0].resource;
    assert_eq!([&resource["service.name"], &resource["team"]], ["tools", "a,b"]);
}

#[test]
fn the_sampler_decides() {
    let unsampled = format!("00-{TRACE}-{CALLER}-00");
    for (sampler, parent, count) in [
        ("always_off", PARENT, 0),
        ("always_on", &unsampled, 2),
        ("traceidratio", PARENT, 0),
        ("parentbased_traceidratio", PARENT, 2),
        ("parentbased_traceidratio", "", 0),
    ] {
        let (home, collector) = (demo_home(), Collector::start());
        let variables = [("OTEL_TRACES_SAMPLER", sampler), ("OTEL_TRACES_SAMPLER_ARG", "0")];
        let mut gateway = traced(&home, &collector, &variables);
        let passed = echo_with(&mut gateway, &home, json!({"traceparent": parent}));
        gateway.close();
        let is_sampled = passed["traceparent"].as_str().unwrap().ends_with("-01");
        assert_eq!((collector.spans().len(), is_sampled), (count, count > 0), "{sampler} {parent}");
    }
}

#[test]
fn without_a_propagator_meta_is_neither_read_nor_changed() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway = traced(&home, &collector, &[("OTEL_PROPAGATORS", "none")]);
    let passed = echo_with(&mut gateway, &home, json!({"traceparent": PARENT, "tracestate": "a=1"}));
    gateway.close();
    assert_eq!([&passed["traceparent"], &passed["tracestate"]], [PARENT, "a=1"]);
    assert_eq!(collector.pair("tools/call demo__echo").0.parent, "");
}

#[test]
fn a_full_batch_does_not_wait_for_the_delay() {
    let (home, collector) = (demo_home(), Collector::start());
    let variables = [("OTEL_BSP_SCHEDULE_DELAY", "600000"), ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "4")];
    let mut gateway = traced(&home, &collector, &variables);
    (0..5).for_each(|_| gateway.assert_echoes("demo"));
    collector.wait_for_spans(8);
    gateway.close();
    let posts = collector.posts();
    assert_eq!(posts.iter().map(|post| post.spans.len()).collect::<Vec<_>>(), [4, 4, 2]);
    assert_eq!((&*posts[0].path, &*posts[0].spans[0].resource["service.name"]), ("/v1/traces", "hermes-mcp"));
}

#[test]
fn a_busy_collector_gets_the_batch_again() {
    let (home, collector) = (demo_home(), Collector::answering([503, 429, 200].map(Answer::Status)));
    let mut gateway = traced(&home, &collector, &[("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2")]);
    gateway.assert_echoes("demo");
    let spans = collector.wait_for_spans(6);
    gateway.close();
    assert_eq!((&spans[..2], collector.posts().len(), warnings(&gateway).len()), (&spans[4..], 3, 0));
}

#[test]
fn a_collector_that_refuses_gets_each_batch_once_and_one_warning_without_its_key() {
    for (answer, words) in
        [(Answer::Status(401), "401 Unauthorized"), (Answer::RejectOne, "has rejected some")]
    {
        let (home, collector) = (demo_home(), Collector::answering([answer]));
        let endpoint = collector.url.replace("//", "//ann:private@") + "/private?private";
        let variables = [
            EAGER,
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint),
            ("OTEL_EXPORTER_OTLP_HEADERS", "key=private"),
        ];
        let mut gateway = traced(&home, &collector, &variables);
        for round in 1..=5 {
            gateway.assert_echoes("demo");
            collector.wait_for_spans(2 * round);
        }
        gateway.close();
        let said = warnings(&gateway);
        assert_eq!((said.len(), collector.spans().len()), (1, 10), "{said:?}");
        cli::assert_mentions(&said[0], &[&collector.url, words]);
        assert!(!gateway.stderr().contains("private"));
    }
}

#[test]
fn a_dead_collector_gets_one_warning_at_the_exit() {
    // It is bound, so that nothing else can be there, and does not listen.
    let (home, socket) = (demo_home(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    let mut call = command(&home, &endpoint, &["call", "demo.echo", "text=hi"]);
    let outcome = cli::finish(call.env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")).exits(0);
    assert_eq!(outcome.stdout, "hi\n");
    assert_eq!(outcome.stderr.matches(&endpoint).count(), 1, "{}", outcome.stderr);
}

#[test]
fn a_hanging_collector_holds_up_neither_calls_nor_the_exit() {
    let (home, collector) = (demo_home(), Collector::answering([Answer::Held]));
    let variables = [EAGER, ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"), ("OTEL_BSP_EXPORT_TIMEOUT", "0")];
    let mut gateway = traced(&home, &collector, &variables);
    gateway.assert_echoes("demo");
    collector.wait_for_spans(1);
    (0..100).for_each(|_| gateway.assert_echoes("demo"));
    gateway.close();
    assert!(matches!(&warnings(&gateway)[..], [it] if it.contains("has not answered in time")));
}

#[test]
fn spans_beyond_the_queue_are_dropped_and_counted() {
    let (home, collector) = (demo_home(), Collector::answering([Answer::Held]));
    let variables = [
        ("OTEL_BSP_MAX_QUEUE_SIZE", "2"),
        ("OTEL_BSP_SCHEDULE_DELAY", "600000"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
    ];
    let mut gateway = traced(&home, &collector, &variables);
    gateway.assert_echoes("demo");
    collector.wait_for_spans(2);
    (0..20).for_each(|_| gateway.assert_echoes("demo"));
    collector.release();
    collector.wait_for_spans(4);
    gateway.close();
    assert_eq!(collector.spans().len(), 4);
    assert!(matches!(&warnings(&gateway)[..], [it] if it.ends_with("(spans lost so far: 38)")));
}

#[test]
fn a_batch_is_given_up_when_its_time_is_up() {
    let (home, collector) = (demo_home(), Collector::answering([Answer::Held]));
    let mut gateway = traced(&home, &collector, &[EAGER, ("OTEL_EXPORTER_OTLP_TIMEOUT", "50")]);
    gateway.assert_echoes("demo");
    wait_until("the warning", || gateway.stderr().contains("has not answered in time (spans lost so far: "));
}

#[test]
fn a_certificate_that_cannot_be_read_is_named() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway = traced(&home, &collector, &[("OTEL_EXPORTER_OTLP_CERTIFICATE", "/nonexistent/ca.pem")]);
    gateway.assert_echoes("demo");
    gateway.close();
    cli::assert_mentions(
        &gateway.stderr(),
        &["the collector's certificate /nonexistent/ca.pem cannot be used"],
    );
}
