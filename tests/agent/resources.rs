//! Resources and prompts, as tools and as methods.

use std::time::Duration;

use hermes_mcp::{ErrorKind, Hub};
use serde_json::{Value, json};
use tokio::task::LocalSet;
use tokio::time;

use crate::gateway::{Era, Gateway};
use crate::support::{Entry, Home, eventually};
use crate::{PNG, call, cli, load, rendered, shown, soon, start, tool_names};

fn library(home: &Home) -> Entry {
    home.server("demo").quirk("offers=resources,prompts")
}

fn resources() -> Value {
    json!({"resources": [
        {"uri": "memo://notes/1", "name": "Note", "description": "A note", "mimeType": "text/plain"},
        {"uri": "memo://files/report.pdf", "name": "Report"},
    ]})
}

#[tokio::test]
async fn utility_tools_follow_the_native_ones_where_the_server_and_its_entry_allow() {
    let home = Home::new();
    let offering = |name, offers| home.server(name).quirk(format!("offers={offers}")).quirk("tools=t");
    let servers = [
        offering("all", "resources,prompts"),
        offering("filtered", "prompts").set("tools", json!({"include": []})),
        offering("off", "resources,prompts").set("tools", json!({"resources": false, "prompts": false})),
    ];
    let hub = start(&home, servers).await;
    let names = [
        "all__t",
        "all__list_resources",
        "all__read_resource",
        "all__list_prompts",
        "all__get_prompt",
        "filtered__list_prompts",
        "filtered__get_prompt",
        "off__t",
    ];
    assert_eq!(tool_names(&hub), names.map(|name| format!("mcp__{name}")));
    let tools = hub.tools();
    let list = tools.get("mcp__all__list_resources").unwrap();
    assert_eq!(list.description(), "List the resources of MCP server 'all'");
    assert_eq!(list.input_schema().as_str(), r#"{"type":"object","properties":{}}"#);
}

#[tokio::test]
async fn a_native_tool_wins_a_name() {
    let home = Home::new();
    let hub = start(&home, [library(&home).quirk("tools=read-resource,get_prompt")]).await;
    let names = ["read_resource", "get_prompt", "list_resources", "list_prompts"];
    assert_eq!(tool_names(&hub), names.map(|name| format!("mcp__demo__{name}")));
    assert_eq!(shown(&hub, "mcp__demo__read_resource", json!({})).await["result"], "demo/read-resource");
    assert_eq!(shown(&hub, "mcp__demo__get_prompt", json!({})).await["result"], "demo/get_prompt");
}

#[tokio::test]
async fn the_four_tools_work_in_both_eras_and_need_no_approval() {
    for era in ["era=legacy", "era=modern"] {
        let home = Home::new();
        let hub = start(&home, [library(&home).quirks(&[era, "page=1"]).set("trust", "untrusted")]).await;
        assert_eq!(shown(&hub, "mcp__demo__list_resources", json!({})).await, resources());

        let read = async |uri| call(&hub, "mcp__demo__read_resource", json!({"uri": uri})).await;
        assert_eq!(rendered(&read("memo://notes/1").await.unwrap()), "first\nsecond");
        let report = read("memo://files/report.pdf").await.unwrap();
        assert_eq!(std::fs::read(report.saved_paths().next().unwrap()).unwrap(), b"%PDF");
        assert_eq!(read("memo://none").await.unwrap_err().rpc().unwrap().code, -32002);

        let arguments = json!([{"name": "line", "description": "Where", "required": true}, {"name": "tone", "required": null}]);
        let prompts =
            json!([{"name": "review", "description": "Reviews", "arguments": arguments}, {"name": "plain"}]);
        assert_eq!(shown(&hub, "mcp__demo__list_prompts", json!({})).await, json!({"prompts": prompts}));

        let wanted = json!({"name": "review", "arguments": {"line": 7}});
        let prompt = call(&hub, "mcp__demo__get_prompt", wanted).await.unwrap();
        let messages = json!([
            {"role": "user", "content": r#"Review {"line":"7"}"#},
            {"role": "assistant", "content": format!("MEDIA:{}", prompt.saved_paths().next().unwrap().display())},
        ]);
        assert_eq!(prompt.for_model(), json!({"messages": messages, "description": "A review"}).to_string());
    }
}

#[tokio::test]
async fn an_open_breaker_does_not_stop_them() {
    const TIMEOUT: u64 = 15;
    let home = Home::new();
    home.configure([library(&home).set("timeout", TIMEOUT).tune("breaker_threshold", 1)]);
    let case = async {
        // On this thread, so that its clock can be moved past the timeout.
        let hub = Hub::builder(load(&home)).start_here();
        let hang = async || call(&hub, "mcp__demo__hang", json!({})).await.unwrap_err().kind();
        let (first, ()) = tokio::join!(hang(), async {
            eventually("the call", async || home.ledger("demo").runs("hang") == 1).await;
            time::pause();
            time::sleep(Duration::from_secs(TIMEOUT)).await;
            time::resume();
        });
        assert_eq!((first, hang().await), (ErrorKind::Timeout, ErrorKind::CircuitOpen));
        assert_eq!(shown(&hub, "mcp__demo__list_resources", json!({})).await, resources());
        hub.shutdown().await;
    };
    LocalSet::new().run_until(case).await;
}

#[tokio::test]
async fn a_lazy_server_is_woken_only_for_a_sound_request() {
    let home = Home::new();
    let entry = library(&home).set("lazy", true);
    start(&home, [entry.clone()]).await.shutdown().await;
    let hub = start(&home, [entry]).await;
    for (tool, key) in [("mcp__demo__read_resource", "uri"), ("mcp__demo__get_prompt", "name")] {
        let error = json!({"error": format!("Missing required parameter '{key}'")});
        assert_eq!(shown(&hub, tool, json!({"uri": ""})).await, error);
    }
    assert_eq!(home.ledger("demo").starts().len(), 1);
    assert_eq!(shown(&hub, "mcp__demo__list_resources", json!({})).await, resources());
    assert_eq!(home.ledger("demo").starts().len(), 2);
}

#[tokio::test]
async fn an_endless_listing_is_cut_and_says_so() {
    let home = Home::new();
    let hub = start(&home, [library(&home).quirks(&["page=1", "endless_pages"])]).await;
    let listing = shown(&hub, "mcp__demo__list_resources", json!({})).await;
    assert_eq!(listing, json!({"resources": resources()["resources"], "truncated": true}));
    assert_eq!(home.ledger("demo").received("resources/list").len(), 50);
}

#[tokio::test]
async fn a_cursor_that_leads_nowhere_ends_the_listing() {
    for (cursor, count) in [("", 1), ("again", 2)] {
        let home = Home::new();
        let page = json!({"prompts": [{"name": "p"}], "nextCursor": cursor});
        let quirk = format!(r#"raw:prompts/list={{"jsonrpc":"2.0","id":$ID,"result":{page}}}%0A"#);
        let hub = start(&home, [library(&home).quirk(quirk)]).await;
        assert_eq!(soon(hub.list_prompts("demo")).await.unwrap().len(), count);
        assert_eq!(home.ledger("demo").received("prompts/list").len(), 2);
    }
}

#[tokio::test]
async fn the_typed_methods_follow_every_page() {
    let home = Home::new();
    let hub = start(&home, [library(&home).quirk("page=1"), home.server("bare")]).await;
    let listed = soon(hub.list_resources("demo")).await.unwrap();
    assert!(listed.iter().map(|resource| &resource.name).eq(["Note", "Report"]));
    assert_eq!(listed[1].raw.deserialize::<Value>().unwrap()["size"], 4);
    let templates = soon(hub.list_resource_templates("demo")).await.unwrap();
    assert!(templates.iter().map(|template| &template.uri_template).eq(["memo://notes/{id}"]));

    let note = soon(hub.read_resource("demo", &listed[0].uri)).await.unwrap();
    assert!(note.iter().map(|part| part.text.as_deref()).eq([Some("first"), Some("second")]));
    let report = soon(hub.read_resource("demo", &listed[1].uri)).await.unwrap();
    assert_eq!(report[0].blob().unwrap(), b"%PDF");

    let prompts = soon(hub.list_prompts("demo")).await.unwrap();
    assert!(prompts[0].arguments.iter().map(|argument| argument.required).eq([Some(true), None]));
    let prompt = soon(hub.get_prompt("demo", &prompts[1].name, json!({}))).await.unwrap();
    assert!(prompt.messages.iter().map(|message| message.text()).eq([Some("Review {}".into()), None]));

    assert_eq!(soon(hub.list_resources("bare")).await.unwrap(), []);
    assert_eq!(soon(hub.list_prompts("nobody")).await.unwrap_err().kind(), ErrorKind::UnknownServer);
}

#[test]
fn the_gateways_clients_get_the_same_tools_with_media_as_blocks() {
    for era in [Era::Legacy, Era::Modern] {
        let home = Home::new();
        home.configure([library(&home).quirk("page=1")]);
        let mut gateway = Gateway::connect(&mut cli::command(&home, &["run"]), era);
        assert_eq!(gateway.call("demo__list_resources", json!({})).text_as_json(), resources());

        let report = gateway.call("demo__read_resource", json!({"uri": "memo://files/report.pdf"})).result();
        assert_eq!(report["content"][0]["resource"]["blob"], "JVBERg==");
        assert_eq!(gateway.call("demo__read_resource", json!({})).result()["isError"], true);

        let prompt = gateway.call("demo__get_prompt", json!({"name": "review"}));
        assert_eq!(prompt.text_as_json()["messages"][1]["content"], "[attachment 1]");
        assert_eq!(prompt.result()["content"][1]["data"], PNG);
    }
}
