//! `connect`: puts the gateway into a client's config.

mod carry;
mod describe;
mod gateway;
mod hermes;
mod plan;
mod trial;
mod undo;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum as _};
use serde_json::json;

use crate::cli::{AgentFlag, Options};
use crate::clients::backup::Backups;
use crate::clients::{Client, Scope, installation};
use crate::exit::Exit;
use crate::terminal::output::{self, say};
use crate::terminal::prompt;

pub const CLIENTS: [Client; 8] = [
    Client::ClaudeCode,
    Client::ClaudeDesktop,
    Client::Cursor,
    Client::Codex,
    Client::VsCode,
    Client::HermesAgent,
    Client::Gemini,
    Client::Opencode,
];

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp connect claude-code
  hermes-mcp connect claude-desktop --shared
  hermes-mcp connect cursor --project
  hermes-mcp connect codex --undo")]
pub struct Arguments {
    /// The client that is to use the gateway
    #[arg(value_parser = client())]
    client: Client,
    /// Connect the project in this folder, with the servers of its .hermes-mcp.yaml
    #[arg(long)]
    project: bool,
    /// What the client calls the gateway [default: hermes, or for a project hermes-project]
    #[arg(long)]
    name: Option<String>,
    /// Share servers with your other agents, through a daemon
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    agent: AgentFlag,
    /// Leave the client's own servers in its config
    #[arg(long)]
    keep: bool,
    /// Do not start the servers to check them
    #[arg(long)]
    no_test: bool,
    /// Only show the change
    #[arg(long)]
    dry_run: bool,
    /// Take back the latest `connect` of this client
    #[arg(long, conflicts_with_all = ["name", "shared", "agent", "keep", "no_test", "dry_run"])]
    undo: bool,
    /// Further arguments for the gateway's `run`
    #[arg(last = true, value_name = "ARGUMENT", conflicts_with = "undo")]
    flags: Vec<String>,
}

fn client() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(CLIENTS.iter().filter_map(Client::to_possible_value))
        .try_map(|word| Client::from_str(&word, false))
}

impl Arguments {
    fn name(&self) -> Result<&str, Exit> {
        let name = self.name.as_deref().unwrap_or(if self.project { "hermes-project" } else { "hermes" });
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        match (1..=24).contains(&name.len()) && is_plain {
            true => Ok(name),
            false => Err(Exit::usage("--name takes 1 to 24 letters, digits, `-` and `_`")),
        }
    }
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    let (client, scope) = (arguments.client, Scope::new(arguments.project, options)?);
    let backups = Backups::named(&client.id(), &scope);
    if arguments.undo {
        return undo::run(client, &backups, &scope, options);
    }
    let (change, trial) = plan::make(&arguments, &scope, options).await?;
    let (title, name, removed) = (client.title(), arguments.name()?, describe::removed(&change));
    let mut backup = None;
    if change.is_empty() {
        say(options, &format!("{title} is connected already."))?;
    } else {
        describe::lines(&change, &scope).iter().try_for_each(|line| say(options, line))?;
    }
    if !removed.is_empty() {
        say(options, &format!("Tools will be called SERVER__TOOL, under `{name}`."))?;
        if matches!(client, Client::ClaudeDesktop | Client::Cursor | Client::VsCode) {
            let warning = format!("What you chose for single tools in {title}'s own window cannot be read");
            say(options, &format!("{warning}, and must be chosen again. `hermes-mcp wrap` keeps it."))?;
        }
    }
    let is_changing = !change.is_empty() && !arguments.dry_run;
    if is_changing && !prompt::confirm(options, "Make this change?", true).await? {
        return Err(Exit::declined());
    }
    if !arguments.dry_run && !scope.is_project {
        installation::keep_copy(&scope, options)?;
    }
    if is_changing {
        let folder = backup.insert(backups.apply(&change)?);
        say(options, &format!("Connected. Restart {title} to use the gateway."))?;
        scope.warn_if_not_on_path();
        let undo = format!("hermes-mcp connect {} --undo{}", client.id(), scope.flags(options));
        say(options, &format!("Backup: {}\nTo go back: {undo}", scope.show(folder)))?;
    }
    if options.json {
        output::json(&json!({
            "client": client.id(),
            "name": name,
            "changed": backup.is_some(),
            "files": change.files(),
            "removed": removed,
            "tests": trial.verdicts,
            "backup": backup.as_deref().map(|folder| folder.to_string_lossy()),
        }))?;
    }
    Ok(())
}
