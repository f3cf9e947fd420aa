//! `history`: the calls that the gateways have recorded.

use std::path::Path;
use std::time::Duration;

use clap::{Args, Subcommand};
use hermes_mcp::Json;
use hermes_mcp::internal::observe::history as store;
use hermes_mcp::internal::observe::history::reader::{Call, CallDetails, Filter};
use jiff::Timestamp;
use serde_json::json;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::{history, time};
use crate::terminal::table::Table;
use crate::terminal::{output, prompt};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp history --failed --since 2h
  hermes-mcp history --agent claude-code --tool 'github.create_*'
  hermes-mcp history -f
  hermes-mcp history show 412")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only calls to this server. Each name may be a glob
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only calls of this tool
    #[arg(long, value_name = "[SERVER.]TOOL")]
    tool: Option<String>,
    /// Only calls by this agent or client
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only calls that failed
    #[arg(long)]
    failed: bool,
    /// Only calls since then: 30m, 2d, 14:00, today, 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = time::since)]
    since: Option<Timestamp>,
    /// How many of the last calls to show
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
    count: usize,
    /// Keep printing calls as they end, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show one call in full
    Show {
        /// As `hermes-mcp history` lists it
        id: i64,
    },
    /// Delete every record
    Clear,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    let Arguments { action, server, tool, agent, failed, since, count, follow } = arguments;
    let home = &options.without_file()?.home().to_owned();
    let filter = Filter { server, tool, agent, only_failed: failed, since, ..Filter::default() };
    if action.is_some() && (filter != Filter::default() || follow) {
        return Err(Exit::usage(
            "`show` and `clear` take no filter and no `-f`; `clear` deletes every record",
        ));
    }
    if action.is_none() {
        history::losses(home).iter().for_each(|loss| output::warn(loss));
    }
    match action {
        Some(Action::Show { id }) => show(home, id, options),
        Some(Action::Clear) => clear(home, options).await,
        None if follow => keep_printing(home, filter, count, options).await,
        None => list(home, &filter, count, options),
    }
}

fn list(home: &Path, filter: &Filter, count: usize, options: &Options) -> Result<(), Exit> {
    let found = history::read(home, |reader| Ok((reader.calls(filter, count)?, reader.last_id()?)))?;
    let (calls, last_id) = found.unwrap_or_default();
    match (calls.is_empty(), last_id) {
        (true, 0) => history::explain_emptiness(options),
        (true, _) => output::note("no recorded call matches"),
        (false, _) => {}
    }
    Ok(if options.json { output::json(&calls) } else { print(&calls, true) }?)
}

async fn keep_printing(
    home: &Path,
    mut filter: Filter,
    mut count: usize,
    options: &Options,
) -> Result<(), Exit> {
    let mut has_printed = false;
    loop {
        let found = history::read(home, |reader| {
            let last_id = reader.last_id()?;
            // The ids begin anew if the database does.
            let after = filter.after.filter(|&seen| seen <= last_id);
            Ok((
                reader.calls(&Filter { after, before: Some(last_id + 1), ..filter.clone() }, count)?,
                last_id,
            ))
        })?;
        let (calls, last_id) = found.unwrap_or_default();
        if options.json {
            calls.iter().try_for_each(output::json_line)
        } else {
            print(&calls, !has_printed)
        }?;
        (filter.after, count, has_printed) = (Some(last_id), usize::MAX, has_printed || !calls.is_empty());
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
}

fn print(calls: &[Call], with_heading: bool) -> std::io::Result<()> {
    let mut table = Table::with_least_widths(&[5, 19, 16, 7, 15]);
    if with_heading && !calls.is_empty() {
        table.add(["ID", "TIME", "AGENT", "TOOK", "OUTCOME", "TOOL"]);
    }
    for call @ Call { id, time, agent, outcome, duration_ms, .. } in calls {
        let (agent, took) = (agent.as_deref().unwrap_or("-"), time::duration(*duration_ms));
        table.add([&id.to_string(), &time::local(*time), agent, &took, outcome, &tool_of(call)]);
    }
    table.print()
}

fn tool_of(Call { server, tool, .. }: &Call) -> String {
    server.as_ref().map_or_else(|| tool.clone(), |server| format!("{server}.{tool}"))
}

fn show(home: &Path, id: i64, options: &Options) -> Result<(), Exit> {
    let details = history::read(home, |reader| reader.details(id))?.flatten().ok_or_else(|| {
        Exit::new(Status::Usage, "unknown_call", format!("the history has no call {id}"))
            .with_hint(Some("`hermes-mcp history` lists the calls"))
    })?;
    if options.json {
        return Ok(output::json(&details)?);
    }
    let CallDetails { call, arguments, result } = &details;
    let mut table = Table::default();
    let rows = [
        ("Tool", Some(tool_of(call))),
        ("Time", Some(time::local(call.time))),
        ("Agent", call.agent.clone()),
        ("Client", call.client.clone().filter(|_| call.client != call.agent)),
        ("Gateway", Some(call.gateway.to_string())),
        ("Took", Some(time::duration(call.duration_ms))),
        (
            "Sizes",
            Some(format!("{} bytes of arguments, {} of result", call.arguments_bytes, call.result_bytes)),
        ),
        ("Outcome", Some(call.outcome.clone())),
    ];
    rows.into_iter()
        .for_each(|(label, value)| value.into_iter().for_each(|value| table.add([label, &value])));
    table.lines_within(usize::MAX).iter().try_for_each(|line| output::line(line))?;
    let parts =
        [("Error", call.error.clone()), ("Arguments", readable(arguments)), ("Result", readable(result))];
    for (label, text) in parts {
        text.map(|text| output::line(&format!("\n{label}:\n  {}", text.replace('\n', "\n  "))))
            .transpose()?;
    }
    if arguments.is_none() {
        output::note("Arguments and results are recorded only with `hermes_mcp.history: full`.");
    }
    Ok(())
}

fn readable(json: &Option<Json>) -> Option<String> {
    json.as_ref().map(|json| json.deserialize::<String>().unwrap_or_else(|_| json.to_string()))
}

async fn clear(home: &Path, options: &Options) -> Result<(), Exit> {
    if prompt::can_ask(options) && !prompt::offer(options, "Delete the whole history?", false).await? {
        return Err(Exit::declined());
    }
    store::clear(home).map_err(|error| history::failure(home, &error))?;
    Ok(if options.json {
        output::json(&json!({"cleared": true}))
    } else {
        output::line("The history is empty.")
    }?)
}
