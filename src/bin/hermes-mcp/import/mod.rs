//! `import`: takes the servers of other clients into our config.

mod check;
mod plan;

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum as _};
use hermes_mcp::config::dialect::Dialect;
use hermes_mcp::config::edit::{self, Draft};
use hermes_mcp::render::redact::Redactor;
use serde_json::{Value, json};

use crate::cli::Options;
use crate::clients::{Client, Scope, say};
use crate::exit::{Exit, Status};
use crate::output::{self, counted};
use crate::table::Table;
use crate::{connect, prompt};
use plan::{Plan, Planned};

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp import
  hermes-mcp import cursor codex
  hermes-mcp import --project
  hermes-mcp import --from team/mcp.json --dry-run")]
pub struct Arguments {
    /// The clients to take servers from [default: all that are found]
    #[arg(value_name = "CLIENT")]
    clients: Vec<Client>,
    /// Take the servers of this file, in any client's dialect
    #[arg(long, value_name = "FILE", conflicts_with = "clients")]
    from: Vec<PathBuf>,
    /// Take the servers of the project in this folder, into .hermes-mcp.yaml here
    #[arg(long)]
    project: bool,
    /// Only show what would be imported
    #[arg(long)]
    dry_run: bool,
    /// Do not start the servers afterwards
    #[arg(long)]
    no_test: bool,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    let scope = Scope::new(arguments.project, options)?;
    let plan = make_plan(&arguments, &scope, options)?;
    preview(&plan, &scope, options)?;
    if plan.new.is_empty() && plan.present.is_empty() {
        let hint = "name a file with `--from FILE`, or add a server with `hermes-mcp add`";
        return Err(
            Exit::new(Status::SaidNo, "nothing_found", "found no servers to import").with_hint(Some(hint))
        );
    }

    let is_saving = !plan.new.is_empty() && !arguments.dry_run;
    let mut tests = Vec::new();
    if is_saving {
        let draft = draft(&plan, &scope)?;
        if !prompt::confirm(options, &format!("Import {}?", counted(plan.new.len(), "server")), true).await? {
            return Err(Exit::quietly(Status::SaidNo));
        }
        // First, so that a running gateway never sees a reference without its value.
        edit::set_variables(&scope.home.join(".env"), &plan.variables)?;
        draft.save()?;
        say(options, &format!("Imported {}.", counted(plan.new.len(), "server")))?;
        if arguments.no_test {
            let imported =
                scope.load(options)?.among(|name| plan.new.iter().any(|it| it.server.name == name));
            imported.warnings().iter().for_each(|warning| output::note(&format!("warning: {warning}")));
        } else {
            tests = check::servers(&plan.new, &scope, options).await?;
        }
    }
    if !arguments.dry_run {
        let client = plan.clients.iter().find(|client| connect::CLIENTS.contains(client));
        let client = client.map_or("CLIENT".into(), |client| client.id());
        say(options, &format!("Next: hermes-mcp connect {client}{}", scope.flags(options)))?;
    }
    if options.json {
        output::json(&to_json(&plan, &scope, is_saving, &tests))?;
    }
    Ok(())
}

fn make_plan(arguments: &Arguments, scope: &Scope, options: &Options) -> Result<Plan, Exit> {
    let ours = scope.read(&scope.file)?;
    if !matches!(ours.dialect, Dialect::Hermes | Dialect::Common) {
        let message =
            format!("{} is another client's file, so nothing is written to it", scope.show(&scope.file));
        return Err(
            Exit::usage(message).with_hint(Some("`--config` is where servers go; read a file with `--from`"))
        );
    }
    let mut plan = Plan::new(scope.load(options)?, ours.servers);
    for file in &arguments.from {
        let file =
            file.canonicalize().map_err(|error| Exit::usage(format!("{}: {error}", file.display())))?;
        plan.take(None, &file, scope.read(&file)?, scope);
    }
    let clients = match (arguments.clients.as_slice(), arguments.from.as_slice()) {
        ([], []) => Client::value_variants(),
        (named, _) => named,
    };
    for &client in clients {
        let mut files = scope.files(client);
        if !scope.is_project {
            // Only to say that they are there.
            let more: Vec<_> =
                scope.project_files(client).into_iter().filter(|it| !files.contains(it)).collect();
            files.extend(more);
        }
        for file in files.iter().filter(|file| !scope.is_our_file(file)) {
            match scope.read(file) {
                Ok(conversion) => plan.take(Some(client), file, conversion, scope),
                Err(error) if arguments.clients.is_empty() => plan.skipped.push(error.to_string()),
                Err(error) => return Err(error.into()),
            }
        }
    }
    plan.finish();
    Ok(plan)
}

fn draft(plan: &Plan, scope: &Scope) -> Result<Draft, Exit> {
    let mut draft = Draft::open(&scope.file)?;
    let keys = ["mcp_servers", "mcpServers", "servers"];
    let has_servers = |key: &&str| draft.get(&[key]).is_some_and(Value::is_object);
    let section = keys.into_iter().find(has_servers).unwrap_or("mcp_servers");
    for Planned { server, .. } in &plan.new {
        // In safe mode the config shows no servers, and so the plan knows of none.
        if draft.get(&[section, &server.name]).is_some() {
            return Err(Exit::usage(format!("{} has another `{}`", scope.show(&scope.file), server.name)));
        }
        draft.set(&[section, &server.name], server.entry.clone())?;
    }
    Ok(draft)
}

fn preview(plan: &Plan, scope: &Scope, options: &Options) -> io::Result<()> {
    let list = |title: &str, lines: &[String]| {
        if lines.is_empty() {
            return Ok(());
        }
        say(options, title)?;
        lines.iter().try_for_each(|line| say(options, &format!("  {line}")))?;
        say(options, "")
    };
    // In full, even if it wraps: these commands are about to be run.
    let mut table = Table::default();
    for Planned { server, sources, .. } in &plan.new {
        let state = if server.is_disabled() { " (disabled)" } else { "" };
        table.add([format!("{}{state}", server.name), sources.join(", "), String::new()]);
    }
    let rows = table.lines().into_iter().zip(&plan.new).flat_map(|(row, Planned { server, .. })| {
        let url = server.entry.get("url").and_then(Value::as_str);
        let target = url.map_or_else(|| server.words().join(" "), String::from);
        let target = Redactor::default().redact(&target).replace('\n', " ");
        let notes = server.notes.iter().map(|note| format!("    note: {note}"));
        [row, format!("    {target}")].into_iter().chain(notes)
    });
    list(&format!("To add to {}:", scope.show(&scope.file)), &rows.collect::<Vec<_>>())?;
    let names: Vec<_> = plan.variables.iter().map(|(name, _)| name.clone()).collect();
    list(&format!("Secrets to keep in {}:", scope.show(&scope.home.join(".env"))), &names)?;
    list("Already there:", &plan.present)?;
    list("Not imported:", &plan.skipped)
}

fn to_json(plan: &Plan, scope: &Scope, is_saved: bool, tests: &[Value]) -> Value {
    let server = |Planned { server, sources, .. }: &Planned| json!({"name": server.name, "from": sources, "enabled": !server.is_disabled(), "notes": server.notes});
    json!({
        "file": scope.file.to_string_lossy(),
        "saved": is_saved,
        "servers": plan.new.iter().map(server).collect::<Vec<_>>(),
        "secrets": plan.variables.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        "present": plan.present,
        "skipped": plan.skipped,
        "tests": tests,
    })
}
