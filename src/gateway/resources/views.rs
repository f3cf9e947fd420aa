//! The resources in which apps show tools' results. Each tool's view must come from its own server, which need not list
//! it.

use std::collections::HashMap;
use std::sync::Arc;

use super::uris;
use crate::catalog::names::Naming;
use crate::catalog::tools::Tool;
use crate::hub::subscriptions::Location;
use crate::messages::registry::Snapshot;
use crate::protocol::json::{Json, Object};

/// For each view's URI, the first server with a tool that names it. The others' get an alias.
pub(crate) struct Views(Option<HashMap<Arc<str>, Arc<str>>>);

impl Views {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let named = snapshot.servers.iter().rev().flat_map(|server| {
            let tools = server.listing.iter().flat_map(|listing| &listing.tools);
            let views = tools.filter_map(|tool| tool.app.view.clone());
            // A tool must not claim another server's ordinary resource.
            views
                .filter(|uri| uri.starts_with(uris::VIEW_SCHEME))
                .map(|uri| (uri, server.scoped.server.name.clone()))
        });
        Self((snapshot.naming != Naming::Own).then(|| named.collect()))
    }

    pub(crate) fn owner(&self, uri: &str) -> Option<&Arc<str>> {
        self.0.as_ref()?.get(uri)
    }

    /// `entry` is the tool's in a list. It is given the URI by which the client can read its view.
    pub(crate) fn link(&self, tool: &Tool, entry: Json) -> Json {
        let is_taken = |uri: &&str| {
            self.owner(uri).is_some_and(|owner| *owner != tool.server || Location::of_alias(uri).is_some())
        };
        let Some(uri) = tool.definition.app.view.as_deref().filter(is_taken) else { return entry };
        let alias = Json::string(&uris::alias(&tool.server, uri));
        // Servers repeat it under the keys of older hosts.
        let relink = |members: Object| -> Object {
            let is_view = |value: &Json| value.to_text().is_some_and(|text| *text == *uri);
            members
                .iter()
                .map(|(key, value)| (key.into(), if is_view(value) { &alias } else { value }.clone()))
                .collect()
        };
        let entry = entry.to_object().unwrap_or_default();
        let mut meta = relink(entry.object("_meta").unwrap_or_default());
        if let Some(ui) = meta.object("ui") {
            meta.set("ui", relink(ui));
        }
        entry.with("_meta", meta).into()
    }
}
