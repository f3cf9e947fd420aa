//! An app's calls through the merged gateway. Its page knows tools by its server's names for them, and its client
//! passes those on without saying which app calls.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use serde_json::json;

use crate::api::error::{Error, ErrorKind};
use crate::catalog::tools::Tool;
use crate::hub::dispatch::CallContext;
use crate::messages::registry::{Route, Snapshot};
use crate::protocol::json::{Json, Object};
use crate::util::sync::lock;

/// The servers whose apps a client may be showing.
#[derive(Default)]
pub(crate) struct OpenApps {
    /// It has called a tool of theirs that has a view.
    called: Mutex<HashSet<Arc<str>>>,
    /// It has read a view of theirs, which says less: clients read views ahead of time.
    loaded: Mutex<HashSet<Arc<str>>>,
}

impl OpenApps {
    pub(crate) fn note_view(&self, server: &Arc<str>) {
        lock(&self.loaded).insert(server.clone());
    }

    /// Gives a call by a server's own name its route. It never guesses between two apps.
    pub(crate) fn route(&self, call: &mut CallContext) -> Result<(), Error> {
        if call.is_unknown()
            && !call.is_through_search
            && let Some(route) = self.find(&call.snapshot, &call.tool)?
        {
            call.set_route(route);
        }
        if let Some(route) = call.route().filter(|route| route.definition.app.view.is_some()) {
            lock(&self.called).insert(route.scoped.server.name.clone());
        }
        Ok(())
    }

    fn find(&self, snapshot: &Snapshot, name: &str) -> Result<Option<Arc<Route>>, Error> {
        let servers = servers_with_apps(snapshot);
        let is_meant = |route: &&Arc<Route>| {
            *route.definition.name == *name
                && route.definition.app.is_for_app
                && route.utility.is_none()
                && servers.contains(&*route.scoped.server.name)
        };
        let all: Vec<_> = snapshot.routes.values().filter(is_meant).collect();
        let (called, loaded) = (lock(&self.called), lock(&self.loaded));
        let among = |open: &HashSet<Arc<str>>| -> Vec<_> {
            all.iter().copied().filter(|route| open.contains(&route.scoped.server.name)).collect()
        };
        let likely = match among(&called) {
            _ if called.is_empty() && loaded.is_empty() => all.clone(),
            routes if routes.is_empty() => among(&loaded),
            routes => routes,
        };
        if likely.len() > 1 {
            let mut servers: Vec<_> = likely.iter().map(|route| &*route.scoped.server.name).collect();
            servers.sort_unstable();
            let why = format!(
                "the apps of '{}' each have a tool named '{name:.200}', and the call does not say whose it is",
                servers.join("' and '")
            );
            return Err(Error::new(ErrorKind::InvalidRequest, why).with_hint(
                "serve one of them under its own names, with `run --server NAME` or at /mcp/NAME",
            ));
        }
        Ok(likely.first().copied().cloned())
    }
}

/// Entries for those names, since a client lets an app call only what is listed. They are marked as no model's.
pub(crate) fn own_names(snapshot: &Snapshot) -> Vec<Json> {
    let servers = servers_with_apps(snapshot);
    let is_callable = |tool: &&Tool| {
        tool.definition.app.is_for_app
            && servers.contains(tool.server())
            && !snapshot.routes.contains_key(tool.raw_name())
            && snapshot.routes.get(tool.name()).is_some_and(|route| route.utility.is_none())
    };
    let mut by_name = IndexMap::<_, Vec<_>>::new();
    for tool in snapshot.catalog.iter().chain(&snapshot.app_tools).filter(is_callable) {
        by_name.entry(tool.raw_name()).or_default().push(tool);
    }
    let entry = |(name, tools): (&str, Vec<&Tool>)| {
        let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        Object::new()
            .with("name", Json::string(name))
            .with("description", Json::string(&format!("An app's name for {}.", names.join(" or "))))
            .with("inputSchema", json!({"type": "object"}))
            .with("annotations", json!({"readOnlyHint": tools.iter().all(|tool| tool.is_read_only())}))
            .with("_meta", json!({"ui": {"visibility": ["app"]}}))
            .into()
    };
    by_name.into_iter().map(entry).collect()
}

fn servers_with_apps(snapshot: &Snapshot) -> HashSet<&str> {
    let servers = snapshot.servers.iter().filter(|view| {
        view.listing.as_ref().is_some_and(|listing| listing.tools.iter().any(|tool| tool.app.exists()))
    });
    servers.map(|view| &*view.scoped.server.name).collect()
}
