//! Serves the tools of tool search.

use super::route::no_route;
use crate::api::caller::Caller;
use crate::api::error::Error;
use crate::builtin_tools::common::refusal;
use crate::builtin_tools::search::{self, Query, SearchRequest, SearchTool};
use crate::catalog::tools::Tool;
use crate::hub::Hub;
use crate::messages::registry::Snapshot;
use crate::protocol::json::{Json, Object};
use crate::render::text::{one_line, shorten};

/// Where a call to one of the search tools goes.
pub(crate) enum SearchRoute {
    /// To this tool, by the ordinary route and so under all of its policy.
    Tool(String),
    Hub(Lookup),
}

/// A call that the hub answers itself.
#[derive(Clone)]
pub(crate) enum Lookup {
    Find(Query),
    Describe(String),
    Mistake(String),
}

impl Hub {
    pub(crate) fn search_tool(&self, name: &str) -> Option<SearchTool> {
        SearchTool::named(name, self.0.options.naming).filter(|_| self.lock_config().settings().tool_search)
    }

    /// `None` unless `tool` is a search tool. For a call that goes on, `params` get the inner arguments, and
    /// `caller` may be limited to reads.
    pub(super) fn search_route(
        &self,
        snapshot: &Snapshot,
        tool: &str,
        params: &mut Object,
        caller: &mut Caller,
    ) -> Option<SearchRoute> {
        let request = self.search_tool(tool)?.read(&params.object("arguments").unwrap_or_default());
        Some(SearchRoute::Hub(match request {
            Ok(SearchRequest::Call { tool, .. })
                if snapshot.is_settled && !snapshot.routes.contains_key(&*tool) =>
            {
                Lookup::Mistake(why_not(snapshot, &tool))
            }
            Ok(SearchRequest::Call { tool, arguments, is_read_only }) => {
                caller.may_only_read = is_read_only;
                params.set("arguments", arguments);
                return Some(SearchRoute::Tool(tool));
            }
            Ok(SearchRequest::Find(query)) => Lookup::Find(query),
            Ok(SearchRequest::Describe(tool)) => Lookup::Describe(tool),
            Err(mistake) => Lookup::Mistake(mistake),
        }))
    }

    /// Gives a tool's result, once the first listing is there.
    pub(super) async fn look_up(&self, lookup: Lookup) -> Result<Json, Error> {
        match lookup {
            Lookup::Describe(ref tool) => _ = tokio::join!(self.listable(), self.await_route(tool)),
            Lookup::Find(_) | Lookup::Mistake(_) => self.listable().await,
        }
        let snapshot = self.snapshot();
        let answer = self.0.system.off_thread(move || match lookup {
            Lookup::Find(query) => {
                let brief = |error: &Error| shorten(&one_line(&error.to_string()), 300).into_owned();
                let unavailable: Vec<_> =
                    snapshot.unavailable.iter().map(|(_, error)| brief(error)).collect();
                let is_read_only = |tool: &Tool| {
                    SearchTool::CallReadOnly.is_offered(snapshot.naming)
                        && snapshot.routes.get(tool.name()).is_some_and(|route| {
                            route.utility.is_some()
                                || route
                                    .definition
                                    .hints
                                    .is_trusted_read(route.scoped.server.call_settings.trust)
                        })
                };
                search::find(&snapshot.catalog, snapshot.search_index(), &query, &unavailable, is_read_only)
            }
            Lookup::Describe(name) => match snapshot.catalog.iter().find(|tool| tool.name() == name) {
                Some(tool) => search::describe(tool),
                None => refusal(&why_not(&snapshot, &name)),
            },
            Lookup::Mistake(mistake) => refusal(&mistake),
        });
        answer.await.ok_or_else(Error::cancelled)
    }
}

fn why_not(snapshot: &Snapshot, tool: &str) -> String {
    match snapshot.routes.get(tool) {
        Some(route) if route.is_held => Error::held(&route.scoped.server.name).explained(),
        _ => no_route(snapshot, tool).explained(),
    }
}
