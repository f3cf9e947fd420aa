//! Turning single tools on and off, and leaving the others as they are.

use hermes_mcp::Config;
use hermes_mcp::internal::config::ToolFilter;
use hermes_mcp::internal::config::edit::{Draft, Servers};
use hermes_mcp::internal::config::rules::Verdict;
use hermes_mcp::internal::util::Glob;
use serde_json::{Value, json};

use super::managed;
use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::{Exit, require_usable};
use crate::terminal::output;

/// The command that turns these tools off.
pub fn command(server: &str, tools: &[&str]) -> String {
    // These would split the name, be trimmed from it, turn it into an exception or not survive the terminal.
    let is_awkward = |character: char| {
        ",!".contains(character) || !character.is_ascii_graphic() && !character.is_alphanumeric()
    };
    let names: Vec<_> = tools.iter().map(|tool| Glob::escape(tool).replace(is_awkward, "?")).collect();
    format!("hermes-mcp configure {} --off={}", output::word(server), output::word(&names.join(",")))
}

/// Saves the change, and says whether there was one. Each of `tools` is a glob. A name may be both in the config and
/// wrapped, and then both change.
pub fn switch(server: &str, tools: &[String], is_on: bool, options: &Options) -> Result<bool, Exit> {
    let own = entry::load(server, options, ClientEntry::is_wrapped)?;
    let is_wrapped = own.file().is_none() || entry::wrapped(options).any(|it| it.server.name == server);
    let by_filter = own.file().is_some() && switch_by_filter(server, tools, is_on, options)?;
    let by_rule = is_wrapped && switch_by_rule(&options.load(None)?, server, tools, is_on)?;
    Ok(by_filter || by_rule)
}

pub fn switch_by_filter(
    server: &str,
    tools: &[String],
    is_on: bool,
    options: &Options,
) -> Result<bool, Exit> {
    let config = options.load(None)?;
    let own = config.only(server)?;
    managed::require_free(&config, server, managed::FILTER)?;
    require_usable(&own)?;
    let mut servers = Servers::open(&config)?;
    write(&mut servers, server, &filter_of(&own).switched(tools, is_on))?;
    servers.save()?;
    Ok(servers.is_changed())
}

/// A wrapped server's entry is its client's, and has no filter of ours.
pub fn switch_by_rule(config: &Config, server: &str, tools: &[String], is_on: bool) -> Result<bool, Exit> {
    const PATH: &[&str] = &["hermes_mcp", "rules"];
    let mut draft = Draft::open(config.file().unwrap_or(config.home()))?;
    let mut rules = match draft.get(PATH) {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(rules)) => rules.clone(),
        Some(one) => vec![one.clone()],
    };
    let before = rules.clone();
    for tool in tools {
        let rule = json!({"deny": format!("{}.{tool}", Glob::escape(server))});
        match is_on {
            true => rules.retain(|other| *other != rule),
            false => rules.extend((!rules.contains(&rule)).then_some(rule)),
        }
    }
    if rules == before {
        let denial =
            tools.iter().find_map(|tool| config.settings().rules.for_tool(server, tool).denial().cloned());
        let stays_off = |denial: Verdict| Exit::usage(format!("nothing was changed: {}", denial.reason));
        return denial
            .filter(|_| is_on)
            .map_or(Ok(false), |it| Err(stays_off(it).with_hint(Some("change that rule in an editor"))));
    }
    draft.set(PATH, rules)?;
    Ok(draft.save().map(|()| true)?)
}

/// Leaves the other keys under `tools` alone.
pub fn write(servers: &mut Servers, name: &str, filter: &ToolFilter) -> Result<(), Exit> {
    if servers.get(name, &["tools"]).is_some_and(|shorthand| !shorthand.is_object()) {
        servers.set(name, &["tools"], json!({}))?;
    }
    let wanted = filter.to_json();
    for key in ["include", "exclude"] {
        wanted.get(key).map(|names| servers.set(name, &["tools", key], names.clone())).transpose()?;
    }
    for key in ["include", "exclude"].into_iter().filter(|key| wanted.get(key).is_none()) {
        servers.remove(name, &["tools", key])?;
    }
    if servers.get(name, &["tools"]) == Some(&json!({})) {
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
