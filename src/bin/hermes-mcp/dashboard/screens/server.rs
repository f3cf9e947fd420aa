//! One server: its tools, its pins and its log.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use askama::Template;
use hermes_mcp::internal::catalog::{Pins, ToolDefinition, last_listing};
use hermes_mcp::internal::observe::history::activity::{ServerActivity, Usage};
use hermes_mcp::internal::observe::history::reader::{Call, Filter};
use hermes_mcp::internal::render::{one_line, shorten};
use hermes_mcp::internal::transport::log;
use hermes_mcp::internal::util::Glob;
use hermes_mcp::{HeldTool, Json};

use super::job::JobView;
use super::servers::Card;
use super::{Frame, Sources};
use crate::commands::{approve, logs};
use crate::dashboard::jobs::Purpose;
use crate::dashboard::records::Range;
use crate::dashboard::visit::{Fields, not_found};
use crate::dashboard::{actions, form, text};
use crate::exit::Exit;
use crate::support::time::span;

const LOG_BYTES: u64 = 64 << 10;
const LOG_LINES: usize = 300;
const RECENT_CALLS: usize = 8;

#[derive(Template)]
#[template(path = "server.html")]
struct Page<'a> {
    frame: Frame,
    card: Card<'a>,
    job: Option<JobView>,
    changes: Vec<Change>,
    tools: Vec<ToolRow<'a>>,
    has_definitions: bool,
    has_tool_search: bool,
    calls: Vec<Call>,
    all_calls: String,
    /// Each line with its place in the file.
    log: Vec<(u64, String)>,
}

struct ToolRow<'a> {
    name: &'a str,
    summary: String,
    definition: Option<&'a ToolDefinition>,
    /// `None` if the server no longer lists it.
    tokens: Option<usize>,
    usage: &'a Usage,
    is_on: bool,
    is_held: bool,
}

/// How a held tool differs from its pin.
struct Change {
    tool: String,
    shown_name: String,
    is_new: bool,
    version: String,
    diff: String,
}

impl Page<'_> {
    fn most_tokens(&self) -> usize {
        self.tools.iter().filter_map(|tool| tool.tokens).max().unwrap_or(1)
    }

    /// How many tools are on, and their tokens.
    fn cost(&self, only_unused: bool) -> (usize, usize) {
        let on = self.tools.iter().filter(|tool| tool.is_on && !tool.is_held);
        let tokens = on.filter(|tool| !only_unused || tool.usage.calls == 0).filter_map(|tool| tool.tokens);
        (tokens.clone().count(), tokens.sum())
    }
}

pub fn render(Sources { visit, waiting, mut inventory, live_tools }: Sources) -> Result<String, Exit> {
    let (name, dashboard) = (visit.query.require("server")?, &visit.dashboard);
    let filter = Filter { server: Some(Glob::escape(name)), ..Filter::default() };
    // The reason why it cannot be read comes with the activity.
    let calls = dashboard.records.calls(&filter, "", RECENT_CALLS).unwrap_or_default();
    let (activity, unreadable) = dashboard.records.activity(visit.range);
    if !calls.is_empty() {
        inventory.server(name);
    }
    let mut problems: Vec<_> = inventory.problems.drain(..).chain(unreadable).collect();
    let server =
        inventory.servers.get(name).ok_or_else(|| not_found(format!("there is no server '{name}'")))?;

    let is_pinned = server.settings().is_some_and(|settings| settings.connection_settings.pin_tools);
    let held = if is_pinned { Pins::of(&dashboard.home, name).held() } else { Ok(Vec::new()) };
    let held = held.map_err(|error| problems.push(error.into())).unwrap_or_default();
    let log = end_of_log(&log::path(&dashboard.home, name));
    let log = log.map_err(|error| problems.push(error.into())).unwrap_or_default();

    let (nothing, definitions) = (ServerActivity::default(), definitions(&dashboard.home, name, live_tools));
    let own = activity.servers.get(name).unwrap_or(&nothing);
    let mut listed: Vec<_> =
        definitions.iter().map(|it| (&*it.name, Some(&**it), Some(it.tokens()))).collect();
    if listed.is_empty() {
        listed.extend(own.listed.iter().map(|(name, &tokens)| (name.as_str(), None, Some(tokens))));
    }
    let mut gone: BTreeSet<_> = own.tools.keys().map(String::as_str).collect();
    listed.iter().for_each(|(name, ..)| _ = gone.remove(name));
    let tools = listed.into_iter().chain(gone.into_iter().map(|name| (name, None, None)));
    let tools = tools.map(|(name, definition, tokens)| ToolRow {
        name,
        summary: definition.map(summary).unwrap_or_default(),
        definition,
        tokens,
        usage: own.tools.get(name).unwrap_or(&nothing.total),
        is_on: server.is_on(name),
        is_held: held.iter().any(|tool| tool.raw_name == name),
    });

    let asked_for = visit.query.number::<u64>("job").ok();
    let job = dashboard.jobs.find(|job| {
        let is_wanted = job.is_running() || Some(job.id) == asked_for;
        is_wanted && job.server == name && !matches!(job.purpose, Purpose::Try { .. })
    });
    let page = Page {
        frame: Frame::new(&visit, waiting, problems),
        card: Card::new(server, &inventory, &activity),
        job: job.map(|job| JobView::of(&job, &visit.links)),
        changes: held.iter().map(Change::of).collect(),
        tools: tools.collect(),
        has_definitions: !definitions.is_empty(),
        has_tool_search: server.entry.is_some()
            && inventory.config.iter().any(|it| it.settings().tool_search),
        calls,
        all_calls: visit.links.to("/calls", &[("server", &Glob::escape(name))]),
        log,
    };
    Ok(page.to_string())
}

impl Change {
    fn of(tool: &HeldTool) -> Self {
        Self {
            tool: tool.raw_name.clone(),
            shown_name: approve::revealed(&tool.raw_name),
            is_new: tool.pinned.is_none(),
            version: actions::version(tool),
            diff: approve::change(tool),
        }
    }
}

/// A running gateway's, or else the cache's.
pub fn definitions(home: &Path, server: &str, live: Option<Vec<Json>>) -> Vec<Arc<ToolDefinition>> {
    match live {
        Some(tools) => {
            tools.iter().filter_map(|tool| ToolDefinition::read(tool).ok().map(Arc::new)).collect()
        }
        None => last_listing(home, server).map(|listing| listing.tools).unwrap_or_default(),
    }
}

pub fn description(definition: &ToolDefinition) -> String {
    let text: Option<String> = definition.get("description").and_then(|text| text.deserialize().ok());
    text::bounded(text.unwrap_or_default().trim())
}

fn summary(definition: &ToolDefinition) -> String {
    shorten(&one_line(description(definition).split("\n\n").next().unwrap_or_default()), 300).into_owned()
}

fn end_of_log(path: &Path) -> io::Result<Vec<(u64, String)>> {
    let start = fs::metadata(path).map_or(0, |file| file.len().saturating_sub(LOG_BYTES));
    let mut place = start;
    let text = logs::read_new_lines(path, &mut place)?;
    // The first line may be only the end of one.
    let whole = text.split_once('\n').filter(|_| start > 0).map_or(&*text, |(_, rest)| rest);
    let mut lines = Vec::new();
    for line in whole.split_inclusive('\n').rev().take(LOG_LINES) {
        place = place.saturating_sub(line.len() as u64);
        lines.extend((line != "\n").then(|| (place, line.trim_end().to_owned())));
    }
    lines.reverse();
    Ok(lines)
}
