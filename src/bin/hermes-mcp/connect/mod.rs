//! `connect`: puts the gateway into a client's config.

mod change;
mod desktop;
mod gateway;
mod hermes;
mod journal;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum as _};
use hermes_mcp::Config;
use hermes_mcp::config::dialect::Converted;
use serde_json::json;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::clients::Client;
use crate::support::scope::Scope;
use crate::terminal::output::{self, say};
use crate::terminal::prompt;
use change::Change;
use desktop::Trial;
use gateway::Gateway;
use journal::Journal;

pub const CLIENTS: [Client; 6] = [
    Client::ClaudeCode,
    Client::ClaudeDesktop,
    Client::Cursor,
    Client::Codex,
    Client::VsCode,
    Client::HermesAgent,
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
    #[arg(long, conflicts_with_all = ["name", "shared", "keep", "no_test", "dry_run"])]
    undo: bool,
    /// Further arguments for the gateway's `run`
    #[arg(last = true, value_name = "ARGUMENT", conflicts_with = "undo")]
    flags: Vec<String>,
}

fn client() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(CLIENTS.iter().filter_map(Client::to_possible_value))
        .try_map(|word| Client::from_str(&word, false))
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    let (client, scope) = (arguments.client, Scope::new(arguments.project, options)?);
    let journal = Journal::of(client, &scope);
    if arguments.undo {
        return journal.undo(&scope, options);
    }
    let (change, trial) = plan(&arguments, &scope, options).await?;
    let title = client.title();
    let mut backup = None;
    if change.is_empty() {
        say(options, &format!("{title} is connected already."))?;
    } else {
        change.describe(&scope).iter().try_for_each(|line| say(options, line))?;
    }
    if !change.is_empty() && !arguments.dry_run {
        if !prompt::confirm(options, "Make this change?", true).await? {
            return Err(Exit::declined());
        }
        let folder = backup.insert(journal.apply(&change)?);
        say(options, &format!("Connected. Restart {title} to use the gateway."))?;
        if !change.removed().is_empty() {
            let renew = format!("so permission rules in {title} for the old names need renewing");
            say(
                options,
                &format!("Tools are now called SERVER__TOOL, under `{}`, {renew}.", change.gateway),
            )?;
        }
        if scope.is_project {
            say(options, "The entry holds paths of this machine; think twice before you commit it.")?;
        }
        let undo = format!("hermes-mcp connect {} --undo{}", client.id(), scope.flags(options));
        say(options, &format!("Backup: {}\nTo go back: {undo}", scope.show(folder)))?;
    }
    if options.json {
        output::json(&json!({
            "client": client.id(),
            "name": change.gateway,
            "changed": backup.is_some(),
            "files": change.files().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
            "removed": change.removed(),
            "tests": trial.verdicts,
            "backup": backup.as_deref().map(|folder| folder.to_string_lossy()),
        }))?;
    }
    Ok(())
}

async fn plan(arguments: &Arguments, scope: &Scope, options: &Options) -> Result<(Change, Trial), Exit> {
    let (client, config) = (arguments.client, scope.load(options)?);
    let files = scope.files(client);
    let Some(main) = files.first() else {
        return Err(Exit::usage(format!("{} has no servers of a project's own", client.title())));
    };
    let is_moving = client == Client::HermesAgent && scope.is_our_file(main);
    let import = format!("run `hermes-mcp import{}` first", if scope.is_project { " --project" } else { "" });
    if !is_moving && files.iter().any(|file| scope.is_our_file(file)) {
        return Err(Exit::usage("the gateway cannot serve the file that starts it").with_hint(Some(import)));
    }
    if config.entries().is_empty() {
        let message = format!("there are no servers in {}", scope.show(&scope.file));
        return Err(
            Exit::new(Status::Usage, "config", message).with_hint(Some(import + ", or `hermes-mcp add`"))
        );
    }

    let usual_name = if scope.is_project { "hermes-project" } else { "hermes" };
    let name = arguments.name.as_deref().unwrap_or(usual_name);
    if name.is_empty()
        || name.len() > 24
        || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    {
        return Err(Exit::usage("--name takes 1 to 24 letters, digits, `-` and `_`"));
    }
    let mut theirs = Vec::new();
    for file in &files {
        let servers = scope.read(file)?.servers.into_iter();
        theirs.extend(
            servers.filter(|it| it.project.is_some() == scope.is_project).map(|it| (file.clone(), it)),
        );
    }
    let is_connected = theirs.iter().any(|(file, it)| file == main && it.name == name && it.is_gateway());
    theirs.retain(|(_, server)| !server.is_gateway());

    let mut change = Change::new(name);
    let trial =
        if arguments.no_test { Trial::skipped(&config) } else { Trial::run(client, scope, options).await? };
    if is_moving {
        hermes::move_servers(&mut change, scope)?;
    } else if !arguments.keep {
        take_out(&mut change, &theirs, &trial, &config, scope, options).await?;
    }
    let gateway = Gateway {
        client,
        name,
        config: &config,
        file: match change.moved() {
            Some(file) => Some(file.to_owned()),
            None => (scope.is_project || options.config.is_some() || client == Client::HermesAgent)
                .then(|| scope.file.clone()),
        },
        profile: options.profile.as_deref(),
        path: trial.path.as_deref(),
        flags: arguments
            .shared
            .then(|| "--shared".into())
            .into_iter()
            .chain(arguments.flags.clone())
            .collect(),
    };
    change.add_gateway(main, gateway.section(), gateway.entry()?, is_connected)?;
    Ok((change, trial))
}

/// Only a server that worked through the gateway leaves the client.
async fn take_out(
    change: &mut Change,
    theirs: &[(PathBuf, Converted)],
    trial: &Trial,
    config: &Config,
    scope: &Scope,
    options: &Options,
) -> Result<(), Exit> {
    let ours = scope.read(&scope.file)?.servers;
    let working = ours.iter().filter(|server| trial.working.contains(&server.name));
    let working: Vec<_> = working.map(|server| server.identity(config)).collect();
    let (served, others): (Vec<_>, Vec<_>) =
        theirs.iter().partition(|(_, server)| working.contains(&server.identity(config)));
    let names = |servers: &[&(PathBuf, Converted)]| {
        servers.iter().map(|(_, server)| server.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    if !others.is_empty() {
        say(options, &format!("Left in the client, as the gateway does not run them: {}", names(&others)))?;
    }
    let question = format!("Take out of the client what the gateway now runs ({})?", names(&served));
    if !served.is_empty() && (!prompt::can_ask(options) || prompt::offer(options, &question, true).await?) {
        served.iter().try_for_each(|(file, server)| change.remove(file, &server.path))?;
    }
    Ok(())
}
