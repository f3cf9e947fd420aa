//! `token`: the bearer tokens by which `run --listen` knows each agent.

use std::io;
use std::path::Path;

use clap::{Args, Subcommand};
use hermes_mcp::internal::gateway::http::agent_tokens::{self, AgentTokens};
use serde_json::{Value, json};

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::terminal::output::{self, word};
use crate::terminal::table::Table;

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp token add reviewer
  hermes-mcp token list
  hermes-mcp token remove reviewer")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make a token for an agent, and print it once
    Add {
        /// One of `hermes_mcp.agents`
        agent: String,
    },
    /// List the agents that have a token
    #[command(visible_alias = "ls")]
    List,
    /// End an agent's token, with the sessions and calls that use it
    #[command(visible_alias = "rm")]
    Remove {
        /// The agent
        agent: String,
    },
}

pub fn run(Arguments { action }: Arguments, options: &Options) -> Result<(), Exit> {
    let home = &options.without_file()?.home().to_owned();
    match action {
        Action::Add { agent } => add(home, &agent, options),
        Action::List => list(home, options),
        Action::Remove { agent } => remove(home, &agent, options),
    }
}

fn add(home: &Path, agent: &str, options: &Options) -> Result<(), Exit> {
    options.load(None)?.for_agent(agent)?;
    let token = AgentTokens::add(home, agent).map_err(unusable(home))?.ok_or_else(|| {
        let hint = format!("to replace it, first run `hermes-mcp token remove {}`", word(agent));
        Exit::new(Status::Usage, "exists", format!("the agent '{agent}' has a token already"))
            .with_hint(Some(hint))
    })?;
    if options.json { output::json(&json!({"agent": agent, "token": token})) } else { output::line(&token) }?;
    output::note("It is shown only now. The client sends it in the header `Authorization: Bearer TOKEN`.");
    Ok(())
}

fn list(home: &Path, options: &Options) -> Result<(), Exit> {
    let AgentTokens { tokens, .. } = AgentTokens::read(home).map_err(unusable(home))?;
    if options.json {
        let rows = tokens.iter().map(|(agent, token)| json!({"agent": agent, "created": token.created}));
        return Ok(output::json(&rows.collect::<Value>())?);
    }
    if tokens.is_empty() {
        output::note("no agent has a token; `hermes-mcp token add AGENT` makes one");
        return Ok(());
    }
    let mut table = Table::default();
    table.add(["AGENT", "CREATED"]);
    tokens.iter().for_each(|(agent, token)| table.add([agent, &token.created]));
    Ok(table.print()?)
}

fn remove(home: &Path, agent: &str, options: &Options) -> Result<(), Exit> {
    if !AgentTokens::remove(home, agent).map_err(unusable(home))? {
        let exit = Exit::new(Status::Usage, "unknown_agent", format!("the agent '{agent}' has no token"));
        return Err(exit.with_hint(Some("`hermes-mcp token list` shows those that have")));
    }
    if options.json {
        return Ok(output::json(&json!({"agent": agent, "removed": true}))?);
    }
    Ok(output::line(&format!("Removed the token of {agent}."))?)
}

fn unusable(home: &Path) -> impl Fn(io::Error) -> Exit {
    move |error| {
        Exit::new(
            Status::Usage,
            "config",
            format!("cannot use {}: {error}", agent_tokens::file(home).display()),
        )
        .with_hint(Some("deleting that file ends every agent's token, and lets you make new ones"))
    }
}
