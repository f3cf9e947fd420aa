//! `status`: the servers of the running gateways.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use hermes_mcp::internal::gateway::control::{Action, Reply, Sharing};
use hermes_mcp::internal::render::printable;
use hermes_mcp::{BreakerState, ServerStatus};
use serde::Serialize;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::gateways::{self, NO_GATEWAY, NO_GATEWAY_HINT};
use crate::support::time::span;
use crate::terminal::output;
use crate::terminal::table::Table;

const REFRESH: Duration = Duration::from_secs(1);

const COLUMNS: [&str; 8] =
    ["SERVER", "STATE", "TOOLS", "UPTIME", "RESTARTS", "BREAKER", "CALLS", "NEXT ATTEMPT"];

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp status --watch\n  hermes-mcp status --json")]
pub struct Arguments {
    /// Keep the table live, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    server: &'a ServerStatus,
    gateway: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<&'a str>,
    #[serde(flatten)]
    sharing: Option<&'a Sharing>,
}

pub async fn run(Arguments { watch }: Arguments, options: &Options) -> Result<(), Exit> {
    loop {
        let replies = gateways::ask(Action::Status, options).await?;
        if options.json {
            let rows = replies.iter().flat_map(|it| {
                let (client, sharing) = (it.wrapped_for.as_deref(), it.sharing.as_ref());
                it.servers.iter().map(move |server| Row { server, gateway: it.pid, client, sharing })
            });
            let rows: Vec<_> = rows.collect();
            if watch { output::json_line(&rows) } else { output::json(&rows) }?;
        } else {
            let (wrapped, others): (Vec<_>, Vec<_>) = replies.iter().partition(|it| it.wrapped_for.is_some());
            let wrapped = (!wrapped.is_empty()).then(|| describe_wrapped(wrapped));
            let sections: Vec<_> = wrapped.into_iter().chain(others.into_iter().map(describe)).collect();
            // One write, so that a live table does not flicker.
            let clear = if watch && io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
            io::stdout().write_all(format!("{clear}{}", printable(&sections.join("\n"))).as_bytes())?;
            io::stdout().flush()?;
        }
        replies.iter().for_each(gateways::report_config_error);
        match (watch, replies.is_empty()) {
            (false, false) => return Ok(()),
            (false, true) => {
                output::complain(NO_GATEWAY, Some(NO_GATEWAY_HINT));
                return Err(Exit::quietly(Status::Unavailable));
            }
            (true, true) => output::note(NO_GATEWAY),
            (true, false) => {}
        }
        tokio::time::sleep(REFRESH).await;
    }
}

/// One table for them all, since each has a gateway of its own.
fn describe_wrapped(mut replies: Vec<&Reply>) -> String {
    replies.sort_by_key(|reply| (&reply.wrapped_for, reply.servers.first().map(|server| &server.name)));
    let mut table = Table::default();
    table.add([&COLUMNS[..1], &["CLIENT", "GATEWAY"], &COLUMNS[1..]].concat());
    for Reply { pid, servers, sharing, wrapped_for, .. } in &replies {
        let client = match sharing {
            None => wrapped_for.clone().unwrap_or_default(),
            Some(Sharing { clients: 0, .. }) => "kept warm".into(),
            Some(Sharing { clients, .. }) => format!("shared by {clients}"),
        };
        for mut row in servers.iter().map(cells) {
            row.splice(1..1, [client.clone(), pid.to_string()]);
            table.add(row);
        }
    }
    let remarks = replies.iter().flat_map(|reply| remarks(&reply.servers));
    table.lines().into_iter().chain(remarks).map(|line| line + "\n").collect()
}

fn describe(Reply { pid, config, servers, sharing, address, .. }: &Reply) -> String {
    let mut table = Table::default();
    table.add(COLUMNS);
    servers.iter().for_each(|server| table.add(cells(server)));
    let config = config.as_ref().map(|file| format!(", serving {}", file.display())).unwrap_or_default();
    let address = address.map(|address| format!(" at http://{address}/mcp")).unwrap_or_default();
    let sharing = match sharing {
        None => String::new(),
        Some(Sharing { directory, clients: 0 }) => format!(", kept warm for {directory}"),
        Some(Sharing { directory, clients }) => {
            format!(", shared by {} in {directory}", output::counted(*clients, "client"))
        }
    };
    let heading = format!("gateway {pid}{config}{address}{sharing}");
    [heading].into_iter().chain(table.lines()).chain(remarks(servers)).map(|line| line + "\n").collect()
}

fn cells(server: &ServerStatus) -> Vec<String> {
    let breaker = match server.breaker {
        BreakerState::Closed => "closed",
        BreakerState::HalfOpen => "half-open",
        _ => "open",
    };
    vec![
        server.name.clone(),
        server.state.to_string(),
        server.tools_offered.to_string(),
        server.uptime_seconds.map_or("-".into(), span),
        server.restarts.to_string(),
        breaker.into(),
        server.calls.to_string(),
        server.next_attempt_seconds.map_or("-".into(), |seconds| format!("in {}", span(seconds.ceil()))),
    ]
}

/// For below the table, where an error is not cut to fit.
fn remarks(servers: &[ServerStatus]) -> impl Iterator<Item = String> {
    servers.iter().flat_map(|server| {
        let error = server.last_error.iter().map(|error| ("last error: ", error));
        let others = server.hint.iter().chain(&server.notes).map(|remark| ("", remark));
        let sandbox = server.sandbox.iter().map(|grants| ("confined to a sandbox: ", grants));
        sandbox
            .chain(error)
            .chain(others)
            .map(|(label, remark)| format!("{}: {label}{}", server.name, remark.replace('\n', "\n  ")))
    })
}
