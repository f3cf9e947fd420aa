//! `stats`: how much each tool is used, how it fares, and what it costs.

use std::cmp::Reverse;

use clap::Args;
use hermes_mcp::Config;
use hermes_mcp::internal::observe::history::stats::{ServerStats, ToolStats};
use jiff::Timestamp;
use serde::Serialize;

use crate::cli::Options;
use crate::exit::Exit;
use crate::support::{history, time, tool_switch};
use crate::terminal::output::{self, counted};
use crate::terminal::table::Table;

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp stats\n  hermes-mcp stats --since 7d --server github --json")]
pub struct Arguments {
    /// Only this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only calls since then: 30m, 2d, 14:00, today, 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = time::since)]
    since: Option<Timestamp>,
}

#[derive(Serialize)]
struct Row<'a> {
    server: &'a str,
    tool: &'a str,
    calls: usize,
    failures: usize,
    p50_ms: Option<f64>,
    p95_ms: Option<f64>,
    tokens: Option<u32>,
    /// The server's.
    restarts: u32,
    last_call: Option<String>,
    /// Whether it takes room in a model's context.
    offered: bool,
    /// For a tool that does, and was never called.
    turn_off: Option<String>,
}

pub fn run(Arguments { server, since }: Arguments, options: &Options) -> Result<(), Exit> {
    let config = options.load(None).or_else(|_| options.without_file())?;
    history::losses(config.home()).iter().for_each(|loss| output::warn(loss));
    let found = history::read(config.home(), |reader| Ok((reader.stats(since)?, reader.start()?)))?;
    let (mut stats, start) = found.unwrap_or_default();
    if stats.is_empty() {
        history::explain_emptiness(options);
    } else if let Some(server) = server {
        stats.retain(|name, _| *name == server);
        stats.is_empty().then(|| output::note(&format!("nothing is recorded of a server '{server}'")));
    }
    let servers: Vec<_> =
        stats.iter().map(|(name, it)| (name, it.restarts, rows(name, it, &config))).collect();
    if options.json {
        return Ok(output::json(&servers.iter().flat_map(|(.., rows)| rows).collect::<Vec<_>>())?);
    }
    if servers.is_empty() {
        return Ok(());
    }
    let start = start.max(since).unwrap_or_else(Timestamp::now);

    let mut table = Table::default();
    table.add(["SERVER", "CALLS", "FAILURES", "RESTARTS", "TOOLS", "TOKENS"]);
    for (name, restarts, rows) in &servers {
        let (sum, offered) =
            (|of: fn(&Row<'_>) -> usize| rows.iter().map(of).sum(), rows.iter().filter(|it| it.offered));
        let counts = [
            sum(|it| it.calls),
            sum(|it| it.failures),
            *restarts as usize,
            offered.clone().count(),
            tokens(offered),
        ];
        table.add([(*name).clone()].into_iter().chain(counts.map(|count| count.to_string())));
    }
    output::line(&format!("Since {}\n\n", time::local(start)))?;
    table.print()?;
    print_used(servers.iter().flat_map(|(.., rows)| rows).filter(|row| row.calls > 0).collect())?;
    Ok(servers.iter().try_for_each(|(name, _, rows)| print_unused(name, rows))?)
}

fn rows<'a>(server: &'a str, stats: &'a ServerStats, config: &Config) -> Vec<Row<'a>> {
    let row = |(tool, it): (&'a String, &ToolStats)| {
        let offered = is_offered(server, tool, it, config);
        (offered || it.calls > 0).then(|| Row {
            server,
            tool,
            calls: it.calls,
            failures: it.failures,
            p50_ms: it.p50_ms,
            p95_ms: it.p95_ms,
            tokens: it.tokens,
            restarts: stats.restarts,
            last_call: it.last_call.map(|time| format!("{time:.3}")),
            offered,
            turn_off: (offered && it.calls == 0).then(|| tool_switch::command(server, &[tool])),
        })
    };
    stats.tools.iter().filter_map(row).collect()
}

/// Behind tool search a tool takes no room. A server that this config does not have may be a project's, or gone.
fn is_offered(server: &str, tool: &str, stats: &ToolStats, config: &Config) -> bool {
    let entry = config.servers().find(|entry| &*entry.name == server);
    let is_listed = !config.settings().tool_search && entry.is_some_and(|entry| entry.filter.allows(tool));
    (stats.is_configured && is_listed || stats.is_wrapped)
        && config.settings().rules.for_tool(server, tool).denial().is_none()
}

fn tokens<'a>(rows: impl Iterator<Item = &'a Row<'a>>) -> usize {
    rows.filter_map(|row| row.tokens).sum::<u32>() as usize
}

fn print_used(mut rows: Vec<&Row<'_>>) -> std::io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    rows.sort_by_key(|row| Reverse(row.calls));
    let mut table = Table::default();
    table.add(["TOOL", "CALLS", "FAILURES", "P50", "P95", "TOKENS"]);
    for Row { server, tool, calls, failures, p50_ms, p95_ms, tokens, .. } in rows {
        let [p50, p95] = [p50_ms, p95_ms].map(|it| it.map(time::duration).unwrap_or_default());
        let tokens = tokens.map_or("-".into(), |tokens| tokens.to_string());
        table.add([format!("{server}.{tool}"), calls.to_string(), failures.to_string(), p50, p95, tokens]);
    }
    output::line("")?;
    table.print()
}

fn print_unused(server: &str, rows: &[Row<'_>]) -> std::io::Result<()> {
    let unused = || rows.iter().filter(|row| row.turn_off.is_some());
    let names: Vec<_> = unused().map(|row| row.tool).collect();
    if names.is_empty() {
        return Ok(());
    }
    let (tools, tokens) = (counted(names.len(), "tool"), tokens(unused()));
    let server_name = hermes_mcp::internal::render::one_line(server);
    output::line(&format!(
        "\n{server_name}: {tools} never called, at about {tokens} tokens a request. To turn off:"
    ))?;
    output::line(&format!("  {}", tool_switch::command(server, &names)))
}
