//! A server's latest listing, live or cached, and what it says about a call.

use std::sync::Arc;

use foldhash::HashMap;

use crate::api::error::Error;
use crate::catalog::definition::Hints;
use crate::catalog::listing::Listing;
use crate::config::Trust;
use crate::lifecycle::admission::Turn;
use crate::messages::connection::Call;
use crate::protocol::handshake::ServerInfo;

#[derive(Default)]
pub(crate) struct CurrentListing {
    listing: Option<Arc<Listing>>,
    /// By raw tool name.
    hints: HashMap<Arc<str>, Hints>,
    has_tasks: bool,
    /// For each tool that a handshake-era server can run as a task, whether it must.
    needs_task: HashMap<Arc<str>, bool>,
}

impl CurrentListing {
    pub(crate) fn get(&self) -> Option<&Arc<Listing>> {
        self.listing.as_ref()
    }

    pub(crate) fn set(&mut self, listing: Arc<Listing>) {
        self.hints = listing.tools.iter().map(|tool| (tool.name.clone(), tool.hints)).collect();
        self.has_tasks = listing.server_info.has_tasks();
        let tools =
            listing.tools.iter().filter(|_| self.has_tasks && !listing.server_info.revision.is_stateless());
        self.needs_task = tools.filter_map(|tool| Some((tool.name.clone(), tool.needs_task()?))).collect();
        self.listing = Some(listing);
    }

    pub(crate) fn has_tasks(&self) -> bool {
        self.has_tasks
    }

    /// Whether a handshake-era server is to be asked for a task. A host that asks for one by itself follows it too.
    pub(crate) fn wants_task(&self, call: &Call) -> bool {
        let needs_task = call.tool.as_ref().and_then(|tool| self.needs_task.get(tool));
        needs_task.is_some_and(|must| (*must || call.caller.task.is_some()) && !call.params.has_key("task"))
    }

    pub(crate) fn server_info(&self) -> Option<&ServerInfo> {
        Some(&self.listing.as_ref()?.server_info)
    }

    pub(crate) fn is_stateless(&self) -> bool {
        self.server_info().is_some_and(|info| info.revision.is_stateless())
    }

    pub(crate) fn turn_for(&self, call: &Call) -> Turn {
        self.hints(call).map_or(Turn::Aside, |hints| Turn::of_tool(call.permit.settings().concurrency, hints))
    }

    /// The refusal of a tool that differs from its pin.
    pub(crate) fn held(&self, call: &Call, server: &str) -> Option<Error> {
        self.listing.as_ref()?.held.contains(call.tool.as_ref()?).then(|| Error::held(server))
    }

    /// The refusal of a caller that may only read, and has named some other tool.
    pub(crate) fn not_a_read(&self, call: &Call, server: &str) -> Option<Error> {
        let is_read =
            || self.hints(call).is_none_or(|hints| hints.is_trusted_read(call.permit.settings().trust));
        let refusal = call.permit.refusal_of_write.clone();
        let is_limited = refusal.is_some() || call.caller.may_only_read;
        (is_limited && self.listing.is_some() && !is_read())
            .then(|| refusal.unwrap_or_else(|| Error::not_a_read(server)))
    }

    /// Without a listing nothing is known of the tool, so the question waits for one.
    pub(crate) fn needs_approval(&self, call: &Call) -> bool {
        call.permit.approval.is_some()
            || call.permit.writes_need_approval
                && self.listing.is_some()
                && self.hints(call).is_some_and(|hints| !hints.read_only)
    }

    /// Whether it may be sent again, though it may have run.
    pub(crate) fn is_repeatable(&self, call: &Call) -> bool {
        call.permit.settings().trust == Trust::Full
            && self.hints(call).is_some_and(|hints| hints.read_only || hints.idempotent)
    }

    /// `None` unless it is a tool call.
    fn hints(&self, call: &Call) -> Option<Hints> {
        call.tool.as_ref().map(|tool| self.hints.get(tool).copied().unwrap_or_default())
    }
}
