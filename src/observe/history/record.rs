//! What waits in the queue. It keeps no message alive, so that the queue's size is what it seems.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::contents::CutContents;
use crate::api::error::{Error, ErrorKind};
use crate::api::status::ServerState;
use crate::catalog::listing::Listing;
use crate::config::Endpoint;
use crate::observe::{CallRecord, StateChange};
use crate::render::text::shorten;

/// In characters. A caller may give a tool that does not exist any name.
const LONGEST_NAME: usize = 200;
const LONGEST_ERROR: usize = 2000;

pub(super) enum Record {
    Call(Call),
    State(Box<State>),
    Tools(Tools),
}

pub(super) struct Call {
    /// When it began, in milliseconds since 1970.
    pub time: i64,
    pub microseconds: i64,
    pub agent: Option<Arc<str>>,
    pub client: Option<Arc<str>>,
    pub server: Arc<str>,
    pub tool: Arc<str>,
    pub outcome: &'static str,
    pub arguments_size: u32,
    pub result_size: u32,
    pub error: Option<Box<str>>,
    pub contents: Option<Box<CutContents>>,
}

pub(super) struct State {
    pub time: i64,
    pub server: Arc<str>,
    pub wrapped_for: Option<Arc<str>>,
    pub state: ServerState,
    pub is_restart: bool,
    pub error: Option<String>,
    pub hint: Option<String>,
}

pub(super) struct Tools {
    pub server: Arc<str>,
    pub wrapped_for: Option<Arc<str>>,
    pub listing: Arc<Listing>,
}

impl Record {
    pub(super) fn of_call(call: &CallRecord, outcome: &'static str, took: Duration) -> Self {
        let size = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        let microseconds = i64::try_from(took.as_micros()).unwrap_or(i64::MAX);
        Self::Call(Call {
            time: now() - microseconds / 1000,
            microseconds,
            agent: call.agent.clone().or_else(|| call.client.clone()),
            client: call.client.clone(),
            server: call.server.clone(),
            tool: call.raw_name.clone().unwrap_or_else(|| shorten(&call.tool, LONGEST_NAME).into()),
            outcome,
            arguments_size: size(call.arguments_size),
            result_size: size(call.result_size),
            error: call.error.as_ref().map(|error| describe(error, call.contents.is_some()).into()),
            contents: call.contents.as_deref().map(CutContents::of).map(Box::new),
        })
    }

    pub(super) fn of_state(&StateChange { endpoint, state, failure, is_restart }: &StateChange<'_>) -> Self {
        let keeps_contents = endpoint.history.as_ref().is_some_and(|it| it.keeps_contents);
        Self::State(Box::new(State {
            time: now(),
            server: endpoint.server.name.clone(),
            wrapped_for: endpoint.wrapped_for.clone(),
            state,
            is_restart,
            error: failure.map(|failure| excerpt(&failure.message, keeps_contents)),
            hint: failure.and_then(|failure| failure.hint.clone()),
        }))
    }

    pub(super) fn of_tools(endpoint: &Endpoint, listing: &Arc<Listing>) -> Self {
        let (server, wrapped_for) = (endpoint.server.name.clone(), endpoint.wrapped_for.clone());
        Self::Tools(Tools { server, wrapped_for, listing: listing.clone() })
    }

    /// This is slow, and is done by the writer before it locks the database.
    pub(super) fn mask(&mut self) {
        if let Self::Call(Call { contents: Some(contents), error, .. }) = self {
            contents.mask_all(error);
        }
    }

    /// About how much memory it holds.
    pub(super) fn size(&self) -> usize {
        let further = match self {
            Self::Call(Call { tool, error, contents, .. }) => {
                tool.len()
                    + error.as_deref().map_or(0, str::len)
                    + contents.as_deref().map_or(0, CutContents::size)
            }
            Self::State(state) => size_of::<State>() + state.error.as_deref().map_or(0, str::len),
            Self::Tools(tools) => tools.listing.tools.len() * 100,
        };
        size_of::<Self>() + further
    }
}

pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// A server's own error may quote the arguments, so it counts among the contents.
fn describe(error: &Error, keeps_contents: bool) -> String {
    match error.rpc().filter(|_| error.kind() == ErrorKind::ServerError && !keeps_contents) {
        Some(rpc) => format!("the server answered with the error {}", rpc.code),
        None => excerpt(&error.to_string(), keeps_contents),
    }
}

/// The first line is ours. What follows is the end of the server's stderr, which may quote the arguments too.
fn excerpt(message: &str, keeps_contents: bool) -> String {
    let message = if keeps_contents { message } else { message.lines().next().unwrap_or_default() };
    shorten(message, LONGEST_ERROR).into()
}
