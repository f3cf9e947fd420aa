//! `enable` and `disable`.

use clap::Args;
use hermes_mcp::Config;
use hermes_mcp::internal::config::EntryState;
use hermes_mcp::internal::config::edit::Servers;
use serde_json::json;

use crate::cli::Options;
use crate::clients::entry;
use crate::exit::Exit;
use crate::support::managed;
use crate::terminal::output;

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp disable github slack\n  hermes-mcp enable github")]
pub struct Arguments {
    /// The servers
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

pub fn run(Arguments { names }: Arguments, enable: bool, options: &Options) -> Result<(), Exit> {
    let rows = save(&names, enable, options)?;
    if options.json {
        let row = |(name, is_changed)| json!({"name": name, "enabled": enable, "changed": is_changed});
        return Ok(output::json(&rows.into_iter().map(row).collect::<Vec<_>>())?);
    }
    let state = if enable { "enabled" } else { "disabled" };
    for (name, is_changed) in rows {
        output::line(&format!("{name} is {} {state}", if is_changed { "now" } else { "already" }))?;
    }
    Ok(())
}

/// Changes all of these servers or none, and says of each whether it had to be.
pub fn save<'a>(names: &'a [String], enable: bool, options: &Options) -> Result<Vec<(&'a str, bool)>, Exit> {
    let config = options.load(None)?;
    let mut servers = Servers::open(&config)?;
    let mut rows = Vec::new();
    for name in names {
        let is_changed = is_enabled(&entry::own(&config, name, options)?, name)? != enable;
        if is_changed {
            switch(&mut servers, name, enable)?;
        }
        if is_enabled(&servers.preview(&[])?, name)? != enable {
            managed::require_free(&config, name, managed::SWITCH)?;
            return Err(Exit::by_hand(&config, name));
        }
        rows.push((name.as_str(), is_changed));
    }
    servers.save()?;

    for entry in
        servers.preview(&[])?.entries().iter().filter(|it| names.iter().any(|name| *name == *it.name))
    {
        if let EntryState::Blocked(reason) = &entry.state {
            output::warn(&format!("{} cannot start: {reason}", entry.name));
        }
    }
    Ok(rows)
}

/// Uses whichever of the two keys the entry has, and both if it has both.
fn switch(servers: &mut Servers, name: &str, enable: bool) -> Result<(), Exit> {
    let has = |key| servers.get(name, &[key]).is_some();
    let (has_enabled, has_disabled) = (has("enabled"), has("disabled"));
    if has_disabled {
        servers.set(name, &["disabled"], !enable)?;
    }
    if has_enabled || !has_disabled {
        servers.set(name, &["enabled"], enable)?;
    }
    Ok(())
}

fn is_enabled(config: &Config, name: &str) -> Result<bool, Exit> {
    Ok(config.only(name)?.entries().iter().all(|entry| entry.state != EntryState::Disabled))
}
