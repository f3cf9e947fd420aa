//! Starts the servers as the client's gateway will: with a desktop's bare `PATH`, and none of the shell's
//! variables.

use std::env;
use std::ffi::OsString;
use std::sync::Arc;

use hermes_mcp::config::{Launch, Standing};
use hermes_mcp::hub::probe;
use hermes_mcp::{Config, Json, ProbeReport};
use indexmap::IndexSet;
use serde_json::json;
use tokio::sync::SetOnce;

use crate::cli::Options;
use crate::clients::{Client, Scope, say};
use crate::exit::Exit;
use crate::output::counted;

const BARE_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

pub struct Trial {
    pub working: Vec<String>,
    /// The `PATH` that the gateway must be given, if the bare one will not do.
    pub path: Option<String>,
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

        let mut reports = attempt(&bare).await;
        let may_need_path = |name: &str| {
            matches!(launch_of(&bare, name), Some(Launch::Stdio(_)))
                && reports.iter().any(|report| report.server == name && report.tools.is_err())
        };
        let mut path = None;
        for retried in attempt(&with_path.among(may_need_path)).await {
            if let Some(report) = reports.iter_mut().find(|report| report.server == retried.server) {
                if retried.tools.is_ok() {
                    let name = &retried.server;
                    say(
                        options,
                        &format!(
                            "{name} does not start with a desktop's PATH; the gateway gets this shell's."
                        ),
                    )?;
                    path = Some(shell_path.clone());
                }
                *report = retried;
            }
        }

        let mut working = Vec::new();
        for ProbeReport { server, tools, .. } in reports {
            match tools {
                _ if needs_shell(&server) => {
                    let (client, file) = (client.title(), scope.show(&scope.home.join(".env")));
                    let why = format!("takes variables from this shell, which {client} may not pass on");
                    say(options, &format!("  FAIL   {server} {why}; set them in {file}"))?;
                }
                Ok(tools) => {
                    say(options, &format!("  ok     {server}: {}", counted(tools.len(), "tool")))?;
                    working.push(server);
                }
                Err(error) => {
                    say(options, &format!("  FAIL   {error}"))?;
                    error.hint().iter().try_for_each(|hint| say(options, &format!("         {hint}")))?;
                }
            }
        }
        Ok(Self { working, path })
    }
}

async fn attempt(config: &Config) -> Vec<ProbeReport> {
    probe(config, Arc::new(SetOnce::from(Json::from(json!({}))))).await
}

fn launches(config: &Config) -> impl Iterator<Item = (&str, &Launch)> {
    config.entries().iter().filter_map(|entry| match &entry.standing {
        Standing::Enabled(server) => Some((&*entry.name, &server.launch)),
        _ => None,
    })
}

/// Without the folders that mean nothing from elsewhere.
fn shell_path() -> String {
    let path = format!("{}:{BARE_PATH}", env::var("PATH").unwrap_or_default());
    let folders: IndexSet<_> = path.split(':').filter(|folder| folder.starts_with('/')).collect();
    Vec::from_iter(folders).join(":")
}
