//! `configure`: which of a server's tools are offered.

use clap::Args;
use hermes_mcp::internal::config::ToolFilter;
use hermes_mcp::internal::config::edit::Servers;
use hermes_mcp::internal::util::Glob;
use hermes_mcp::{Config, Tool};
use serde_json::json;

use super::tools::summary;
use crate::cli::Options;
use crate::clients::entry;
use crate::exit::{Exit, require_usable};
use crate::support::tool_switch::{self, write};
use crate::support::{managed, redacted_entry, trial};
use crate::terminal::{output, prompt};

#[derive(Args)]
#[command(after_help = "Without a flag, it connects and shows a checklist.

Examples:
  hermes-mcp configure github
  hermes-mcp configure github --include 'get_*,search_code'
  hermes-mcp configure github --off delete_repository
  hermes-mcp configure github --all")]
pub struct Arguments {
    /// The server
    name: String,
    /// Offer only these tools, by name or glob
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', num_args = 1.., group = "filter")]
    include: Vec<String>,
    /// Offer all tools but these
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', num_args = 1.., group = "filter")]
    exclude: Vec<String>,
    /// Offer all tools
    #[arg(long, group = "filter")]
    all: bool,
    /// Turn these tools off, and leave the others as they are
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', num_args = 1.., group = "filter")]
    off: Vec<String>,
    /// Turn these tools on, and leave the others as they are
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', num_args = 1.., group = "filter")]
    on: Vec<String>,
}

pub async fn run(
    Arguments { name, include, exclude, all, off, on }: Arguments,
    options: &Options,
) -> Result<(), Exit> {
    let trimmed = |names: Vec<String>| -> Vec<String> {
        names.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect()
    };
    if !(off.is_empty() && on.is_empty()) {
        return switch(&name, off.is_empty(), &trimmed([off, on].concat()), options);
    }
    let config = options.load(None)?;
    let own = entry::own(&config, &name, options)?;
    managed::require_free(&config, &name, managed::FILTER)?;
    let mut servers = Servers::open(&config)?;
    if all {
        write(&mut servers, &name, &ToolFilter::default())?;
    } else if !include.is_empty() {
        write(&mut servers, &name, &ToolFilter::include(trimmed(include)))?;
    } else if !exclude.is_empty() {
        write(&mut servers, &name, &ToolFilter::exclude(trimmed(exclude)))?;
    } else if prompt::can_ask(options) {
        require_usable(&own)?;
        let tools = trial::tools_of(&own).await??;
        choose(&mut servers, &own, &name, &tools, options).await?;
    } else {
        return Err(Exit::usage("the checklist needs a terminal")
            .with_hint(Some("choose with --include, --exclude or --all")));
    }
    servers.save()?;

    let preview = servers.preview(&[])?.only(&name)?;
    preview.warnings().iter().for_each(|warning| output::warn(&warning.to_string()));
    let filter = redacted_entry::filter(servers.get(&name, &["tools"]));
    if options.json {
        output::json(&json!({"name": name, "changed": servers.is_changed(), "filter": filter.to_json()}))?;
    } else {
        let verb = if servers.is_changed() { "now" } else { "as before" };
        output::line(&format!("Tools of {name}, {verb}: {filter}"))?;
    }
    Ok(())
}

fn switch(name: &str, is_on: bool, tools: &[String], options: &Options) -> Result<(), Exit> {
    let (changed, state) =
        (tool_switch::switch(name, tools, is_on, options)?, if is_on { "on" } else { "off" });
    if options.json {
        return Ok(output::json(&json!({"name": name, "changed": changed, state: tools}))?);
    }
    Ok(output::line(&format!(
        "Tools of {name} that are {} {state}: {}",
        if changed { "now" } else { "already" },
        tools.join(", ")
    ))?)
}

/// Shows the checklist, writes the choice into `servers`, and returns how many tools were ticked.
pub async fn choose(
    servers: &mut Servers,
    config: &Config,
    name: &str,
    tools: &[Tool],
    options: &Options,
) -> Result<usize, Exit> {
    if tools.is_empty() {
        return Ok(0);
    }
    let offered = trial::offered(config, tools);
    let width = tools.iter().map(|tool| tool.raw_name().chars().count()).max().unwrap_or(0).min(40);
    let item =
        |tool| (format!("{:width$}  {}", Tool::raw_name(tool), summary(tool)), offered.contains(&tool));
    let ticked =
        prompt::checklist(options, &format!("Tools of {name}:"), tools.iter().map(item).collect()).await?;
    let ticked: Vec<_> =
        ticked.ok_or_else(Exit::declined)?.into_iter().filter_map(|at| tools.get(at)).collect();
    // The same choice keeps its globs.
    if ticked != offered {
        let names = ticked.iter().map(|tool| Glob::escape(tool.raw_name()));
        let filter =
            if ticked.len() == tools.len() { ToolFilter::default() } else { ToolFilter::include(names) };
        write(servers, name, &filter)?;
    }
    Ok(ticked.len())
}
