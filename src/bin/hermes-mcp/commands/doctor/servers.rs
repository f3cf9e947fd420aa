//! What the servers showed when they were tried.

use std::cmp::Reverse;

use hermes_mcp::internal::auth::Store;
use hermes_mcp::internal::catalog::schema_report::summary;
use hermes_mcp::internal::catalog::{Pins, derive};
use hermes_mcp::{Config, Error, ErrorKind, ProbeReport, Provider, Tool};

use super::{Finding, Level};
use crate::support::trial::{self, MANY_TOOLS};
use crate::terminal::output::{self, counted};

/// A tenth of a usual context window.
const MANY_TOKENS: usize = 20_000;
const MOST_NAMED: usize = 5;

/// Gemini's form drops other keywords too, but only as a precaution.
#[rustfmt::skip]
const GEMINI_REFUSES: &[&str] = &[
    "$schema", "$ref", "$defs", "additionalProperties", "patternProperties", "propertyNames", "required",
    "exclusiveMinimum", "exclusiveMaximum", "const", "enum", "format", "type", "oneOf", "anyOf", "allOf",
];

/// Schemas are checked for these `providers` alone.
pub fn check(config: &Config, providers: &[Provider], reports: &[ProbeReport]) -> Vec<Finding> {
    let is_enabled = |report: &&ProbeReport| config.servers().any(|it| *it.name == report.server);
    let (mut findings, mut offered) = (Vec::new(), Vec::new());
    for report in reports.iter().filter(is_enabled) {
        let own = match &report.tools {
            Ok(tools) => {
                let tools = trial::offered(config, tools);
                offered.extend(&tools);
                [working(config, report, &tools), schemas(config, providers, &report.server, &tools)]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            Err(error) => vec![failed(&report.server, error)],
        };
        findings.extend(own.into_iter().map(|finding| finding.about(&*report.server)));
    }
    findings.extend(
        config
            .servers()
            .filter(|it| it.connection_settings.pin_tools)
            .filter_map(|it| held(config, &it.name)),
    );
    findings.extend(size(config, &offered));
    findings
}

/// As they were when a gateway or a command last listed them.
fn held(config: &Config, server: &str) -> Option<Finding> {
    let finding = match Pins::of(config.home(), server).held() {
        Ok(held) if held.is_empty() => return None,
        Ok(held) => {
            let message = format!("{server}: {} held, as new or changed", counted(held.len(), "tool"));
            let fix = format!("review the change with `hermes-mcp approve {}`", output::word(server));
            Finding::new(Level::Warning, "tools", message, fix)
        }
        Err(error) => Finding::new(Level::Error, "tools", error, "until then, all its tools are held"),
    };
    Some(finding.about(server))
}

fn failed(name: &str, error: &Error) -> Finding {
    let check = if error.kind() == ErrorKind::LoginNeeded { "login" } else { "connection" };
    let name = output::word(name);
    let otherwise =
        format!("`hermes-mcp -v test {name}` says more; `hermes-mcp disable {name}` turns it off");
    Finding::new(Level::Error, check, error, error.hint().map_or(otherwise, Into::into))
}

fn working(
    config: &Config,
    ProbeReport { server, transport, notes, tools: all, .. }: &ProbeReport,
    tools: &[&Tool],
) -> Vec<Finding> {
    let has_login = transport != "stdio" && Store::new(config.home(), server).stamp().is_some();
    let login = if has_login { ", logged in" } else { "" };
    let message = format!("{server}: {transport}{login}, {}", counted(tools.len(), "tool"));
    let mut findings = vec![Finding::ok("connection", message)];
    let configure = format!("`hermes-mcp configure {}`", output::word(server));
    // What the chosen form of the schemas leaves out is no fault.
    let losses = summary(all.as_deref().unwrap_or_default(), config.settings().schemas);
    findings.extend(notes.iter().filter(|note| !losses.contains(note)).map(|note| {
        let fix = format!("review its tools with {configure}");
        Finding::new(Level::Warning, "tools", format!("{server}: {note}"), fix)
    }));
    findings
}

fn schemas(config: &Config, in_use: &[Provider], server: &str, tools: &[&Tool]) -> Vec<Finding> {
    let (mut findings, configure) = (Vec::new(), format!("`hermes-mcp configure {}`", output::word(server)));
    // Gemini refuses something in most servers' schemas, and its own clients repair that.
    let providers = [
        (Provider::Anthropic, "Anthropic", Level::Warning),
        (Provider::OpenAi, "OpenAI", Level::Warning),
        (Provider::Gemini, "Gemini", Level::Note),
    ];
    for (provider, label, level) in providers.into_iter().filter(|(it, ..)| in_use.contains(it)) {
        let refused: Vec<_> = tools.iter().filter_map(|tool| refusal(tool, config, provider)).collect();
        if !refused.is_empty() {
            let more = refused.len().saturating_sub(MOST_NAMED);
            let more = (more > 0).then(|| format!("{more} more"));
            let named: Vec<_> = refused.into_iter().take(MOST_NAMED).chain(more).collect();
            let message = format!("{server}: {label} may refuse {}", named.join(", "));
            let fix = format!(
                "if you use its models, set `hermes_mcp.schemas: {}`, or leave them out with {configure}",
                provider.form_name()
            );
            findings.push(Finding::new(level, "schemas", message, fix));
        }
    }
    findings
}

/// The tool's name and what stands in the way, if the schema that the gateway lists would need repair.
fn refusal(tool: &Tool, config: &Config, provider: Provider) -> Option<String> {
    let listed = tool.schema(config.settings().schemas);
    let form = derive(&listed, provider);
    let dropped = form.losses.dropped.iter().filter(|keyword| match provider {
        Provider::Gemini => GEMINI_REFUSES.contains(&keyword.as_str()),
        _ => *keyword != "$schema",
    });
    let mut causes: Vec<_> = dropped.chain(form.losses.renamed.keys()).map(|it| format!("`{it}`")).collect();
    let lists_with_items = |schema: &hermes_mcp::Json| schema.to_string().matches("\"items\":").count();
    if causes.is_empty() && lists_with_items(&form.schema) > lists_with_items(&listed) {
        causes.push("an array without `items`".into());
    }
    causes.truncate(MOST_NAMED);
    (!causes.is_empty()).then(|| format!("{} ({})", tool.raw_name(), causes.join(", ")))
}

fn size(config: &Config, tools: &[&Tool]) -> Option<Finding> {
    let tokens = |tools: &[&Tool]| tools.iter().map(|tool| tool.tokens()).sum::<usize>();
    let by_server = tools.chunk_by(|one, next| one.server() == next.server());
    let largest = by_server.min_by_key(|own| Reverse(tokens(own)))?;
    let message = format!("{} in all, about {} tokens", counted(tools.len(), "tool"), tokens(tools));
    let why = match tools.len() {
        _ if config.settings().tool_search => {
            return Some(Finding::ok("size", message + ", behind tool search"));
        }
        count if count > MANY_TOOLS => format!("some providers refuse more than {MANY_TOOLS} tools"),
        _ if tokens(tools) > MANY_TOKENS => "they are sent with every request".into(),
        _ => return Some(Finding::ok("size", message)),
    };
    let name = output::word(largest.first()?.server());
    let fix = format!(
        "set `hermes_mcp.tool_search: true`, or trim the largest server: `hermes-mcp configure {name}`"
    );
    Some(Finding::new(Level::Warning, "size", format!("{message}; {why}"), fix))
}
