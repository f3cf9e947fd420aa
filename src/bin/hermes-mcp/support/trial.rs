//! Trying servers once, while a person waits.

use std::io;
use std::sync::Arc;

use hermes_mcp::internal::hub::{probe, warm};
use hermes_mcp::{Config, Error, ErrorKind, Json, ProbeReport, Tool};
use serde_json::{Value, json};
use tokio::sync::SetOnce;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::signals;
use crate::terminal::output::{self, counted, say};

/// The fewest tools in one request that a provider is reported to accept.
pub const MANY_TOOLS: usize = 128;

/// A report for each server that is not disabled.
pub async fn reports(config: &Config) -> Result<Vec<ProbeReport>, Exit> {
    attend(config, probe(config, Arc::new(SetOnce::from(Json::from(json!({})))))).await
}

/// Like [`reports`], and leaves the listings in the cache.
pub async fn warm_up(config: &Config) -> Result<Vec<ProbeReport>, Exit> {
    attend(config, warm(config)).await
}

async fn attend<T>(config: &Config, probing: impl Future<Output = T>) -> Result<T, Exit> {
    tokio::select! {
        reports = output::connecting(config, probing) => Ok(reports),
        () = signals::stop()? => Err(Exit::quietly(Status::Interrupted)),
    }
}

/// All the tools of the config's only server, whatever its filter says, or why it has none.
pub async fn tools_of(config: &Config) -> Result<Result<Vec<Tool>, Error>, Exit> {
    Ok(reports(config).await?.pop().map_or(Ok(Vec::new()), |report| report.tools))
}

/// Those of `tools` that pass their server's filter.
pub fn offered<'a>(config: &Config, tools: &'a [Tool]) -> Vec<&'a Tool> {
    let passes = |tool: &&Tool| {
        config.servers().any(|server| &*server.name == tool.server() && server.filter.allows(tool.raw_name()))
    };
    tools.iter().filter(passes).collect()
}

/// One line for a server that works, and its error and hint for one that does not.
pub fn announce(ProbeReport { server, tools, .. }: &ProbeReport, options: &Options) -> io::Result<()> {
    match tools {
        Ok(tools) => say(options, &format!("  ok     {server}: {}", counted(tools.len(), "tool"))),
        Err(error) => {
            let label = if error.kind() == ErrorKind::LoginNeeded { "login" } else { "FAIL " };
            say(options, &format!("  {label}  {error}"))?;
            error.hint().iter().try_for_each(|hint| say(options, &format!("         {hint}")))
        }
    }
}

/// What `--json` says of a server that was tried, in every command.
pub fn verdict(name: &str, error: Option<&Error>) -> Value {
    json!({
        "name": name,
        "ok": error.is_none(),
        "error": error.map(Error::to_string),
        "code": error.map(|error| error.kind().code()),
        "hint": error.and_then(Error::hint),
    })
}
