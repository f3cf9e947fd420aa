//! `status`: the servers of the running gateways.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use hermes_mcp::gateway::control::{Action, Reply, Sharing};
use hermes_mcp::render::text::printable;
use hermes_mcp::{BreakerState, ServerStatus};
use serde::Serialize;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::gateways::{self, NO_GATEWAY, NO_GATEWAY_HINT};
use crate::terminal::output;
use crate::terminal::table::Table;

const REFRESH: Duration = Duration::from_secs(1);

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
    #[serde(flatten)]
    sharing: Option<&'a Sharing>,
}

pub async fn run(Arguments { watch }: Arguments, options: &Options) -> Result<(), Exit> {
    loop {
        let replies = gateways::ask(Action::Status, options).await?;
        if options.json {
            let rows = replies.iter().flat_map(|it| {
                it.servers.iter().map(|server| Row { server, gateway: it.pid, sharing: it.sharing.as_ref() })
            });
            let rows: Vec<_> = rows.collect();
            if watch { output::json_line(&rows) } else { output::json(&rows) }?;
        } else {
            let sections: Vec<_> = replies.iter().map(describe).collect();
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

fn describe(Reply { pid, config, servers, sharing, address, .. }: &Reply) -> String {
    let mut table = Table::default();
    table.add(["SERVER", "STATE", "TOOLS", "UPTIME", "RESTARTS", "BREAKER", "CALLS", "NEXT ATTEMPT"]);
    for server in servers {
        let breaker = match server.breaker {
            BreakerState::Closed => "closed",
            BreakerState::HalfOpen => "half-open",
            _ => "open",
        };
        table.add([
            server.name.clone(),
            server.state.to_string(),
            server.tools_offered.to_string(),
            server.uptime_seconds.map_or("-".into(), span),
            server.restarts.to_string(),
            breaker.into(),
            server.calls.to_string(),
            server.next_attempt_seconds.map_or("-".into(), |seconds| format!("in {}", span(seconds.ceil()))),
        ]);
    }
    let config = config.as_ref().map(|file| format!(", serving {}", file.display())).unwrap_or_default();
    let address = address.map(|address| format!(" at http://{address}/mcp")).unwrap_or_default();
    let sharing = match sharing {
        None => String::new(),
        Some(Sharing { directory, clients: 0 }) => format!(", kept warm for {directory}"),
        Some(Sharing { directory, clients }) => {
            format!(", shared by {} in {directory}", output::counted(*clients, "client"))
        }
    };
    // Below the table, where an error is not cut to fit.
    let remarks = servers.iter().flat_map(|server| {
        let error = server.last_error.iter().map(|error| ("last error: ", error));
        let others = server.hint.iter().chain(&server.notes).map(|remark| ("", remark));
        error
            .chain(others)
            .map(|(label, remark)| format!("{}: {label}{}", server.name, remark.replace('\n', "\n  ")))
    });
    let lines =
        [format!("gateway {pid}{config}{address}{sharing}")].into_iter().chain(table.lines()).chain(remarks);
    lines.map(|line| line + "\n").collect()
}

/// The two largest units of a time.
fn span(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}
