//! `doctor`: what is wrong, and how to fix it.

mod clients;
mod files;
mod providers;
mod rules;
mod sandbox;
mod servers;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::trial;
use crate::terminal::output::{self, Tone};

#[derive(Args)]
#[command(after_help = "It starts each enabled server once. The exit code is 1 if it finds an error.

Examples:
  hermes-mcp doctor
  hermes-mcp doctor github --json")]
pub struct Arguments {
    /// Check only this server
    name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    /// Matters only to some users.
    Note,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    check: &'static str,
    server: Option<String>,
    message: String,
    fix: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, message: String) -> Self {
        Self { level: Level::Ok, check, server: None, message, fix: None }
    }

    fn new(level: Level, check: &'static str, message: impl ToString, fix: impl Into<String>) -> Self {
        Self { level, check, server: None, message: message.to_string(), fix: Some(fix.into()) }
    }

    fn about<'a>(self, server: impl Into<Option<&'a str>>) -> Self {
        Self { server: server.into().map(Into::into), ..self }
    }

    fn print(&self) -> std::io::Result<()> {
        let (tone, label) = match self.level {
            Level::Ok => (Tone::Good, "ok     "),
            Level::Note => (Tone::Aside, "note   "),
            Level::Warning => (Tone::Doubtful, "warning"),
            Level::Error => (Tone::Bad, "error  "),
        };
        output::labelled(tone, label, &self.message.replace('\n', "\n        "))?;
        self.fix.iter().try_for_each(|fix| output::labelled(Tone::Aside, "        fix:", fix))
    }
}

pub async fn run(Arguments { name }: Arguments, options: &Options) -> Result<(), Exit> {
    let (mut findings, entries) = (Vec::new(), clients::entries(name.as_deref(), options));
    let (loaded, mut tools) = (options.load_all(), Vec::new());
    match loaded.clone() {
        Ok(config) => {
            let config = match name.as_deref().map(|name| config.only(name)) {
                Some(Err(_)) if !entries.is_empty() => config.among(|_| false),
                only => only.unwrap_or(Ok(config))?,
            };
            // Hermes Agent's wrapped entries are in our file too, and are checked with the other clients'.
            let is_wrapped = |name: &str| {
                entries.iter().any(|it| it.server.name == name && Some(&*it.file) == config.file())
            };
            let config = config.among(|name| !is_wrapped(name));
            if entries.is_empty() || !config.entries().is_empty() {
                findings.extend(files::config(&config));
            }
            findings.extend(files::permissions(&config).into_iter().chain(files::history(&config)));
            let providers = providers::in_use(&config, options);
            let reports = trial::reports(&config).await?;
            findings.extend(servers::check(&config, &providers, &reports));
            tools.extend(reports.into_iter().flat_map(|report| report.tools).flatten());
        }
        Err(error) => {
            let fix = error.hint().unwrap_or_else(|| "fix that in an editor".into());
            findings.push(Finding::new(Level::Error, "config", error, fix));
            findings.extend(options.without_file().iter().flat_map(files::permissions));
        }
    }
    let (of_clients, wrapped_tools) = clients::check(&entries, name.is_some(), options).await?;
    findings.extend(of_clients);
    if let (Ok(config), None) = (&loaded, &name) {
        let tools: Vec<_> = tools.iter().chain(&wrapped_tools).collect();
        let wrapped = entries.iter().filter(|entry| entry.is_wrapped()).map(|entry| &*entry.server.name);
        let servers = config.entries().iter().map(|entry| &*entry.name).chain(wrapped);
        let silent = servers.filter(|server| tools.iter().all(|tool| tool.server() != *server)).collect();
        findings.extend(rules::check(config, &rules::Known { tools, silent }));
    }
    findings.extend(loaded.iter().flat_map(|config| sandbox::check(config, name.as_deref())));

    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let (errors, warnings) = (count(Level::Error), count(Level::Warning));
    if options.json {
        output::json(&json!({"ok": errors == 0, "findings": findings}))?;
    } else {
        findings.iter().try_for_each(Finding::print)?;
        output::line(&match (errors, warnings) {
            (0, 0) => "\nAll is well.".into(),
            _ => format!("\n{}, {}.", output::counted(errors, "error"), output::counted(warnings, "warning")),
        })?;
    }
    if errors == 0 { Ok(()) } else { Err(Exit::quietly(Status::SaidNo)) }
}
