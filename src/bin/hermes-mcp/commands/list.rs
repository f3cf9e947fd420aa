//! `list` and `get`: what the config says. Neither connects.

use clap::Args;
use hermes_mcp::Config;
use hermes_mcp::internal::config::{EntryState, ManagedEntry, ServerEntry, ToolFilter, edit};
use serde_json::{Value, json};

use crate::cli::Options;
use crate::clients::entry;
use crate::exit::Exit;
use crate::support::{managed, redacted_entry};
use crate::terminal::output;
use crate::terminal::table::Table;

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp get github\n  hermes-mcp get github --json")]
pub struct Arguments {
    /// The server
    name: String,
}

struct Row<'a> {
    entry: &'a ServerEntry,
    written: Value,
    managed: Option<ManagedEntry<'a>>,
}

pub fn list(options: &Options) -> Result<(), Exit> {
    let config = options.load(None)?;
    let rows = rows(&config);
    if options.json {
        output::json(&rows.iter().map(Row::to_json).collect::<Vec<_>>())?;
    } else if !rows.is_empty() {
        let mut table = Table::default();
        table.add(["NAME", "STATE", "TOOLS", "TRANSPORT", "TARGET"]);
        for row in &rows {
            let tools = row.filter().to_string();
            table.add([&row.entry.name, row.state(), &tools, &row.entry.transport, &row.target()]);
        }
        table.print()?;
    }
    // The default file need not exist.
    if config.file().is_some_and(|file| file.exists()) || config.is_managed() {
        report_faults(&config);
    }
    if rows.is_empty() && !options.json {
        entry::nothing(&config, &format!("there are no servers in {}", output::file_of(&config)), options);
    }
    Ok(())
}

pub fn get(Arguments { name }: Arguments, options: &Options) -> Result<(), Exit> {
    let config = entry::own(&options.load(None)?, &name, options)?;
    for row in rows(&config) {
        let file = match &row.managed {
            Some(managed) if managed.own.is_empty() && managed.is_server() => {
                managed.file.display().to_string()
            }
            _ => output::file_of(&config),
        };
        if options.json {
            let mut json = row.to_json();
            (json["file"], json["config"]) = (file.into(), row.written);
            output::json(&json)?;
        } else {
            output::line(&format!("# {}, in {file}", row.state()))?;
            output::line(&edit::to_yaml(&name, &row.written))?;
        }
    }
    report_faults(&config);
    Ok(())
}

fn rows(config: &Config) -> Vec<Row<'_>> {
    let mut written = redacted_entry::entries(config);
    let rows = config.entries().iter();
    rows.map(|entry| Row {
        entry,
        written: written.remove(&*entry.name).unwrap_or_default().entry,
        managed: config.managed_entry(&entry.name),
    })
    .collect()
}

fn report_faults(config: &Config) {
    config.warnings().iter().for_each(|warning| output::warn(&warning.to_string()));
    for entry in config.entries() {
        if let EntryState::Blocked(reason) = &entry.state {
            output::warn(&format!("{} is blocked: {reason}", entry.name));
        }
        managed::note(config, &entry.name).inspect(|note| output::note(note));
    }
}

impl Row<'_> {
    fn state(&self) -> &'static str {
        match self.entry.state {
            EntryState::Enabled(_) => "enabled",
            EntryState::Disabled => "disabled",
            EntryState::Blocked(_) => "blocked",
        }
    }

    /// The filter in force, which may come from `defaults`; for a server that is off, the one in its entry.
    fn filter(&self) -> ToolFilter {
        match &self.entry.state {
            EntryState::Enabled(server) => server.filter.clone(),
            _ => redacted_entry::filter(self.written.get("tools")),
        }
    }

    /// The URL, or the command line.
    fn target(&self) -> String {
        if let Some(url) = self.written["url"].as_str() {
            return url.into();
        }
        let args = self.written["args"].as_array().into_iter().flatten();
        let words = [&self.written["command"]].into_iter().chain(args).filter_map(Value::as_str);
        words.collect::<Vec<_>>().join(" ")
    }

    fn to_json(&self) -> Value {
        let mut json = json!({
            "name": self.entry.name,
            "enabled": self.entry.state != EntryState::Disabled,
            "state": self.state(),
            "transport": self.entry.transport,
            "target": self.target(),
            "filter": self.filter().to_json(),
            "error": if let EntryState::Blocked(reason) = &self.entry.state { Some(reason) } else { None },
        });
        if let Some(managed) = &self.managed {
            json["managed"] = json!({"file": managed.file.display().to_string(), "keys": managed.paths()});
        }
        json
    }
}
