//! `call`: one tool, once.

mod questions;
mod shared;

use std::io::IsTerminal;

use clap::Args;
use hermes_mcp::internal::config::rules::Verdict;
use hermes_mcp::internal::hub::one_attempt;
use hermes_mcp::internal::render::one_line;
use hermes_mcp::{Caller, Config, Error, ErrorKind, Hub, Progress};

use crate::cli::{AgentFlag, Options, is_url};
use crate::exit::{Exit, Status, require_usable};
use crate::support::{arguments, pending, signals, tool_name};
use crate::terminal::{output, prompt};

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp call files.read_file path=notes.md
  hermes-mcp call --shared browser.open url=https://example.com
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
    /// Use the shared daemon's server, which keeps its state from call to call
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    agent: AgentFlag,
}

pub async fn run(
    Arguments { tool, pairs, args, shared, agent }: Arguments,
    options: &Options,
) -> Result<(), Exit> {
    let (config, target, name, pairs) = match pairs.split_first() {
        Some((name, pairs)) if is_url(&tool) && !name.contains('=') => {
            (options.load(Some(&tool))?, tool.as_str(), name.as_str(), pairs)
        }
        _ if is_url(&tool) => return Err(Exit::usage("a URL must be followed by the name of a tool")),
        _ => {
            let (config, server, name) = tool_name::load(&tool, options)?;
            (config, server, name, &pairs[..])
        }
    };
    let server = if is_url(&tool) { "" } else { tool.strip_suffix(name).unwrap_or_default() };
    let given = arguments::Given::parse(args.as_deref(), pairs)?;
    let config = agent.narrow(config)?;
    require_usable(&config)?;
    let entry = config.entries().first().map_or(target, |entry| &entry.name);
    let rules = config.settings().rules.for_tool(entry, name);
    let denied =
        |verdict: &Verdict| Exit::from(Error::denied(entry, name, &verdict.reason)).with_hint(None::<String>);
    rules.denial().map(denied).map_or(Ok(()), Err)?;
    let relay = shared.then(|| shared::config(&config, target, &agent, options)).transpose()?;

    let served = one_attempt(relay.as_ref().map_or(&config, |(relay, _)| relay));
    // The daemon records its own calls.
    let builder =
        if shared { Hub::builder(served) } else { Hub::builder(served).history_of_calls().traces() };
    let hub = questions::attach_hooks(builder, options).start_here();
    signals::then_shut_down(&hub, async {
        let tools = output::connecting(&config, hub.discover()).await;
        require_callable(&hub, name)?;
        let is_denied = hub.snapshot().routes.values().any(|it| it.is_denied && &*it.definition.name == name);
        rules.denial_of_writes().filter(|_| is_denied).as_ref().map(denied).map_or(Ok(()), Err)?;
        let tool = tool_name::find(&config, &tools, server, name);
        if let (Err(_), true, Some(entry)) = (&tool, shared, config.entries().first())
            && let Some(exit) = shared::why_unlisted(&hub, &entry.name, name).await
        {
            return Err(exit);
        }
        let tool = tool?;
        let caller = in_trace(Caller::new().client("hermes-mcp"), &config);
        let caller = if std::io::stderr().is_terminal() { caller.on_progress(show) } else { caller };
        let schema = tool.input_schema();
        let arguments = given.typed_by(&schema)?;
        given.warn_of_missing(&schema);
        let result = hub.call_as(caller, tool.name(), arguments);
        let may_wait = rules.name_it() && !shared && !options.yes;
        let result = if may_wait { pending::while_listed(&hub, result).await } else { result.await };
        let result = result.map_err(|error| failure(error, options))?;
        if let Some(exit) = shared.then(|| shared::failure(result.raw())).flatten() {
            return Err(exit);
        }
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

/// A script names its span in variables, as OpenTelemetry has it for child processes.
fn in_trace(caller: Caller, config: &Config) -> Caller {
    let keys = ["traceparent", "tracestate", "baggage"].into_iter().filter(|_| config.has_traces());
    keys.filter_map(|key| Some((key, config.environment_variable(&key.to_uppercase())?)))
        .fold(caller, |caller, (key, value)| caller.meta(key, serde_json::Value::from(value)))
}

/// Fails if the hub's one server did not start, or its tool of this name is held.
pub fn require_callable(hub: &Hub, name: &str) -> Result<(), Exit> {
    if let Some((_, error)) = hub.snapshot().unavailable.first() {
        return Err(error.clone().into());
    }
    if let Some(route) = hub.snapshot().routes.values().find(|it| it.is_held && &*it.definition.name == name)
    {
        let server = &route.scoped.server.name;
        let hint = format!("`hermes-mcp approve {}` shows the change", output::word(server));
        return Err(Exit::from(Error::held(server)).with_hint(Some(hint)));
    }
    Ok(())
}

/// The library's hint for a call that was denied, or not approved, is meant for a model.
fn failure(error: Error, options: &Options) -> Exit {
    match error.kind() {
        ErrorKind::NotApproved => {
            Exit::from(error).with_hint((!prompt::can_ask(options)).then_some("pass --yes to approve it"))
        }
        ErrorKind::Refused => {
            Exit::from(error).with_hint(Some("`hermes-mcp explain` says where the rule stands"))
        }
        _ => error.into(),
    }
}

fn show(Progress { done, total, message, .. }: &Progress) {
    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
    output::note(&format!("[{done}{total}] {}", one_line(message.as_deref().unwrap_or_default())));
}
