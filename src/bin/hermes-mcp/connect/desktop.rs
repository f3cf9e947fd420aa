//! Starts the servers as the client's gateway will: with a desktop's bare `PATH`, and none of the shell's
//! variables.

use std::env;
use std::ffi::OsString;

use hermes_mcp::Config;
use hermes_mcp::config::Launch;
use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::cli::Options;
use crate::exit::Exit;
use crate::support::clients::Client;
use crate::support::scope::Scope;
use crate::support::trial;
use crate::terminal::output::say;

const BARE_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

pub struct Trial {
    pub working: Vec<String>,
    /// The `PATH` that the gateway must be given, if the bare one will not do.
    pub path: Option<String>,
    /// For `--json`.
    pub verdicts: Vec<Value>,
}

impl Trial {
    /// Takes every enabled server to work, and only looks for its command.
    pub fn skipped(config: &Config) -> Self {
        let is_hidden = |launch: &Launch| match launch {
            Launch::Stdio(stdio) => {
                which::which_in(&stdio.command, Some(BARE_PATH), "/").is_err()
                    && which::which(&stdio.command).is_ok()
            }
            Launch::Remote(_) => false,
        };
        Self {
            working: launches(config).map(|(name, _)| name.into()).collect(),
            path: launches(config).any(|(_, launch)| is_hidden(launch)).then(shell_path),
            verdicts: Vec::new(),
        }
    }

    pub async fn run(client: Client, scope: &Scope, options: &Options) -> Result<Self, Exit> {
        let in_shell = scope.load(options)?;
        let load = |path: &str| {
            // Claude Code starts in a shell and passes all of that on. The others do not do both.
            let inherited = &in_shell.surroundings().inherited;
            let kept = env::vars_os().filter(|(name, _)| {
                client == Client::ClaudeCode || name == "HERMES_HOME" || inherited.contains_key(name)
            });
            let variables = kept.chain([(OsString::from("PATH"), path.into())]);
            options.loader().environment(variables).file(&scope.file).load()
        };
        let (bare, shell_path) = (load(BARE_PATH)?, shell_path());
        let with_path = load(&shell_path)?;
        let launch_of = |config, name: &str| launches(config).find(|(own, _)| *own == name).map(|(_, it)| it);
        // Going by what is left once `PATH` is the same, in case an entry refers to that.
        let same_path = load(&env::var("PATH").unwrap_or_default())?;
        let needs_shell = |name: &str| launch_of(&in_shell, name) != launch_of(&same_path, name);

        let mut reports = trial::reports(&bare).await?;
        let may_need_path = |name: &str| {
            matches!(launch_of(&bare, name), Some(Launch::Stdio(_)))
                && reports.iter().any(|report| report.server == name && report.tools.is_err())
        };
        let mut rescued = Vec::new();
        for retried in trial::reports(&with_path.among(may_need_path)).await? {
            if let Some(report) = reports.iter_mut().find(|report| report.server == retried.server) {
                rescued.extend(retried.tools.is_ok().then(|| retried.server.clone()));
                *report = retried;
            }
        }

        if !rescued.is_empty() {
            let names = rescued.join(", ");
            say(
                options,
                &format!("The gateway gets this shell's PATH, as a desktop's PATH will not do for: {names}"),
            )?;
        }

        let (mut working, mut verdicts) = (Vec::new(), Vec::new());
        for report in reports {
            let name = &report.server;
            if needs_shell(name) {
                let error = format!(
                    "{name} takes variables from this shell, which {} may not pass on",
                    client.title()
                );
                let hint = format!("set them in {}", scope.show(&scope.dotenv_file));
                say(options, &format!("  FAIL   {error}\n         {hint}"))?;
                verdicts
                    .push(json!({"name": name, "ok": false, "error": error, "code": "config", "hint": hint}));
            } else {
                trial::announce(&report, options)?;
                verdicts.push(trial::verdict(name, report.tools.as_ref().err()));
                working.extend(report.tools.is_ok().then_some(report.server));
            }
        }
        Ok(Self { working, verdicts, path: (!rescued.is_empty()).then_some(shell_path) })
    }
}

fn launches(config: &Config) -> impl Iterator<Item = (&str, &Launch)> {
    config.servers().map(|server| (&*server.name, &server.launch))
}

/// Without the folders that mean nothing from elsewhere.
fn shell_path() -> String {
    let path = format!("{}:{BARE_PATH}", env::var("PATH").unwrap_or_default());
    let folders: IndexSet<_> = path.split(':').filter(|folder| folder.starts_with('/')).collect();
    Vec::from_iter(folders).join(":")
}
