//! The entries by which clients start hermes-mcp.

use futures_util::future::join_all;
use hermes_mcp::internal::config::names_our_program;
use hermes_mcp::{Config, Tool};

use super::{Finding, Level};
use crate::cli::Options;
use crate::clients::entry::ClientEntry;
use crate::clients::{Scope, executable, installation};
use crate::exit::Exit;
use crate::support::trial;
use crate::terminal::output::{counted, word};

/// Those that are turned on: all that start a gateway or a wrapped server, or the wrapped ones of this name.
pub fn entries(name: Option<&str>, options: &Options) -> Vec<ClientEntry> {
    let is_meant = |entry: &ClientEntry| match name {
        Some(name) => entry.is_wrapped() && entry.server.name == name,
        None => entry.is_wrapped() || entry.server.is_gateway(),
    };
    ClientEntry::all(options)
        .into_iter()
        .filter(|entry| is_meant(entry) && !entry.server.is_disabled())
        .collect()
}

/// A project's file may be a stranger's, so its servers are started only if one `is_named`.
/// It gives the tools that were listed on the way, too.
pub async fn check(
    entries: &[ClientEntry],
    is_named: bool,
    options: &Options,
) -> Result<(Vec<Finding>, Vec<Tool>), Exit> {
    let mut tools = vec![Vec::new(); entries.len()];
    let checks = entries.iter().zip(&mut tools);
    let checks =
        checks.map(|(entry, tools)| check_one(entry, is_named || !entry.is_portable, tools, options));
    let mut findings = Vec::new();
    for (entry, found) in entries.iter().zip(join_all(checks).await) {
        findings.extend(found?.into_iter().map(|finding| finding.about(&*entry.server.name)));
    }
    Ok((findings, tools.concat()))
}

async fn check_one(
    entry: &ClientEntry,
    may_start: bool,
    listed: &mut Vec<Tool>,
    options: &Options,
) -> Result<Vec<Finding>, Exit> {
    let (empty, scope) = (options.for_client()?, Scope::new(entry.server.project.is_some(), options)?);
    let label = format!("{} in {} ({})", entry.server.name, entry.client.title(), scope.show(&entry.file));
    let verb = if entry.is_wrapped() { "wrap" } else { "connect" };
    let again = format!("run `hermes-mcp {verb} {}{}` again", entry.client.id(), scope.flags(options));
    let mut findings = Vec::from_iter(stale_executable(entry, &empty, &label, &again));

    let config = match entry.config(options) {
        Ok(config) => config,
        // It goes through a shell, or has variables that only its client can fill in.
        Err(_) if !entry.is_wrapped() => return Ok(findings),
        Err(exit) => {
            let message = format!("{label}: {}", exit.message());
            findings.push(Finding::new(Level::Warning, "clients", message, "check its entry in an editor"));
            return Ok(findings);
        }
    };
    if let Some(why) = entry.path(&empty).and_then(|path| executable::staleness(&path, &config)) {
        let fix = if entry.is_wrapped() { "change or remove `PATH` in its entry".into() } else { again };
        // If that keeps a wrapped server from starting, the trial below says so.
        let level = if entry.is_wrapped() && may_start { Level::Warning } else { Level::Error };
        findings.push(Finding::new(level, "clients", format!("{label}: its `PATH` {why}"), fix));
    }
    if entry.is_wrapped() && may_start {
        let logs = format!("`hermes-mcp logs {}` has what it wrote", word(&entry.server.name));
        findings.extend(trial::tools_of(&config).await?.map_or_else(
            |error| {
                let fix = error.hint().map_or(logs, Into::into);
                Some(Finding::new(Level::Error, "connection", format!("{label}: {error}"), fix))
            },
            |tools| {
                *listed = tools;
                Some(Finding::ok(
                    "connection",
                    format!("{label}: wrapped, {}", counted(listed.len(), "tool")),
                ))
            },
        ));
    } else if findings.is_empty() {
        let what =
            if entry.is_wrapped() { "wrapped; name it to have it started" } else { "starts the gateway" };
        findings.push(Finding::ok("clients", format!("{label}: {what}")));
    }
    Ok(findings)
}

fn stale_executable(entry: &ClientEntry, empty: &Config, label: &str, again: &str) -> Option<Finding> {
    let resolved = entry.server.resolved(empty);
    let command = resolved["command"].as_str()?;
    Some(match executable::find(command, entry.path(empty).as_deref()) {
        None if command.contains(std::path::is_separator) => Finding::new(
            Level::Error,
            "clients",
            format!("{label}: it starts {command}, which is gone"),
            again,
        ),
        None => {
            let message = format!("{label}: it starts `{command}`, which is not on PATH");
            Finding::new(Level::Error, "clients", message, "put the folder of hermes-mcp on PATH")
        }
        Some(file) if names_our_program(&file.to_string_lossy()) && !installation::is_this_one(&file) => {
            let message = format!("{label}: it starts {}, which is not this hermes-mcp", file.display());
            Finding::new(
                Level::Warning,
                "clients",
                message,
                format!("if that is an old one, delete it and {again}"),
            )
        }
        Some(_) => return None,
    })
}
