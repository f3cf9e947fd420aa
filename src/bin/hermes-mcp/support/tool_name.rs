//! `SERVER.TOOL`, as people type it.

use hermes_mcp::internal::util::suggest;
use hermes_mcp::{Config, Tool, Tools};

use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::{Exit, Status};
use crate::terminal::output;

/// The config of the server alone, its name, and the tool's.
pub fn load<'a>(target: &'a str, options: &Options) -> Result<(Config, &'a str, &'a str), Exit> {
    let mut names: Vec<_> = options.load(None)?.entries().iter().map(|it| it.name.to_string()).collect();
    if target.matches('.').count() > 1 {
        names.extend(entry::wrapped(options).map(|entry| entry.server.name));
    }
    let (server, tool) = split(target, &names)?;
    Ok((entry::load(server, options, ClientEntry::is_wrapped)?, server, tool))
}

/// Both names may contain dots, so the longest configured name that fits is the server's.
fn split<'a>(target: &'a str, servers: &[String]) -> Result<(&'a str, &'a str), Exit> {
    let cuts = target.rmatch_indices('.').filter_map(|(at, _)| target.get(..at).zip(target.get(at + 1..)));
    let is_configured = |(server, _): &(&str, &str)| servers.iter().any(|name| name == server);
    cuts.into_iter().find(is_configured).or_else(|| target.split_once('.')).ok_or_else(|| {
        // A client shows `server__tool`.
        let hint = match target.trim_start_matches("mcp__").split_once("__") {
            Some((server, tool)) => format!("did you mean '{server}.{tool}'?"),
            None if is_configured(&(target, "")) => {
                format!("`hermes-mcp tools {}` lists its tools", output::word(target))
            }
            None => "`hermes-mcp tools` lists them".into(),
        };
        Exit::usage(format!("'{target}' is not of the form SERVER.TOOL")).with_hint(Some(hint))
    })
}

/// `server` is what the user typed before the tool's name.
pub fn find<'a>(config: &Config, tools: &'a Tools, server: &str, name: &str) -> Result<&'a Tool, Exit> {
    tools.iter().find(|tool| tool.raw_name() == name).ok_or_else(|| {
        let filtering = config.servers().find(|server| !server.filter.allows(name));
        let hint = match (suggest(name, tools.iter().map(Tool::raw_name)), filtering) {
            (Some(near), _) => format!("did you mean '{server}{near}'?"),
            (None, Some(entry)) => {
                format!("the filter would hide it; see `hermes-mcp configure {}`", output::word(&entry.name))
            }
            (None, None) => "`hermes-mcp tools` lists them".into(),
        };
        Exit::new(Status::Usage, "unknown_tool", format!("there is no tool '{server}{name}'"))
            .with_hint(Some(hint))
    })
}
