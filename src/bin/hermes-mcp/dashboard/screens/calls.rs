//! The history, and one call of it.

use askama::Template;
use hermes_mcp::ToolOutput;
use hermes_mcp::internal::observe::history::reader::{Call, CallDetails, Filter};
use hermes_mcp::internal::util::Glob;

use super::{Frame, Sources};
use crate::dashboard::text;
use crate::dashboard::visit::{Fields, not_found};
use crate::exit::Exit;
use crate::support::{history, time};

const PAGE: usize = 100;

#[derive(Template)]
#[template(path = "calls.html")]
struct List<'a> {
    frame: Frame,
    query: &'a Fields,
    servers: Vec<&'a String>,
    calls: Vec<Call>,
    /// The address of the next page.
    older: Option<String>,
    only_failed: bool,
    is_filtered: bool,
    is_recording: bool,
}

pub fn list(Sources { visit, waiting, mut inventory, .. }: Sources) -> Result<String, Exit> {
    let query = &visit.query;
    let (name, since) = (|key| query.get(key).map(String::from), query.get("since"));
    let only_failed = query.get("failed").is_some_and(|it| !["0", "false"].contains(&it));
    let find = || {
        let filter = Filter {
            server: name("server"),
            tool: name("tool"),
            agent: name("agent"),
            only_failed,
            since: since
                .map(time::since)
                .transpose()
                .map_err(|why| Exit::usage(format!("`since` is {why}")))?,
            before: query.get("before").map(|_| query.number("before")).transpose()?,
            after: None,
        };
        visit.dashboard.records.calls(&filter, since.unwrap_or_default(), PAGE + 1)
    };
    // The form stays, so that a mistake in it can be put right.
    let mut calls = find().map_err(|exit| inventory.problems.push(exit)).unwrap_or_default();
    let has_more = calls.len() > PAGE;
    calls.truncate(PAGE);
    let page = List {
        frame: Frame::new(&visit, waiting, inventory.problems),
        query,
        servers: inventory.servers.keys().collect(),
        older: calls.last().filter(|_| has_more).map(|last| visit.links.with("before", &last.id.to_string())),
        calls,
        only_failed,
        is_filtered: ["server", "tool", "agent", "failed", "since", "before"]
            .iter()
            .any(|it| query.get(it).is_some()),
        is_recording: inventory.config.is_none_or(|config| config.settings().history.is_some()),
    };
    Ok(page.to_string())
}

#[derive(Template)]
#[template(path = "call.html")]
struct One {
    frame: Frame,
    record: Call,
    arguments: Option<String>,
    result: Option<String>,
    /// The text in the result, which is hard to read as JSON.
    result_text: String,
    /// The address of all calls of its tool.
    similar: String,
}

pub fn one(Sources { visit, waiting, inventory, .. }: Sources) -> Result<String, Exit> {
    let id = visit.query.number("id")?;
    let details = history::read(&visit.dashboard.home, |reader| reader.details(id))?.flatten();
    let CallDetails { call, arguments, result } =
        details.ok_or_else(|| not_found(format!("the history has no call {id}")))?;
    let server = Glob::escape(call.server.as_deref().unwrap_or_default());
    let page = One {
        frame: Frame::new(&visit, waiting, inventory.problems),
        arguments: arguments.as_ref().map(text::pretty),
        result: result.as_ref().map(text::pretty),
        result_text: result.map(|it| text::bounded(&ToolOutput::from_result(it).text())).unwrap_or_default(),
        similar: visit.links.to("/calls", &[("server", &server), ("tool", &Glob::escape(&call.tool))]),
        record: call,
    };
    Ok(page.to_string())
}
