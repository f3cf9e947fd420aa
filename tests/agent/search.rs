//! Tool search.

use hermes_mcp::Hub;
use serde_json::{Value, json};

use crate::gateway::{Era, Gateway};
use crate::support::{Entry, Home, eventually};
use crate::{call, cli, shown, start_with, tool_names};

async fn searching(home: &Home, servers: impl IntoIterator<Item = Entry>) -> Hub {
    start_with(home, servers, json!({"tool_search": true})).await
}

async fn found(hub: &Hub, query: Value) -> Vec<String> {
    let found = shown(hub, "mcp_find_tools", query).await;
    found["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn three_tools_stand_in_for_hundreds_and_none_is_lost() {
    let home = Home::new();
    let names: Vec<_> = (0..500).map(|number| format!("t{number}")).collect();
    let hub = searching(&home, [home.server("demo").quirk(format!("tools={}", names.join(",")))]).await;
    assert_eq!(tool_names(&hub), ["mcp_find_tools", "mcp_describe_tool", "mcp_call_tool"]);
    assert!(hub.is_available("mcp_call_tool") && !hub.is_parallel_safe("mcp_call_tool"));

    let first = shown(&hub, "mcp_find_tools", json!({})).await;
    assert_eq!((&first["total"], first["tools"].as_array().unwrap().len()), (&json!(500), 10));
    let mut all = Vec::new();
    for offset in (0..500).step_by(100) {
        all.extend(found(&hub, json!({"offset": offset, "limit": 1000})).await);
    }
    assert_eq!(all, names.iter().map(|name| format!("mcp__demo__{name}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn words_match_names_in_any_style_and_descriptions_too() {
    let home = Home::new();
    let servers = [
        home.server("hub").quirk("tools=list_issues,create_repository,create_issue"),
        home.server("lab").quirk("tools=createIssue,deleteBranch"),
        home.server("demo").quirk("offers=resources"),
    ];
    let hub = searching(&home, servers).await;
    let best = async |query: &str, count| found(&hub, json!({"query": query, "limit": count})).await;
    assert_eq!(best("create an issue", 2).await, ["mcp__hub__create_issue", "mcp__lab__createIssue"]);
    assert_eq!(best("createIssue", 1).await, ["mcp__lab__createIssue"]);
    assert_eq!(best("repos", 1).await, ["mcp__hub__create_repository"]);
    assert_eq!(best("process id", 1).await, ["mcp__demo__pid"]);
    assert_eq!(best("read a resource", 1).await, ["mcp__demo__read_resource"]);
    assert_eq!(best("zebra", 9).await, [""; 0]);
    assert_eq!(found(&hub, json!({"query": "issues", "server": "lab"})).await, ["mcp__lab__createIssue"]);
}

#[tokio::test]
async fn a_tool_is_described_and_called_and_a_mistake_is_explained() {
    let home = Home::new();
    let hub = searching(&home, [home.server("demo")]).await;
    let parameters = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    assert_eq!(
        shown(&hub, "mcp_describe_tool", json!({"name": "mcp__demo__echo"})).await,
        json!({"name": "mcp__demo__echo", "description": "Answers with the text", "parameters": parameters})
    );
    for arguments in [json!({"text": "a"}), json!(r#"{"text": "a"}"#)] {
        let wish = json!({"name": "mcp__demo__echo", "arguments": arguments});
        assert_eq!(shown(&hub, "mcp_call_tool", wish).await, json!({"result": "a"}));
    }
    for (wish, advice) in [
        (json!({}), "Missing required parameter 'name'"),
        (json!({"name": "mcp__demo__eco"}), "did you mean 'mcp__demo__echo'?"),
        (json!({"name": "mcp__demo__echo", "arguments": [1]}), "must be a JSON object"),
        (json!({"name": "mcp_call_tool"}), "no MCP tool is named"),
    ] {
        cli::assert_mentions(shown(&hub, "mcp_call_tool", wish).await["error"].as_str().unwrap(), &[advice]);
    }
}

#[tokio::test]
async fn filters_and_approval_apply_through_it() {
    let home = Home::new();
    let entry = home.server("demo").set("trust", "untrusted").set("tools", json!({"exclude": ["pid"]}));
    let hub = searching(&home, [entry]).await;
    assert_eq!(found(&hub, json!({"query": "pid"})).await, [""; 0]);
    for tool in ["mcp_describe_tool", "mcp_call_tool"] {
        assert!(call(&hub, tool, json!({"name": "mcp__demo__pid"})).await.unwrap().is_error());
    }
    let refused = shown(&hub, "mcp_call_tool", json!({"name": "mcp__demo__write"})).await;
    assert_eq!(refused["code"], "not_approved");
    assert!(home.ledger("demo").received("tools/call").is_empty());
}

#[tokio::test]
async fn a_tool_that_its_pin_holds_is_not_found_described_or_run() {
    let home = Home::new();
    let hub = searching(&home, [home.server("demo").set("pin_tools", true)]).await;
    call(&hub, "mcp__demo__grow", json!({"name": "zebra"})).await.unwrap();
    eventually("the hold", async || !hub.status().await[0].notes.is_empty()).await;
    assert_eq!(found(&hub, json!({"query": "zebra"})).await, [""; 0]);
    for tool in ["mcp_describe_tool", "mcp_call_tool"] {
        let refused = shown(&hub, tool, json!({"name": "mcp__demo__zebra"})).await;
        cli::assert_mentions(refused["error"].as_str().unwrap(), &["hermes-mcp approve demo"]);
    }
    assert_eq!(home.ledger("demo").runs("zebra"), 0);
}

#[tokio::test]
async fn the_offered_list_stays_the_same_as_tools_come_and_servers_fail() {
    let home = Home::new();
    let hub = searching(&home, [home.server("demo"), home.server("down").quirk("exit=1")]).await;
    let before = hub.tools().generation();
    let grow = json!({"name": "mcp__demo__grow", "arguments": {"name": "zebra"}});
    call(&hub, "mcp_call_tool", grow).await.unwrap();
    eventually("the new tool", async || found(&hub, json!({"query": "zebra"})).await == ["mcp__demo__zebra"])
        .await;
    assert_eq!(hub.tools().generation(), before);
    let unavailable = &shown(&hub, "mcp_find_tools", json!({})).await["unavailable"];
    cli::assert_mentions(unavailable[0].as_str().unwrap(), &["'down' is unavailable"]);
}

#[tokio::test]
async fn it_is_off_by_default() {
    let home = Home::new();
    let hub = crate::start(&home, [home.server("demo").quirk("tools=t")]).await;
    assert_eq!(tool_names(&hub), ["mcp__demo__t"]);
    assert_eq!(shown(&hub, "mcp_find_tools", json!({})).await["code"], "unknown_tool");
}

#[test]
fn the_gateway_offers_it_and_commands_see_past_it() {
    let home = Home::new();
    home.configure_with([home.server("demo")], json!({"tool_search": true}));
    let mut gateway = Gateway::start(&home);
    assert_eq!(gateway.names(), ["find_tools", "describe_tool", "call_tool", "call_read_only_tool"]);
    let found = gateway.call("find_tools", json!({"query": "echo"})).text_as_json();
    let wish = json!({"name": found["tools"][0]["name"], "arguments": {"text": "a"}});
    assert_eq!(gateway.call("call_tool", wish).text(), "a");

    cli::assert_mentions(&cli::run(&home, &["tools"]).exits(0).stdout, &["demo.echo"]);
    assert_eq!(cli::run(&home, &["call", "demo.echo", "text=a"]).exits(0).stdout, "a\n");
}

#[test]
fn a_stateless_client_approves_a_call_that_went_through_it() {
    let home = Home::new();
    home.configure_with([home.server("demo").set("trust", "untrusted")], json!({"tool_search": true}));
    let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Modern);
    let mut send = |id: u64, params: &Value| {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        gateway.exchange(&request.to_string(), id.into())
    };
    let mut params = json!({
        "name": "call_tool",
        "arguments": {"name": "demo__echo", "arguments": {"text": "a"}},
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": crate::gateway::MODERN,
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        },
    });
    let asked = send(1, &params).result();
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    params["inputResponses"] = json!({key: {"action": "accept", "content": {}}});
    params["requestState"] = asked["requestState"].clone();
    assert_eq!(send(2, &params).text(), "a");
}

#[test]
fn only_a_trusted_servers_reads_go_the_read_only_way() {
    let home = Home::new();
    let server = |name| home.server(name).quirk("tools=peek,write");
    home.configure_with(
        [server("own"), server("other").set("trust", "untrusted")],
        json!({"tool_search": true}),
    );
    let mut gateway = Gateway::start(&home);
    assert_eq!(gateway.tools()[3]["annotations"], json!({"readOnlyHint": true}));
    let found = gateway.call("find_tools", json!({})).text_as_json();
    let marked = found["tools"].as_array().unwrap().iter().filter(|tool| tool["read_only"] == true);
    assert_eq!(marked.map(|tool| &tool["name"]).collect::<Vec<_>>(), ["own__peek"]);

    let mut read =
        |name| gateway.call("call_read_only_tool", json!({"name": name, "arguments": {"text": "a"}}));
    assert_eq!(read("own__peek").text(), "a");
    for name in ["own__write", "other__write", "other__peek"] {
        read(name).assert_failed("not_approved", &["call_tool"]);
    }
    assert_eq!(read("call_tool").result()["isError"], true);
    assert_eq!(["own", "other"].map(|name| home.ledger(name).received("tools/call").len()), [1, 0]);
}

#[test]
fn a_tool_that_only_the_cache_calls_read_only_does_not_go_that_way() {
    let home = Home::new();
    home.configure_with(
        [home.server("demo").quirk("tools=write").set("lazy", true)],
        json!({"tool_search": true}),
    );
    Gateway::start(&home).close();
    for file in std::fs::read_dir(home.path().join("cache/hermes-mcp")).unwrap().flatten() {
        let mut cached: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        cached["tools"][0]["annotations"] = json!({"readOnlyHint": true});
        std::fs::write(file.path(), cached.to_string()).unwrap();
    }
    let reply = Gateway::start(&home).call("call_read_only_tool", json!({"name": "demo__write"}));
    reply.assert_failed("not_approved", &[]);
    assert_eq!((home.ledger("demo").starts().len(), home.ledger("demo").runs("write")), (2, 0));
}
