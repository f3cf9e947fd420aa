//! `explain`: what would become of a call.

use clap::Args;
use hermes_mcp::internal::config::rules::{Effect, Verdict};
use hermes_mcp::internal::config::{Server, Trust};
use hermes_mcp::{Config, Json, Tool};
use serde_json::json;

use crate::cli::{AgentFlag, Options};
use crate::exit::{Exit, require_usable};
use crate::support::arguments::Given;
use crate::support::{tool_name, trial};
use crate::terminal::output;

#[derive(Args)]
#[command(after_help = "It starts the server to read the tool's definition, and calls nothing.

Examples:
  hermes-mcp explain files.write_file path=~/notes/todo.md
  hermes-mcp explain github.merge_pull_request --agent reviewer")]
pub struct Arguments {
    /// The tool
    #[arg(value_name = "SERVER.TOOL")]
    tool: String,
    /// Arguments, as for `call`
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// Arguments as a JSON object; KEY=VALUE pairs are laid over it
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    #[command(flatten)]
    agent: AgentFlag,
}

pub async fn run(
    Arguments { tool: target, pairs, args, agent }: Arguments,
    options: &Options,
) -> Result<(), Exit> {
    let (config, server, name) = tool_name::load(&target, options)?;
    let (config, given) = (agent.narrow(config)?, Given::parse(args.as_deref(), &pairs)?);
    require_usable(&config)?;
    config.warnings().iter().for_each(|warning| output::warn(&warning.to_string()));
    let rules = config.settings().rules.for_tool(server, name);
    let tool = if rules.denial().is_some() { None } else { definition(&config, server, name).await? };
    let schema = tool.as_ref().map_or_else(|| Json::from(json!({})), Tool::input_schema);
    let (arguments, entry) = (given.typed_by(&schema)?, config.servers().next());

    let is_read =
        tool.as_ref().zip(entry).is_some_and(|(tool, it)| tool.is_trusted_read(it.call_settings.trust));
    let verdicts = [
        entry.and_then(|entry| by_entry(entry, name, tool.as_ref())),
        rules.denial_of_writes().filter(|_| !is_read),
        rules.judge(&arguments),
    ];
    let verdict = verdicts.into_iter().flatten().max_by_key(|verdict| verdict.effect);
    let (decision, what) = match verdict.as_ref().map(|verdict| verdict.effect) {
        None => ("allow", "would run"),
        Some(Effect::Ask) => ("ask", "would wait for a yes"),
        Some(Effect::Deny) => ("deny", "would be denied"),
    };
    let reason = verdict.as_ref().map_or("no rule stops it", |verdict| &verdict.reason);
    let rule = verdict.as_ref().and_then(|verdict| verdict.rule.as_deref());
    let (text, place) = rule.map(|rule| (&rule.text, &rule.place)).unzip();
    if options.json {
        return Ok(output::json(&json!({
            "server": server, "tool": name, "agent": agent.name, "decision": decision, "reason": reason,
            "rule": text.filter(|text| !text.is_empty()), "place": place,
        }))?);
    }
    output::line(&format!("{decision}: {target} {what}: {reason}"))?;
    Ok(place.iter().try_for_each(|place| output::line(&format!("The rule is at {place}")))?)
}

/// `None`, with a warning, if the server does not list it now.
async fn definition(config: &Config, server: &str, name: &str) -> Result<Option<Tool>, Exit> {
    let found = match trial::tools_of(config).await? {
        Ok(tools) => tools
            .into_iter()
            .find(|tool| tool.raw_name() == name)
            .ok_or(format!("'{server}' lists no such tool")),
        Err(error) => Err(error.to_string()),
    };
    Ok(found.inspect_err(|why| output::warn(&format!("the tool's definition is not known: {why}"))).ok())
}

/// What the server's own entry has to say.
fn by_entry(entry: &Server, name: &str, tool: Option<&Tool>) -> Option<Verdict> {
    let (effect, reason) = match entry.call_settings.trust {
        _ if !entry.filter.allows(name) => (Effect::Deny, "the `tools` filter of its server leaves it out"),
        Trust::Untrusted if !tool.is_some_and(Tool::is_read_only) => {
            (Effect::Ask, "its server is untrusted, and it may write")
        }
        _ => return None,
    };
    Some(Verdict { effect, reason: reason.into(), rule: None })
}
