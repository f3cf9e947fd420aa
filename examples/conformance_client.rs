//! The client that the official conformance suite drives: see `tests/interop/conformance/run`.
//!
//! It connects to the URL in its last argument, logs in when asked to, and uses what the server offers.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use hermes_mcp::{Caller, Config, Decision, ErrorKind, Hub, LoginPrompt, Outcome, Sample, Tool, Tools};
use serde_json::{Map, Value, json};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

const SERVER: &str = "suite";
const MAX_LOGINS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Fallible {
    let url = env::args().skip(1).last().ok_or("usage: conformance_client URL")?;
    let context =
        env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |it| serde_json::from_str(&it))?;
    let home = tempfile::tempdir()?;
    let entry = json!({"url": url, "oauth": oauth(&context, home.path())?});
    let config = Config::loader().home(home.path()).empty()?.with_server(SERVER, entry);

    let hub = Hub::builder(config)
        .prompter(|_| async { Ok(Decision::Submit(Map::new())) })
        .sampler(|_| async { Ok(Sample::new("none", "Hello.")) })
        .roots([home.path()])
        .start()?;
    let outcome = exercise_with_logins(&hub, &context).await;
    hub.shutdown().await;
    outcome
}

/// What a user who was given these credentials would configure.
fn oauth(context: &Value, home: &Path) -> Fallible<Value> {
    let mut oauth = json!({"timeout": 20});
    for key in ["client_id", "client_secret"] {
        oauth[key] = context[key].clone();
    }
    if let Some(pem) = context["private_key_pem"].as_str() {
        let file = home.join("client.pem");
        fs::write(&file, pem)?;
        oauth["private_key"] = json!(file);
    }
    match env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default().as_str() {
        "auth/basic-cimd" => {
            oauth["client_metadata_url"] = json!("https://conformance-test.local/client-metadata.json")
        }
        name if name.starts_with("auth/client-credentials") => oauth["flow"] = json!("client_credentials"),
        "auth/wif-jwt-bearer" => {
            let file = home.join("workload.jwt");
            fs::write(&file, context["valid_jwt"].as_str().unwrap_or_default())?;
            (oauth["flow"], oauth["assertion_file"]) = (json!("workload_identity"), json!(file));
        }
        "auth/enterprise-managed-authorization" => {
            (oauth["flow"], oauth["assertion"]) = (json!("enterprise"), context["idp_id_token"].clone());
            for key in ["idp_issuer", "idp_client_id"] {
                oauth[key] = context[key].clone();
            }
        }
        _ => {}
    }
    Ok(oauth)
}

async fn exercise_with_logins(hub: &Hub, context: &Value) -> Fallible {
    let mut logins = 0..MAX_LOGINS;
    loop {
        match exercise(hub, context).await {
            Err(error) if error.kind() == ErrorKind::LoginNeeded && logins.next().is_some() => {
                hub.login(SERVER, browse).await?;
            }
            outcome => return Ok(outcome?),
        }
    }
}

/// The suite's login page asks nothing, and redirects to the hub's listener.
async fn browse(prompt: LoginPrompt) {
    #[expect(deprecated, reason = "it is the provider that the crate is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    if let Err(error) = reqwest::get(prompt.url()).await {
        eprintln!("the login page failed: {error}");
    }
}

async fn exercise(hub: &Hub, context: &Value) -> Result<(), hermes_mcp::Error> {
    let tools = hub.discover().await;
    if tools.is_empty() {
        // If the server is down, this says why.
        return request(hub, "tools/list", json!({})).await.map(drop);
    }
    for tool in &tools {
        let calls = context["toolCalls"].as_array().into_iter().flatten();
        let given = calls.into_iter().find(|call| call["name"] == tool.raw_name());
        hub.call(
            tool.name(),
            given.map_or_else(|| arguments(tool, &tools), |call| call["arguments"].clone()),
        )
        .await?;
    }
    for (kind, get, key) in [("resources", "resources/read", "uri"), ("prompts", "prompts/get", "name")] {
        let listed = request(hub, &format!("{kind}/list"), json!({})).await?;
        for item in listed[kind].as_array().into_iter().flatten() {
            request(hub, get, json!({key: item[key]})).await?;
        }
    }
    Ok(())
}

/// The result, or null if the server has no such method.
async fn request(hub: &Hub, method: &str, params: Value) -> Result<Value, hermes_mcp::Error> {
    match hub.request(Caller::new(), SERVER, method, params).await {
        Ok(Outcome::Complete(result)) => Ok(result.deserialize().unwrap_or_default()),
        Err(error) if error.kind() != ErrorKind::ServerError => Err(error),
        _ => Ok(Value::Null),
    }
}

/// A value of the right type for each required argument.
fn arguments(tool: &Tool, tools: &Tools) -> Value {
    let schema_of = |tool: &Tool| tool.input_schema().deserialize::<Value>().unwrap_or_default();
    let schema = schema_of(tool);
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let value = |name| match schema["properties"][name]["type"].as_str() {
        Some("number" | "integer") => json!(1),
        // A tool that takes a schema checks that its neighbour's has arrived unchanged.
        Some("object") if name == "schema" => tools.iter().next().map(schema_of).unwrap_or_default(),
        Some("boolean") => json!(true),
        _ => json!("text"),
    };
    required.map(|name| (name, value(name))).collect()
}
