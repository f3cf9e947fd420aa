//! Turning single tools on and off, and leaving the others as they are.

use hermes_mcp::Config;
use hermes_mcp::internal::config::ToolFilter;
use hermes_mcp::internal::config::edit::Servers;

use super::managed;
use crate::cli::Options;
use crate::exit::{Exit, require_usable};
use crate::terminal::output;

/// The command that turns these tools off.
pub fn command(server: &str, tools: &[&str]) -> String {
    // These would split the name, be trimmed from it, turn it into an exception or not survive the terminal.
    let is_awkward = |character: char| {
        ",!".contains(character) || !character.is_ascii_graphic() && !character.is_alphanumeric()
    };
    let names: Vec<_> = tools.iter().map(|tool| literal(tool).replace(is_awkward, "?")).collect();
    format!("hermes-mcp configure {} --off={}", output::word(server), output::word(&names.join(",")))
}

/// A glob that matches only this name.
pub fn literal(name: &str) -> String {
    name.chars().map(|it| if "*?[".contains(it) { format!("[{it}]") } else { it.into() }).collect()
}

/// Saves the change, and says whether there was one. Each of `tools` is a glob.
pub fn switch(server: &str, tools: &[String], is_on: bool, options: &Options) -> Result<bool, Exit> {
    let config = options.load(None)?;
    let own = config.only(server)?;
    managed::require_free(&config, server, managed::FILTER)?;
    require_usable(&own)?;
    let mut servers = Servers::open(&config)?;
    write(&mut servers, server, &filter_of(&own).switched(tools, is_on))?;
    servers.save()?;
    Ok(servers.is_changed())
}

/// Leaves the other keys under `tools` alone.
pub fn write(servers: &mut Servers, name: &str, filter: &ToolFilter) -> Result<(), Exit> {
    if servers.get(name, &["tools"]).is_some_and(|shorthand| !shorthand.is_object()) {
        servers.set(name, &["tools"], serde_json::json!({}))?;
    }
    let wanted = filter.to_json();
    for key in ["include", "exclude"] {
        wanted.get(key).map(|names| servers.set(name, &["tools", key], names.clone())).transpose()?;
    }
    for key in ["include", "exclude"].into_iter().filter(|key| wanted.get(key).is_none()) {
        servers.remove(name, &["tools", key])?;
    }
    if servers.get(name, &["tools"]) == Some(&serde_json::json!({})) {
        servers.remove(name, &["tools"])?;
    }
    if wanted.is_null() && filter_of(&servers.preview(&[])?.only(name)?) != ToolFilter::default() {
        // What is left comes from `defaults`.
        servers.set(name, &["tools", "include"], ["*"])?;
    }
    Ok(())
}

fn filter_of(own: &Config) -> ToolFilter {
    own.servers().next().map(|server| server.filter.clone()).unwrap_or_default()
}
