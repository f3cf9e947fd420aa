//! `test`: one attempt at each server, and how it went.

use clap::Args;
use hermes_mcp::internal::catalog::schema_report;
use hermes_mcp::{ProbeReport, Provider, Tool};
use serde_json::{Value, json};

use super::tools::summary;
use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::{Exit, require_usable};
use crate::support::trial;
use crate::terminal::output::{self, Tone};
use crate::terminal::table::Table;

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp test\n  hermes-mcp test github")]
pub struct Arguments {
    /// The server, or a URL [default: all that are enabled]
    name: Option<String>,
}

pub async fn run(Arguments { name }: Arguments, options: &Options) -> Result<(), Exit> {
    let config = match &name {
        Some(name) => entry::load(name, options, ClientEntry::is_wrapped)?,
        None => options.load(None)?,
    };
    if name.is_some() {
        require_usable(&config)?;
    }
    let reports = trial::reports(&config).await?;
    if options.json {
        output::json(&reports.iter().map(to_json).collect::<Vec<_>>())?;
    } else if reports.is_empty() {
        entry::nothing(&config, "no server is enabled", options);
    } else {
        reports.iter().try_for_each(print)?;
    }
    Exit::gravest(reports.iter().filter_map(|report| report.tools.as_ref().err()))
}

fn print(
    ProbeReport { server, transport, elapsed, protocol_version, tools, notes, .. }: &ProbeReport,
) -> std::io::Result<()> {
    let millis = elapsed.as_millis();
    match tools {
        Ok(tools) => {
            let (version, count) =
                (protocol_version.as_deref().unwrap_or_default(), output::counted(tools.len(), "tool"));
            output::labelled(
                Tone::Good,
                "ok   ",
                &format!("{server}: {transport}, protocol {version}, {count} in {millis} ms"),
            )?;
            let mut table = Table::default();
            for tool in tools {
                table.add([String::new(), tool.raw_name().to_owned(), summary(tool)]);
            }
            table.print()?;
            // The notes already speak of the form that the `schemas` setting names.
            let losses =
                Provider::DERIVED.into_iter().flat_map(|provider| schema_report::summary(tools, provider));
            let losses = losses.filter(|loss| !notes.contains(loss));
            notes
                .iter()
                .cloned()
                .chain(losses)
                .try_for_each(|note| output::labelled(Tone::Aside, "note ", &format!("{server}: {note}")))
        }
        Err(error) => {
            output::labelled(Tone::Bad, "FAIL ", &format!("{server}: {transport}, after {millis} ms"))?;
            output::complain(&error.to_string(), error.hint());
            Ok(())
        }
    }
}

/// What each form drops or renames, for those that do.
fn losses(tool: &Tool) -> Value {
    let all = Provider::DERIVED.into_iter().map(|provider| (provider.form_name(), tool.losses(provider)));
    all.filter(|(_, losses)| !losses.is_empty()).map(|(form, losses)| (form, json!(losses))).collect()
}

fn to_json(report: &ProbeReport) -> Value {
    let mut row = trial::verdict(&report.server, report.tools.as_ref().err());
    let tool = |tool: &Tool| json!({"name": tool.name(), "description": tool.description(), "schemas": losses(tool)});
    row["transport"] = json!(report.transport);
    row["elapsed_ms"] = json!(report.elapsed.as_millis());
    row["protocol_version"] = json!(report.protocol_version);
    row["tools"] = report.tools.iter().flatten().map(tool).collect();
    row["notes"] = json!(report.notes);
    row
}
