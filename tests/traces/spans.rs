//! What the spans say, and how they are joined.

use super::*;

#[test]
fn a_call_joins_its_callers_trace_and_the_server_gets_our_span_as_its_parent() {
    for (era, version) in [(Era::Legacy, gateway::LEGACY), (Era::Modern, gateway::MODERN)] {
        let (home, collector) = (demo_home(), Collector::start());
        let mut gateway = Gateway::connect(&mut command(&home, &collector.url, &["run"]), era);
        let meta = json!({"traceparent": PARENT, "tracestate": "a=1,b=2", "baggage": "user=ann", "own": [1]});
        let passed = echo_with(&mut gateway, &home, meta);
        gateway.close();

        let (server, client) = collector.pair("tools/call demo__echo");
        assert_eq!((&*server.trace, &*server.parent, &*server.state), (TRACE, CALLER, "a=1,b=2"));
        assert_eq!(passed["traceparent"], format!("00-{TRACE}-{}-01", client.id));
        assert_eq!(
            json!([passed["tracestate"], passed["baggage"], passed["own"]]),
            json!(["a=1,b=2", "user=ann", [1]])
        );
        assert!(server.times.0 <= client.times.0 && client.times.1 <= server.times.1);
        assert!(server.get("jsonrpc.request.id").starts_with("7000"));
        let expected = json!({
            "mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "demo__echo",
            "jsonrpc.request.id": server.get("jsonrpc.request.id"), "mcp.protocol.version": version,
            "network.transport": "pipe", "hermes_mcp.client": "e2e",
        });
        assert_eq!(json!(server.attributes), expected);

        let request =
            home.ledger("demo").messages().into_iter().rfind(|it| it["method"] == "tools/call").unwrap();
        assert_eq!((&*client.name, client.get("hermes_mcp.server")), ("tools/call echo", "demo"));
        assert_eq!(client.get("jsonrpc.request.id"), request["id"].to_string());
        assert!(client.get("mcp.protocol.version").starts_with("20"));
        assert_eq!((server.error, client.error, collector.spans().len()), (None, None, 2));
        assert_eq!(warnings(&gateway), [""; 0]);
    }
}

#[test]
fn an_unsampled_parent_is_passed_on_and_nothing_is_exported() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway = traced(&home, &collector, &[]);
    let meta = json!({"traceparent": format!("00-{TRACE}-{CALLER}-00"), "tracestate": "a=1"});
    let passed = echo_with(&mut gateway, &home, meta);
    gateway.close();
    let parent = passed["traceparent"].as_str().unwrap();
    assert!(parent.starts_with(&format!("00-{TRACE}-")) && parent.ends_with("-00"), "{parent}");
    assert_eq!((&passed["tracestate"], collector.posts().len()), (&json!("a=1"), 0));
}

#[test]
fn a_malformed_parent_starts_a_new_trace_without_its_state() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway = traced(&home, &collector, &[]);
    let parents = [
        json!(null),
        json!(7),
        json!("é".repeat(100_000)),
        json!("00-abc-def-01"),
        json!(PARENT.to_uppercase()),
        json!(PARENT.replacen("00", "ff", 1)),
        json!(format!("{PARENT}-more")),
        json!(format!("00-{}-{CALLER}-01", "0".repeat(32))),
    ];
    let passed = parents.map(|it| {
        echo_with(&mut gateway, &home, json!({"traceparent": it, "tracestate": "a=1", "baggage": "b=2"}))
    });
    gateway.close();

    let spans = collector.spans();
    assert_eq!(spans.len(), 2 * passed.len());
    for (meta, pair) in passed.iter().zip(spans.chunks(2)) {
        let [client, server] = pair else { unreachable!() };
        assert_eq!((&*server.parent, &*server.state, server.trace == TRACE), ("", "", false));
        assert_eq!(meta["traceparent"], format!("00-{}-{}-01", server.trace, client.id));
        assert_eq!((meta.get("tracestate"), &meta["baggage"]), (None, &json!("b=2")));
    }
}

#[test]
fn each_failure_has_its_type_and_no_span_has_arguments_results_or_secrets() {
    let (home, collector) = (Home::new(), Collector::start());
    home.configure([
        home.server("demo").set("env", json!({"API_KEY": "private-key"})).quirk("offers=resources"),
        home.server("slow").set("timeout", "100ms"),
    ]);
    let mut gateway = traced(&home, &collector, &[]);
    let said = json!({"text": "private words", "code": 7});
    for tool in
        ["demo__echo", "demo__fail", "demo__reject", "demo__stderr", "nowhere", "slow__stderr", "slow__hang"]
    {
        gateway.call(tool, said.clone());
    }
    gateway.request("resources/read", json!({"uri": "memo://private:pw@notes/private-key?private#private"}));
    gateway.call("demo__crash", said.clone());
    let hanging = gateway.begin_call("demo__hang", said);
    home.ledger("demo").wait_for_runs("hang", 1);
    gateway.cancel(&hanging);
    gateway.close();

    for (tool, error_type, code, description) in [
        ("demo__fail", "tool_error", "", ""),
        ("demo__reject", "7", "7", "MCP server 'demo' answered with an error"),
        ("slow__hang", "timeout", "", "MCP server 'slow' timed out after"),
        ("demo__crash", "outcome_unknown", "", "MCP server 'demo' was lost during the call"),
        ("demo__hang", "cancelled", "", ""),
    ] {
        for span in <[_; 2]>::from(collector.pair(&format!("tools/call {tool}"))) {
            assert_eq!((span.get("error.type"), span.get("rpc.response.status_code")), (error_type, code));
            assert!(span.error.as_ref().unwrap().starts_with(description), "{span:?}");
        }
    }
    let unknown: Vec<_> = collector.spans().into_iter().filter(|it| it.name.ends_with("nowhere")).collect();
    assert!(
        matches!(&unknown[..], [it] if it.kind == "server" && it.get("error.type") == "-32602"),
        "{unknown:?}"
    );
    let uris: Vec<_> = collector.spans().iter().map(|it| it.get("mcp.resource.uri").to_owned()).collect();
    assert!(uris.contains(&"memo://notes/[REDACTED]".into()), "{uris:?}");
    let sent =
        String::from_utf8_lossy(&collector.posts().into_iter().flat_map(|it| it.body).collect::<Vec<_>>())
            .into_owned();
    assert!(!sent.contains("private"), "{sent}");
}

#[test]
fn an_odd_uri_gives_no_password_away() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway =
        Gateway::connect(&mut command(&home, &collector.url, &["run", "--server", "demo"]), Era::Legacy);
    for uri in ["pg://u:hunter/2@h/p", "pg://u:hunter#2@h/p", "DATA:text/plain,hunter"] {
        gateway.request("resources/read", json!({"uri": uri}));
    }
    gateway.close();
    let sent: Vec<_> = collector.posts().into_iter().flat_map(|it| it.body).collect();
    assert!(collector.spans().len() == 6 && !String::from_utf8_lossy(&sent).contains("hunter"));
}

#[test]
fn a_callers_texts_are_cut() {
    let (home, collector) = (demo_home(), Collector::start());
    let (mut gateway, long) = (traced(&home, &collector, &[]), "x".repeat(100_000));
    let meta = json!({"traceparent": PARENT, "tracestate": format!("a={long}"), "baggage": long});
    gateway.request("tools/call", json!({"name": long, "_meta": meta}));
    gateway.close();
    assert!(
        matches!(&collector.posts()[..], [post] if post.body.len() < 2000 && post.spans[0].trace == TRACE)
    );
}

#[test]
fn prompts_and_resources_have_spans_and_lists_have_none() {
    let (home, collector) = (demo_home(), Collector::start());
    let (mut gateway, meta) = (traced(&home, &collector, &[]), json!({"traceparent": PARENT}));
    let prompt = gateway.request("prompts/list", json!({})).result()["prompts"][0]["name"].clone();
    gateway.request("prompts/get", json!({"name": prompt, "_meta": meta})).result();
    gateway.request("resources/read", json!({"uri": "memo://notes/1", "_meta": meta})).result();
    gateway.close();

    let (server, client) = collector.pair(&format!("prompts/get {}", prompt.as_str().unwrap()));
    assert_eq!((&*server.parent, server.get("gen_ai.operation.name")), (CALLER, ""));
    assert_eq!((&*client.name, client.get("gen_ai.prompt.name")), ("prompts/get review", "review"));
    assert_eq!(last_meta(&home, "prompts/get")["traceparent"], format!("00-{TRACE}-{}-01", client.id));
    for span in <[_; 2]>::from(collector.pair("resources/read")) {
        assert_eq!((&*span.name, span.get("mcp.resource.uri")), ("resources/read", "memo://notes/1"));
    }
    assert_eq!(collector.spans().len(), 4);
}

#[test]
fn a_call_that_asks_a_stateless_client_has_a_server_span_for_each_round() {
    let (home, collector) = (demo_home(), Collector::start());
    let mut gateway = Gateway::spawn(&mut command(&home, &collector.url, &["run"]), Era::Modern);
    gateway.greet_as("e2e", json!({"elicitation": {}}));
    let asked = gateway.call("demo__ask", json!({})).result();
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({key: {"action": "decline"}});
    let again = json!({"name": "demo__ask", "arguments": {}, "inputResponses": answers, "requestState": asked["requestState"]});
    gateway.request("tools/call", again).text();
    gateway.close();
    let spans: Vec<_> = collector.spans().into_iter().map(|span| (span.kind, span.error)).collect();
    assert_eq!(spans, [("server", None), ("client", None), ("server", None)]);
}

#[test]
fn a_call_that_a_rule_denies_has_its_agent_and_no_client_span() {
    let (home, collector) = (Home::new(), Collector::start());
    let settings =
        json!({"agents": {"reviewer": {}}, "rules": [{"deny": "demo.echo", "when": {"text": "private"}}]});
    home.configure_with([home.server("demo")], settings);
    let mut gateway =
        Gateway::connect(&mut command(&home, &collector.url, &["run", "--agent", "reviewer"]), Era::Legacy);
    let (code, _) = gateway.call("demo__echo", json!({"text": "private"})).failure();
    gateway.close();
    let [span] = &collector.spans()[..] else { panic!("the server has no request") };
    assert_eq!((span.get("hermes_mcp.agent"), span.get("error.type")), ("reviewer", &*code));
    assert!(!format!("{span:?}").contains("private"), "{span:?}");
}
