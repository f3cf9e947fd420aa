//! Trying servers once, while a person waits.

use std::sync::Arc;

use hermes_mcp::config::Standing;
use hermes_mcp::hub::probe;
use hermes_mcp::{Config, Error, Json, ProbeReport, Tool};
use serde_json::json;
use tokio::sync::SetOnce;

use crate::exit::{Exit, Status};
use crate::{output, signals};

/// A report for each server that is not disabled.
pub async fn reports(config: &Config) -> Result<Vec<ProbeReport>, Exit> {
    let probing = probe(config, Arc::new(SetOnce::from(Json::from(json!({})))));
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
        config.entries().iter().any(|entry| match &entry.standing {
            Standing::Enabled(server) => {
                &*server.name == tool.server() && server.filter.allows(tool.raw_name())
            }
            _ => false,
        })
    };
    tools.iter().filter(passes).collect()
}
