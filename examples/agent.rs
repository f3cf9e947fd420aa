//! A whole agent: a model behind any Chat Completions endpoint, with the tools of a config's servers.
//!
//! ```sh
//! MODEL=NAME MODEL_URL=http://localhost:11434/v1 cargo run --example agent -- CONFIG "What is in notes.md?"
//! ```
//!
//! `MODEL_KEY` is sent as a bearer token, if it is set.

use std::env;
use std::error::Error;

use hermes_mcp::{Config, ConversationTools, Hub, Json, Provider, Refresh};
use serde_json::{Value, json};

const MAX_TURNS: usize = 20;

type Fallible<T> = Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Fallible<()> {
    let mut arguments = env::args().skip(1);
    let (config, task) = arguments.next().zip(arguments.next()).ok_or("usage: agent CONFIG TASK")?;
    let hub = Hub::builder(Config::load(config)?).start()?;
    hub.ready().await;
    let answer = converse(&hub, &task).await;
    hub.shutdown().await;
    println!("{}", answer?);
    Ok(())
}

async fn converse(hub: &Hub, task: &str) -> Fallible<String> {
    #[expect(deprecated, reason = "the provider that hermes-mcp already links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::Client::new();
    let mut messages = vec![json!({"role": "user", "content": task})];
    let mut tools = ConversationTools::new(Provider::OpenAi);
    for _ in 0..MAX_TURNS {
        // Servers that came up late add their tools at the end, which keeps the provider's prompt cache.
        tools.refresh(&hub.tools(), Refresh::KeepPrefix);
        let reply = complete(&http, &messages, &tools.definitions()).await?;
        let calls = reply["tool_calls"].as_array().cloned().unwrap_or_default();
        if calls.is_empty() {
            return Ok(reply["content"].as_str().unwrap_or_default().to_owned());
        }
        messages.push(reply);
        for call in calls {
            let content = run_tool(hub, &call["function"]).await;
            messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": content}));
        }
    }
    Err(format!("no answer after {MAX_TURNS} turns").into())
}

/// A failure is for the model to read too, so that it can try something else.
async fn run_tool(hub: &Hub, function: &Value) -> String {
    let text = |key| function[key].as_str().unwrap_or_default();
    match Json::parse(text("arguments")) {
        Ok(arguments) => hub
            .call(text("name"), arguments)
            .await
            .map_or_else(|error| error.for_model(), |output| output.for_model()),
        Err(error) => json!({"error": format!("the arguments are not JSON: {error}")}).to_string(),
    }
}

async fn complete(http: &reqwest::Client, messages: &[Value], tools: &[Json]) -> Fallible<Value> {
    let setting = |name| env::var(name).map_err(|_| format!("{name} is not set"));
    let body = json!({"model": setting("MODEL")?, "messages": messages, "tools": tools});
    let mut request =
        http.post(setting("MODEL_URL")? + "/chat/completions").header("content-type", "application/json");
    if let Ok(key) = setting("MODEL_KEY") {
        request = request.bearer_auth(key);
    }
    let response = request.body(body.to_string()).send().await?.error_for_status()?;
    let response: Value = serde_json::from_slice(&response.bytes().await?)?;
    Ok(response["choices"][0]["message"].clone())
}
