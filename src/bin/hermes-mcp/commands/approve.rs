//! `approve`: shows how a server's tools differ from their pins, and pins them anew.

use clap::Args;
use hermes_mcp::internal::config::edit::diff;
use hermes_mcp::internal::gateway::control::Action;
use hermes_mcp::internal::hub::one_attempt;
use hermes_mcp::internal::util::suggest;
use hermes_mcp::{HeldTool, Hub, Json};
use serde_json::{Value, json};

use crate::cli::Options;
use crate::exit::{Exit, require_usable};
use crate::support::{gateways, signals};
use crate::terminal::{output, prompt};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  hermes-mcp approve github\n  hermes-mcp approve github create_issue --yes"
)]
pub struct Arguments {
    /// The server
    name: String,
    /// Only these tools [default: all that are held]
    tools: Vec<String>,
    /// Only show what is held
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(Arguments { name, tools, dry_run }: Arguments, options: &Options) -> Result<(), Exit> {
    let config = options.load(Some(&name))?;
    require_usable(&config)?;
    if !config.servers().any(|server| server.connection_settings.pin_tools) {
        return Err(Exit::usage(format!("the tools of server '{name}' are not pinned"))
            .with_hint(Some("set `pin_tools: true` in its entry")));
    }
    let hub = Hub::builder(one_attempt(&config)).start_here();
    signals::then_shut_down(&hub, async {
        hub.discover().await;
        let held = choose(hub.held_tools(&name).await?, &tools)?;
        if let (true, Some((_, error))) = (held.is_empty(), hub.snapshot().unavailable.first()) {
            return Err(error.clone().into());
        }
        held.iter().try_for_each(|tool| show(tool, options))?;
        let is_approving = !held.is_empty() && !dry_run;
        if is_approving {
            let count = output::counted(held.len(), "tool");
            if !prompt::confirm(options, &format!("Approve {count} of {name}?"), false).await? {
                return Err(Exit::declined());
            }
            hub.approve(&held).await?;
            gateways::ask(Action::Discover, options).await?;
            output::say(options, &format!("Approved {count} of {name}"))?;
        } else if held.is_empty() {
            output::say(options, &format!("No tool of {name} is held"))?;
        }
        if options.json {
            let row =
                |tool: &HeldTool| json!({"name": tool.raw_name, "pinned": tool.pinned, "current": tool.current});
            let tools: Vec<_> = held.iter().map(row).collect();
            output::json(&json!({"name": name, "changed": is_approving, "tools": tools}))?;
        }
        Ok(())
    })
    .await
}

fn choose(mut held: Vec<HeldTool>, wanted: &[String]) -> Result<Vec<HeldTool>, Exit> {
    let names = || held.iter().map(|tool| tool.raw_name.as_str());
    if let Some(stranger) = wanted.iter().find(|name| !names().any(|held| held == *name)) {
        let hint = suggest(stranger, names()).map(|near| format!("did you mean '{near}'?"));
        return Err(Exit::usage(format!("no tool '{stranger}' is held")).with_hint(hint));
    }
    held.retain(|tool| wanted.is_empty() || wanted.contains(&tool.raw_name));
    Ok(held)
}

fn show(tool: &HeldTool, options: &Options) -> std::io::Result<()> {
    let news = if tool.pinned.is_some() { "has changed" } else { "is new" };
    output::say(options, &format!("{} {news}:\n{}", revealed(&tool.raw_name), change(tool).trim_end()))
}

/// As a unified diff.
pub fn change(HeldTool { pinned, current, .. }: &HeldTool) -> String {
    diff(&pinned.as_ref().map(spread).unwrap_or_default(), &spread(current))
}

/// One member on each line, in a fixed order.
fn spread(definition: &Json) -> String {
    let pretty = definition.deserialize().map(|mut value: Value| {
        value.sort_all_objects();
        format!("{value:#}")
    });
    pretty.unwrap_or_else(|_| definition.to_string()).lines().map(|line| revealed(line) + "\n").collect()
}

/// Characters that cannot be seen are the very ones that a person who approves must see.
pub fn revealed(text: &str) -> String {
    let reveal = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(reveal).collect()
}
