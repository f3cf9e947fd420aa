//! One tool, with a form to try it.

use askama::Template;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hermes_mcp::internal::catalog::ToolDefinition;
use hermes_mcp::internal::util::Glob;

use super::job::{self, JobView};
use super::server::{definitions, description};
use super::{Frame, Sources};
use crate::dashboard::form::{self, Control};
use crate::dashboard::inventory::Server;
use crate::dashboard::jobs::{Done, Purpose};
use crate::dashboard::visit::{Fields, Visit, not_found};
use crate::dashboard::{actions, text};
use crate::exit::Exit;

#[derive(Template)]
#[template(path = "tool.html")]
struct Page<'a> {
    frame: Frame,
    server: &'a Server,
    tool: &'a ToolDefinition,
    description: String,
    controls: Vec<Control>,
    /// What was typed for `job`.
    typed: Fields,
    job: Option<JobView>,
    calls: String,
}

pub fn render(Sources { visit, waiting, inventory, live_tools }: Sources) -> Result<String, Exit> {
    let (server, name) = (visit.query.require("server")?, visit.query.require("tool")?);
    let definitions = definitions(&visit.dashboard.home, server, live_tools);
    let found = inventory.servers.get(server).zip(definitions.iter().find(|tool| &*tool.name == name));
    let (server, tool) =
        found.ok_or_else(|| not_found(format!("'{server}' has not listed a tool '{name}'")))?;

    let (purpose, asked_for) = (Purpose::Try { tool: name.into() }, visit.query.number::<u64>("job").ok());
    let job = visit.dashboard.jobs.find(|job| {
        job.server == server.name && job.purpose == purpose && asked_for.is_none_or(|id| id == job.id)
    });
    let page = Page {
        frame: Frame::new(&visit, waiting, inventory.problems),
        server,
        tool,
        description: description(tool),
        controls: form::controls(tool.input_schema()),
        typed: job.as_ref().map(|job| job.form.clone()).unwrap_or_default(),
        job: job.map(|job| JobView::of(&job, &visit.links)),
        calls: visit
            .links
            .to("/calls", &[("server", &Glob::escape(&server.name)), ("tool", &Glob::escape(name))]),
    };
    Ok(page.to_string())
}

/// A picture in a tried tool's result.
pub fn image(visit: &Visit) -> Result<Response, Exit> {
    let (job, number) = (actions::job(visit)?, visit.query.number("number")?);
    let image = match &job.state.borrow().outcome {
        Some(Ok(Done::Called { output, .. })) => job::images(output).into_iter().nth(number),
        _ => None,
    };
    let response =
        image.and_then(|(kind, media)| Some(([(CONTENT_TYPE, kind)], media.bytes()?).into_response()));
    response.ok_or_else(|| not_found("there is no such picture"))
}
