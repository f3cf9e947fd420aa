//! `pending`: the calls that wait for a yes.

use std::collections::HashSet;
use std::io::{self, IsTerminal as _};
use std::time::Duration;

use clap::{Args, Subcommand};
use hermes_mcp::internal::render::one_line;
use serde_json::json;

use crate::cli::Options;
use crate::exit::Exit;
use crate::support::pending::{self, WaitingCall};
use crate::terminal::{output, prompt};

const WATCH_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Args)]
#[command(
    after_help = "A call waits here when it meets an `ask` rule. Its client may be asked too, and the first answer counts.

Examples:
  hermes-mcp pending
  hermes-mcp pending allow 3fa9c21e
  hermes-mcp pending --watch"
)]
pub struct Arguments {
    #[command(subcommand)]
    answer: Option<Answer>,
    /// Show each call as it comes, and on a terminal ask about it, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
}

#[derive(Subcommand)]
enum Answer {
    /// Let a call run
    Allow {
        /// As `hermes-mcp pending` lists it
        id: String,
    },
    /// Refuse a call
    Deny {
        /// As `hermes-mcp pending` lists it
        id: String,
    },
}

pub async fn run(Arguments { answer, watch }: Arguments, options: &Options) -> Result<(), Exit> {
    match answer {
        Some(_) if watch => Err(Exit::usage("`--watch` goes with neither `allow` nor `deny`")),
        Some(Answer::Allow { id }) => give(&id, true, options).await,
        Some(Answer::Deny { id }) => give(&id, false, options).await,
        None if watch => keep_watching(options).await,
        None => {
            let calls = pending::list(options).await?;
            if options.json { output::json(&calls) } else { calls.iter().try_for_each(show) }?;
            output::note(match calls.is_empty() {
                true => "no call is waiting",
                false => "Answer with `hermes-mcp pending allow ID` or `hermes-mcp pending deny ID`.",
            });
            Ok(())
        }
    }
}

async fn give(id: &str, is_allowed: bool, options: &Options) -> Result<(), Exit> {
    let WaitingCall { id, server, tool, .. } = pending::answer(id.trim(), is_allowed, options).await?;
    if options.json {
        return Ok(output::json(&json!({"id": id, "server": server, "tool": tool, "allowed": is_allowed}))?);
    }
    Ok(output::line(&one_line(&format!(
        "{} {server}.{tool}",
        if is_allowed { "Allowed" } else { "Denied" }
    )))?)
}

async fn keep_watching(options: &Options) -> Result<(), Exit> {
    output::note("Watching for calls that wait for a yes. Ctrl-C stops it.");
    let (mut shown, can_ask) = (HashSet::new(), prompt::can_ask(options) && io::stdout().is_terminal());
    loop {
        let calls = pending::list(options).await?;
        shown.retain(|id| calls.iter().any(|call| call.id == *id));
        match calls.iter().find(|call| shown.insert(call.id.clone())) {
            None => tokio::time::sleep(WATCH_INTERVAL).await,
            Some(call) if options.json => output::json_line(call)?,
            Some(call) if can_ask => ask_about(call, options).await?,
            Some(call) => show(call)?,
        }
    }
}

/// The question stays even if the call ends meanwhile, so that a yes which is being typed never meets the next call.
async fn ask_about(call: &WaitingCall, options: &Options) -> Result<(), Exit> {
    show(call)?;
    let is_allowed = prompt::decide("Allow it?")?;
    give(&call.id, is_allowed, options).await.unwrap_or_else(|exit| output::warn(exit.message()));
    Ok(())
}

fn show(
    WaitingCall { id, agent, server, tool, summary, rule, waited_seconds, .. }: &WaitingCall,
) -> io::Result<()> {
    let agent = agent.as_deref().unwrap_or("an agent");
    let heading = one_line(&format!("{agent} has waited {waited_seconds:.0} s to call {server}.{tool:.200}"));
    output::line(&format!("{id}  {heading}\n  with {}\n  rule {rule}", summary.replace('\n', "\n  ")))
}
