//! `call`: one tool, once.

mod arguments;
mod questions;

use std::io::IsTerminal;

use clap::Args;
use hermes_mcp::config::suggest;
use hermes_mcp::hub::one_attempt;
use hermes_mcp::render::text::one_line;
use hermes_mcp::{Caller, Config, Error, ErrorKind, Hub, Progress, Tool, Tools};

use crate::cli::{Options, is_url};
use crate::exit::{Exit, Status, require_usable};
use crate::support::signals;
use crate::terminal::{output, prompt};

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp call files.read_file path=notes.md
  hermes-mcp call db.query --args '{\"sql\": \"select 1\"}' --json")]
pub struct Arguments {
    /// The tool, as `hermes-mcp tools` lists it; or a URL, followed by the name of a tool
    #[arg(value_name = "SERVER.TOOL")]
    tool: String,
    /// Arguments, each typed by the tool's schema
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// Arguments as a JSON object; KEY=VALUE pairs are laid over it
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
}

pub async fn run(Arguments { tool, pairs, args }: Arguments, options: &Options) -> Result<(), Exit> {
    let (config, name, pairs) = match pairs.split_first() {
        Some((name, pairs)) if is_url(&tool) && !name.contains('=') => {
            (options.load(Some(&tool))?, name.as_str(), pairs)
        }
        _ if is_url(&tool) => return Err(Exit::usage("a URL must be followed by the name of a tool")),
        _ => {
            let config = options.load(None)?;
            let (server, name) = split(&tool, &config)?;
            (config.only(server)?, name, &pairs[..])
        }
    };
    let server = if is_url(&tool) { "" } else { tool.strip_suffix(name).unwrap_or_default() };
    let given = arguments::Given::parse(args.as_deref(), pairs)?;
    require_usable(&config)?;

    let hub = questions::equip(Hub::builder(one_attempt(&config)), options).start_here();
    signals::then_shut_down(&hub, async {
        let tools = output::connecting(&config, hub.discover()).await;
        if let Some((_, error)) = hub.snapshot().unavailable.first() {
            return Err(error.clone().into());
        }
        if let Some(route) =
            hub.snapshot().routes.values().find(|it| it.is_held && &*it.definition.name == name)
        {
            let server = &route.member.server.name;
            let hint = format!("`hermes-mcp approve {}` shows the change", output::word(server));
            return Err(Exit::from(Error::held(server)).with_hint(Some(hint)));
        }
        let tool = find(&config, &tools, server, name)?;
        let caller =
            if std::io::stderr().is_terminal() { Caller::new().on_progress(show) } else { Caller::new() };
        let result = hub.call_as(caller, tool.name(), given.typed_by(&tool.input_schema())?).await;
        let result = result.map_err(|error| failure(error, options))?;
        match (options.json, result.for_person(), result.structured()) {
            (true, ..) => output::json(result.raw())?,
            (false, text, Some(structured)) if text.is_empty() => output::json(&structured)?,
            (false, text, None) if text.is_empty() => output::json(result.raw())?,
            (false, text, _) => output::line(&text)?,
        }
        if result.is_error() { Err(Exit::quietly(Status::SaidNo)) } else { Ok(()) }
    })
    .await
}

/// The library's hint for a call that was not approved is meant for a model.
fn failure(error: Error, options: &Options) -> Exit {
    match error.kind() {
        ErrorKind::NotApproved => {
            Exit::from(error).with_hint((!prompt::can_ask(options)).then_some("pass --yes to approve it"))
        }
        _ => error.into(),
    }
}

/// Both names may contain dots, so the longest configured name that fits is the server's.
fn split<'a>(target: &'a str, config: &Config) -> Result<(&'a str, &'a str), Exit> {
    let cuts = target.rmatch_indices('.').filter_map(|(at, _)| target.get(..at).zip(target.get(at + 1..)));
    let is_configured =
        |(server, _): &(&str, &str)| config.entries().iter().any(|entry| &*entry.name == *server);
    cuts.into_iter().find(is_configured).or_else(|| target.split_once('.')).ok_or_else(|| {
        // A client shows `server__tool`.
        let hint = match target.trim_start_matches("mcp__").split_once("__") {
            Some((server, tool)) => format!("did you mean '{server}.{tool}'?"),
            None if is_configured(&(target, "")) => {
                format!("`hermes-mcp tools {}` lists its tools", output::word(target))
            }
            None => "`hermes-mcp tools` lists them".into(),
        };
        Exit::usage(format!("'{target}' is not of the form SERVER.TOOL")).with_hint(Some(hint))
    })
}

/// `server` is what the user typed before the tool's name.
fn find<'a>(config: &Config, tools: &'a Tools, server: &str, name: &str) -> Result<&'a Tool, Exit> {
    tools.iter().find(|tool| tool.raw_name() == name).ok_or_else(|| {
        let filtering = config.servers().find(|server| !server.filter.allows(name));
        let hint = match (suggest(name, tools.iter().map(Tool::raw_name)), filtering) {
            (Some(near), _) => format!("did you mean '{server}{near}'?"),
            (None, Some(entry)) => {
                format!("the filter would hide it; see `hermes-mcp configure {}`", output::word(&entry.name))
            }
            (None, None) => "`hermes-mcp tools` lists them".into(),
        };
        Exit::new(Status::Usage, "unknown_tool", format!("there is no tool '{server}{name}'"))
            .with_hint(Some(hint))
    })
}

fn show(Progress { done, total, message, .. }: &Progress) {
    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
    output::note(&format!("[{done}{total}] {}", one_line(message.as_deref().unwrap_or_default())));
}
