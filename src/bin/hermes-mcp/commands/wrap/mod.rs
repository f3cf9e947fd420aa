//! `wrap`: has each of a client's own entries start its server under `hermes-mcp run`.

mod plan;
mod remote;
mod shape;
mod undo;

use clap::{Args, ValueEnum as _};
use hermes_mcp::internal::config::edit::Draft;
use serde_json::{Map, Value, json};

use self::plan::Plan;
use crate::cli::{AgentFlag, Options};
use crate::clients::backup::Backups;
use crate::clients::{Client, Scope, executable, installation};
use crate::exit::{Exit, Status};
use crate::support::sandbox;
use crate::terminal::output::{self, counted, say};
use crate::terminal::prompt;

#[derive(Args)]
#[command(after_help = "Each server keeps its name, its tools' names, its rules and its environment.

Examples:
  hermes-mcp wrap
  hermes-mcp wrap claude-code codex --shared
  hermes-mcp wrap --project --dry-run
  hermes-mcp wrap --sandbox --allow-write .
  hermes-mcp wrap --undo")]
pub struct Arguments {
    /// The clients whose servers to wrap [default: all that are found]
    #[arg(value_name = "CLIENT")]
    clients: Vec<Client>,
    /// Wrap the servers of the project in this folder
    #[arg(long)]
    project: bool,
    /// Share servers with your other agents, through a daemon
    #[arg(long)]
    shared: bool,
    /// Wrap remote servers too, which then need a login with hermes-mcp
    #[arg(long)]
    remote: bool,
    #[command(flatten)]
    agent: AgentFlag,
    /// Do not start the servers to check them
    #[arg(long)]
    no_test: bool,
    /// Only show the change
    #[arg(long)]
    dry_run: bool,
    /// Take back each client's latest `wrap`
    #[arg(long, conflicts_with_all = ["shared", "agent", "remote", "no_test", "dry_run", "confinement"])]
    undo: bool,
    #[command(flatten)]
    sandbox: sandbox::Arguments,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    if options.config.is_some() {
        return Err(Exit::usage("`wrap` changes clients' own files, and takes no `--config`"));
    }
    let scope = Scope::new(arguments.project, options)?;
    let is_wanted = |client: &&Client| arguments.clients.is_empty() || arguments.clients.contains(client);
    let clients: Vec<_> = Client::value_variants().iter().filter(is_wanted).copied().collect();
    if arguments.undo {
        return undo::run(&clients, &scope, options);
    }

    arguments.agent.narrow(options.without_file()?)?;

    let mut plans = Vec::new();
    let is_found = |client: &Client| *client != Client::HermesAgent || has_hermes_agent(&scope);
    for client in clients.into_iter().filter(|client| !arguments.clients.is_empty() || is_found(client)) {
        match Plan::new(client, &arguments, &scope, options) {
            Ok(plan) if plan.is_empty() => {}
            Ok(plan) => plans.push(plan),
            // One client's broken file is no reason to leave the others alone.
            Err(exit) if arguments.clients.is_empty() => output::warn(exit.message()),
            Err(exit) => return Err(exit),
        }
    }
    if plans.is_empty() {
        let hint = match scope.is_project {
            true => "without `--project`, it wraps the servers that you have in every project",
            false => "add one to your client first; `--project` wraps those of the project in this folder",
        };
        return Err(
            Exit::new(Status::SaidNo, "nothing_found", "found no servers to wrap").with_hint(Some(hint))
        );
    }
    plans.iter().flat_map(|plan| plan.describe(&scope)).try_for_each(|line| say(options, &line))?;

    if arguments.shared && plans.iter().any(|plan| !plan.present.is_empty()) {
        say(options, "`--shared` is for what is new. To change the rest, run `wrap --undo` first.")?;
    }

    if arguments.agent.name.is_some() && plans.iter().any(|plan| !plan.present.is_empty()) {
        output::warn("`--agent` is for what is new. To change the rest, run `wrap --undo` first.");
    }

    let wanted: usize = plans.iter().map(|plan| plan.new.len()).sum();
    let is_changing = wanted > 0 && !arguments.dry_run;
    if wanted == 0 {
        say(options, "There is nothing new to wrap.")?;
    } else if is_changing {
        // Before the test, which runs commands that may have come with a project.
        if !prompt::confirm(options, &format!("Wrap {}?", counted(wanted, "server")), true).await? {
            return Err(Exit::declined());
        }
        if !arguments.no_test {
            plan::test(&mut plans, options).await?;
        }
    }
    if !arguments.dry_run && plans.iter().any(Plan::starts_us_by_path) {
        installation::keep_copy(&scope, options)?;
    }
    let outcome = if is_changing { apply(&mut plans, &arguments, &scope, options) } else { Ok(()) };
    if options.json {
        let changed = plans.iter().any(|plan| plan.backup.is_some());
        output::json(
            &json!({"changed": changed, "clients": plans.iter().map(Plan::to_json).collect::<Value>()}),
        )?;
    }
    outcome
}

/// Its config is our default one too, so that the file exists proves nothing.
fn has_hermes_agent(scope: &Scope) -> bool {
    let draft = scope.main_file(Client::HermesAgent).and_then(|file| Draft::open(&file).ok());
    let mut keys = draft.iter().filter_map(|draft| draft.get(&[])?.as_object()).flat_map(Map::keys);
    keys.any(|key| key != "mcp_servers" && key != "hermes_mcp") || executable::find("hermes", None).is_some()
}

fn apply(plans: &mut [Plan], arguments: &Arguments, scope: &Scope, options: &Options) -> Result<(), Exit> {
    let mut outcome = Ok(());
    for plan in plans.iter_mut().filter(|plan| !plan.new.is_empty()) {
        match plan.change(scope).and_then(|change| backups(plan.client, scope).apply(&change)) {
            Ok(folder) => {
                let (count, title) = (counted(plan.new.len(), "server"), plan.client.title());
                say(options, &format!("Wrapped {count} of {title}. Backup: {}", scope.show(&folder)))?;
                plan.backup = Some(folder);
            }
            Err(exit) => {
                output::complain(exit.message(), None);
                outcome = Err(Exit::quietly(exit.status));
            }
        }
    }
    if plans.iter().all(|plan| plan.backup.is_none()) {
        say(options, "Nothing was changed.")?;
        return outcome.and(Err(Exit::quietly(Status::SaidNo)));
    }
    if plans.iter().flat_map(|plan| &plan.new).any(|planned| planned.entry.is_portable) {
        scope.warn_if_not_on_path();
        say(options, "Whoever else uses this project's files needs `hermes-mcp` on their PATH.")?;
    }
    let named: String = arguments.clients.iter().map(|client| format!(" {}", client.id())).collect();
    say(options, "Restart your agent. `hermes-mcp status` then shows its servers.")?;
    say(options, &format!("To go back: hermes-mcp wrap{named} --undo{}", scope.flags(options)))?;
    outcome
}

fn backups(client: Client, scope: &Scope) -> Backups {
    Backups::named(&format!("wrap-{}", client.id()), scope)
}
