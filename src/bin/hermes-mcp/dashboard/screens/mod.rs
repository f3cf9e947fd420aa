//! The pages. Each has a template of its name, and none changes anything.

pub mod calls;
mod job;
pub mod server;
pub mod servers;
pub mod tool;
mod waiting;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use hermes_mcp::Json;
use hermes_mcp::internal::gateway::control::Action;
use hermes_mcp::internal::util::off_thread;

use self::waiting::Waiting;
use super::inventory::{self, Inventory};
use super::links::Links;
use super::records::Range;
use super::text;
use super::visit::{NOT_FOUND, Visit};
use crate::exit::{Exit, Status};
use crate::support::history;

const MOST_WAITING_SHOWN: usize = 10;

/// What a screen is made from.
pub struct Sources {
    visit: Visit,
    waiting: Vec<Waiting>,
    inventory: Inventory,
    /// What a running gateway has of the tools of the visit's server.
    live_tools: Option<Vec<Json>>,
}

/// What surrounds every screen.
struct Frame {
    links: Links,
    range: Range,
    notice: Option<String>,
    waiting: Vec<Waiting>,
    problems: Vec<Exit>,
}

impl Frame {
    fn new(visit: &Visit, waiting: Vec<Waiting>, mut problems: Vec<Exit>) -> Self {
        problems.extend(history::losses(&visit.dashboard.home).into_iter().map(Exit::usage));
        let notice = visit.query.number("notice").ok().and_then(|id| visit.dashboard.notice(id));
        Self { links: visit.links.clone(), range: visit.range, notice, waiting, problems }
    }

    fn first_waiting(&self) -> &[Waiting] {
        self.waiting.chunks(MOST_WAITING_SHOWN).next().unwrap_or_default()
    }
}

/// `tools_of` is the parameter that names a server whose tools the screen needs.
pub async fn show(
    visit: Visit,
    tools_of: Option<&str>,
    render: fn(Sources) -> Result<String, Exit>,
) -> Result<Response, Exit> {
    let tools = async {
        let action = Action::Tools { server: visit.query.get(tools_of?)?.into() };
        inventory::ask(&visit.dashboard, action).await.into_iter().find_map(|reply| reply.ok()?.tools)
    };
    let (replies, live_tools, waiting) =
        tokio::join!(inventory::ask(&visit.dashboard, Action::Status), tools, waiting::all(&visit));
    let page = off_thread(move || {
        render(Sources { inventory: Inventory::new(&visit.dashboard, replies), visit, waiting, live_tools })
    });
    Ok(Html(page.await?).into_response())
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem {
    frame: Frame,
    exit: Exit,
    way_back: String,
}

pub async fn problem(visit: Visit, exit: Exit) -> Response {
    let status = match (exit.code(), exit.status) {
        (NOT_FOUND, _) => StatusCode::NOT_FOUND,
        (_, Status::Usage) => StatusCode::BAD_REQUEST,
        _ => StatusCode::CONFLICT,
    };
    let waiting = waiting::all(&visit).await;
    let way_back =
        if visit.query.get("back").is_some() { visit.links.here() } else { visit.links.to("/", &[]) };
    let page = off_thread(move || {
        Problem { frame: Frame::new(&visit, waiting, Vec::new()), exit, way_back }.to_string()
    });
    (status, Html(page.await)).into_response()
}
