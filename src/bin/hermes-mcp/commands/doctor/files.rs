//! What can be found out without starting a server.

use std::fs;
use std::path::Path;

use hermes_mcp::Config;
use hermes_mcp::internal::auth::Store;
use hermes_mcp::internal::config::EntryState;
use hermes_mcp::internal::sys::disk;

use super::{Finding, Level};
use crate::support::history;
use crate::support::{managed, redacted_entry};
use crate::terminal::output;
use hermes_mcp::internal::config::OWN_FILE;
use hermes_mcp::internal::config::edit::Draft;
use hermes_mcp::internal::observe::history::reader::Reader;

const OTHERS_READ: u32 = 0o044;
const OTHERS_WRITE: u32 = 0o022;
/// Many systems give each user a group of their own, and make new files writable for it.
const ANYONE_WRITES: u32 = 0o002;

pub fn config(config: &Config) -> Vec<Finding> {
    let (file, entries) = (output::file_of(config), config.entries());
    let disabled = entries.iter().filter(|entry| entry.state == EntryState::Disabled).count();
    let mut findings = vec![match (entries.len(), disabled) {
        (0, _) => {
            Finding::new(Level::Warning, "config", format!("{file} has no servers"), output::GET_STARTED)
        }
        (all, 0) => Finding::ok("config", format!("{file}: {}", output::counted(all, "server"))),
        (all, _) => {
            Finding::ok("config", format!("{file}: {}, {disabled} disabled", output::counted(all, "server")))
        }
    }];
    findings.extend(managed_notes(config).into_iter().chain(shadowed_settings(config)));
    for warning in config.warnings() {
        let message = warning.to_string();
        if !warning.says_no_servers() {
            findings.push(fault(config, Level::Warning, &message).about(warning.server()));
        }
    }
    for entry in entries {
        if let EntryState::Blocked(reason) = &entry.state {
            let message = format!("{} is blocked: {reason}", entry.name);
            findings.push(fault(config, Level::Error, &message).about(&*entry.name));
        }
    }
    findings
}

/// Beside `mcp-servers.yaml`, no gateway reads `config.yaml`.
fn shadowed_settings(config: &Config) -> Option<Finding> {
    let other = config.file().filter(|file| file.ends_with(OWN_FILE))?.with_file_name("config.yaml");
    Draft::open(&other).ok()?.get(&["hermes_mcp"])?;
    let message =
        format!("`hermes_mcp` in {} is not read by gateways, nor are any rules in it", other.display());
    Some(Finding::new(Level::Warning, "config", message, format!("move it to {OWN_FILE}")))
}

pub fn history(config: &Config) -> Vec<Finding> {
    let fault = history::read(config.home(), Reader::last_id).err().map(|exit| exit.message().to_owned());
    let fix = "`hermes-mcp history clear` starts it anew";
    fault
        .into_iter()
        .chain(history::losses(config.home()))
        .map(|it| Finding::new(Level::Warning, "history", it, fix))
        .collect()
}

fn managed_notes(config: &Config) -> Vec<Finding> {
    let note = |message| Finding { level: Level::Note, ..Finding::ok("managed", message) };
    let of_server = |name: &str| Some(note(managed::note(config, name)?).about(name));
    let mut notes: Vec<_> = config.entries().iter().filter_map(|entry| of_server(&entry.name)).collect();
    let variables = config.managed_variables().join(", ");
    if let Some(folder) = config.managed_folder().filter(|_| !variables.is_empty()) {
        notes.push(note(format!(
            "the administrator's {} wins for {variables}",
            folder.join(".env").display()
        )));
    }
    notes
}

/// The loader's messages have the form `what is wrong; what to do about it`, where there is more to say
/// than to change the line.
fn fault(config: &Config, level: Level, message: &str) -> Finding {
    let unset = message.split_once("the variable `").and_then(|(_, rest)| rest.split_once("` is unset"));
    let advice = message.rsplit_once("; ").filter(|(_, advice)| !advice.starts_with("ignored"));
    let is_in = |folder: &Path| {
        ["config.yaml", ".env"].iter().any(|name| message.contains(&*folder.join(name).to_string_lossy()))
    };
    match (unset, advice) {
        (None, _) if config.managed_folder().is_some_and(is_in) => {
            Finding::new(level, "managed", message, managed::ASK)
        }
        (Some((name, _)), _) => {
            let fix = format!("add a line {name}=… to {}", config.dotenv_file().display());
            Finding::new(Level::Error, "variables", advice.map_or(message, |(what, _)| what), fix)
        }
        (None, Some((what, advice))) if let Some(near) = advice.strip_prefix("did you mean ") => {
            Finding::new(level, "config", what, format!("rename it to {}", near.trim_end_matches('?')))
        }
        _ => Finding::new(level, "config", message, "change or remove that in an editor"),
    }
}

pub fn permissions(config: &Config) -> Vec<Finding> {
    let tokens = Store::new(config.home(), "").folder().to_owned();
    let private = OTHERS_READ | OTHERS_WRITE;
    let mut findings = vec![
        exposed(&config.dotenv_file(), private, "holds secrets, and is open to other users", "go-rwx"),
        exposed(&tokens, private, "holds logins, and is open to other users", "-R go-rwx"),
    ];
    let mut logins: Vec<_> =
        fs::read_dir(&tokens).into_iter().flatten().flatten().map(|it| it.path()).collect();
    logins.sort();
    if findings.last().is_some_and(Option::is_none) {
        findings.extend(logins.iter().map(|file| exposed(file, private, "is not owner-only", "go-rwx")));
    }
    if let Some(file) = config.file() {
        findings.push(exposed(file, ANYONE_WRITES, "lets any user choose the commands that you run", "o-w"));
        let written = redacted_entry::entries(config);
        let names = config.entries().iter().map(|entry| &*entry.name);
        let holders: Vec<_> =
            names.filter(|name| written.get(*name).is_some_and(|it| it.has_secret)).collect();
        if !holders.is_empty() {
            let why = format!("holds secrets of {}, and is open to other users", holders.join(", "));
            findings.push(exposed(file, OTHERS_READ, &why, "go-rwx"));
        }
    }
    findings.into_iter().flatten().collect()
}

fn exposed(path: &Path, forbidden: u32, why: &str, change: &str) -> Option<Finding> {
    let (mode, fix) = (disk::mode(path).ok()?, disk::how_to_restrict(path, change));
    (mode & forbidden != 0)
        .then(|| Finding::new(Level::Warning, "permissions", format!("{} {why}", path.display()), fix))
}
