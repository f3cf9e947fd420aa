//! Calls the echo server through a client library, from multi-thread tokio.
//!
//! It prints the median time of a call, in seconds, and the calls per second, as a JSON array.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use compare::echo::Echo;
use compare::timing::Timing;
use hermes_mcp::{Config, Hub};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Map, json};
use tokio::process::Command;
use tokio::task::JoinSet;

const USAGE: &str = "usage: embed CALLS WIDTH BYTES (hub HOME | rmcp STAND_IN)";

enum Client {
    Hub(Hub),
    Rmcp(RunningService<RoleClient, ()>),
}

impl Client {
    async fn start(library: &str, path: &Path) -> Result<Self> {
        match library {
            "hub" => {
                let hub = Hub::builder(Config::loader().home(path).load()?).start()?;
                hub.ready().await;
                Ok(Self::Hub(hub))
            }
            "rmcp" => {
                let mut server = Command::new(path);
                server.arg("echo");
                Ok(Self::Rmcp(().serve(TokioChildProcess::new(server)?).await?))
            }
            _ => bail!(USAGE),
        }
    }

    async fn echo(&self, text: String) -> Result<String> {
        match self {
            Self::Hub(hub) => Ok(hub.call("mcp__s0__echo", json!({"text": text})).await?.text()),
            Self::Rmcp(service) => {
                let arguments = Map::from_iter([("text".to_owned(), json!(text))]);
                let result =
                    service.call_tool(CallToolRequestParams::new("echo").with_arguments(arguments)).await?;
                let block = result.content.first().and_then(|block| block.as_text());
                Ok(block.context("the result has no text")?.text.clone())
            }
        }
    }

    async fn call_each(
        self: Arc<Self>,
        ids: impl Iterator<Item = usize>,
        echo: Echo,
    ) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        for id in ids {
            let (text, sent) = (echo.text(id), Instant::now());
            let reply = self.echo(text).await?;
            times.push(sent.elapsed());
            echo.verify(&reply, id)?;
        }
        Ok(times)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [calls, width, bytes, library, path] = &arguments[..] else { bail!(USAGE) };
    let (calls, width, bytes) = (calls.parse()?, width.parse()?, bytes.parse()?);
    let client = Arc::new(Client::start(library, Path::new(path)).await?);
    client.echo("warm".to_owned()).await?;

    let began = Instant::now();
    let task = |first| client.clone().call_each((first..calls).step_by(width), Echo::of(bytes));
    let runs = (0..width).map(task).collect::<JoinSet<_>>().join_all().await;
    let elapsed = began.elapsed();
    let timing = Timing::new(runs.into_iter().collect::<Result<Vec<_>>>()?.concat(), elapsed);
    println!("{}", json!([timing.percentile(50), timing.calls_per_second()]));

    match Arc::into_inner(client).context("a task still has the client")? {
        Client::Hub(hub) => hub.shutdown().await,
        Client::Rmcp(service) => drop(service.cancel().await?),
    }
    Ok(())
}
