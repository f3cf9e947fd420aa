//! `tools`: what the servers offer.

mod parameters;

use clap::{Args, ValueEnum};
use hermes_mcp::internal::hub::one_attempt;
use hermes_mcp::internal::render::one_line;
use hermes_mcp::{Hub, Json, Provider, Tool};
use serde::Serialize;

use crate::cli::{AgentFlag, Options, is_url};
use crate::clients::entry::{self, ClientEntry};
use crate::exit::{Exit, require_usable};
use crate::support::trial::MANY_TOOLS;
use crate::support::{signals, tool_name};
use crate::terminal::output;
use crate::terminal::table::Table;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  hermes-mcp tools\n  hermes-mcp tools github --json\n  hermes-mcp tools github.create_issue\n  hermes-mcp tools --format anthropic"
)]
pub struct Arguments {
    /// List only the tools of this server, or of the one at this URL; or show one tool's parameters
    #[arg(value_name = "SERVER[.TOOL]")]
    server: Option<String>,
    /// Print a JSON array of this API's tool definitions
    #[arg(long, value_name = "API")]
    format: Option<Format>,
    #[command(flatten)]
    agent: AgentFlag,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Hermes,
    Openai,
    Anthropic,
    Gemini,
    Mcp,
}

impl From<Format> for Provider {
    fn from(format: Format) -> Self {
        match format {
            Format::Hermes => Self::Hermes,
            Format::Openai => Self::OpenAi,
            Format::Anthropic => Self::Anthropic,
            Format::Gemini => Self::Gemini,
            Format::Mcp => Self::Mcp,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    name: &'a str,
    server: &'a str,
    tool: &'a str,
    description: String,
    input_schema: Json,
}

pub async fn run(Arguments { server, format, agent }: Arguments, options: &Options) -> Result<(), Exit> {
    let (config, one) = match server.as_deref() {
        None => (options.load(None)?, None),
        Some(name) => match entry::load(name, options, ClientEntry::is_wrapped) {
            Err(_) if name.contains('.') && !is_url(name) => {
                tool_name::load(name, options).map(|(config, server, tool)| (config, Some((server, tool))))?
            }
            config => (config?, None),
        },
    };
    let config = agent.narrow(config)?;
    if server.is_some() {
        require_usable(&config)?;
    }
    let hub = Hub::builder(one_attempt(&config)).start_here();
    signals::then_shut_down(&hub, async {
        let tools = output::connecting(&config, hub.discover()).await;
        if let (Some((server, name)), true) = (one, hub.snapshot().unavailable.is_empty()) {
            let tool = tool_name::find(&config, &tools, &format!("{server}."), name)?;
            match format {
                Some(format) => output::json(&[tool.definition(format.into())])?,
                None if options.json => output::json(&[row(tool)])?,
                None => parameters::print(tool)?,
            }
        } else if let Some(format) = format {
            output::json(&tools.definitions(format.into()))?;
            if tools.len() > MANY_TOOLS {
                output::warn(&format!(
                    "these are {} tools, and some providers refuse more than {MANY_TOOLS}; \
                     narrow them with `tools.include`, or turn on `tool_search`",
                    tools.len()
                ));
            }
        } else if options.json {
            output::json(&tools.iter().map(row).collect::<Vec<_>>())?;
        } else {
            let mut table = Table::default();
            for tool in &tools {
                table.add([format!("{}.{}", tool.server(), tool.raw_name()), summary(tool)]);
            }
            table.print()?;
        }
        let snapshot = hub.snapshot();
        for (_, error) in &snapshot.unavailable {
            output::complain(&error.to_string(), error.hint());
        }
        if tools.is_empty() && snapshot.unavailable.is_empty() {
            entry::nothing(&config, "no server offers any tool", options);
        }
        Exit::gravest(snapshot.unavailable.iter().map(|(_, error)| error))
    })
    .await
}

fn row(tool: &Tool) -> Row<'_> {
    Row {
        name: tool.name(),
        server: tool.server(),
        tool: tool.raw_name(),
        description: tool.description().into_owned(),
        input_schema: tool.input_schema(),
    }
}

/// The first paragraph of a tool's description.
pub fn summary(tool: &Tool) -> String {
    one_line(tool.description().trim().split("\n\n").next().unwrap_or_default())
}
