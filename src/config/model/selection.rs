//! One client's choice among the servers and tools of a config that several clients use.

use std::sync::Arc;

use crate::config::{EntryState, ServerEntry, ToolFilter};

/// Clients rewrite other characters in a tool's name to `_`, and their rules know only the result.
const WRITTEN_AS_UNDERSCORE: &str = "[!a-zA-Z0-9-]";

/// Each item is `SERVER.TOOL`, where the tool may be a glob. It can only narrow what the config offers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// A server that is named here offers only these tools.
    pub include: Vec<String>,
    /// A server's name alone leaves out the whole server.
    pub exclude: Vec<String>,
}

impl Selection {
    /// Doing it again changes nothing.
    pub(crate) fn apply(&self, entries: &mut Vec<ServerEntry>) {
        let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        entries.retain(|entry| !self.exclude.iter().any(|item| **item == *entry.name));
        for entry in entries {
            let filters = self.filters(&entry.name, &names);
            if let (EntryState::Enabled(server), false) = (&mut entry.state, filters.is_empty()) {
                Arc::make_mut(server).filter.narrow(filters);
            }
        }
    }

    /// The items that name none of these servers.
    pub fn unmatched<'a>(&'a self, servers: &'a [ServerEntry]) -> impl Iterator<Item = &'a String> {
        let names = |item: &str, server: &str| item == server || tool_of(item, server).is_some();
        self.exclude.iter().chain(&self.include).filter(move |it| !servers.iter().any(|s| names(it, &s.name)))
    }

    fn filters(&self, server: &str, all: &[Arc<str>]) -> Vec<ToolFilter> {
        // Names may have dots: `git.work.log` is about the server `git.work`, and not about `git`.
        let others = all.iter().map(|name| &**name).chain(self.exclude.iter().map(String::as_str));
        let longer: Vec<_> = others.filter(|name| tool_of(name, server).is_some()).collect();
        let is_ours = |item: &&String| !longer.iter().any(|name| tool_of(item, name).is_some());
        let included: Vec<_> =
            self.include.iter().filter(is_ours).filter_map(|item| tool_of(item, server)).collect();
        let excluded = self.exclude.iter().filter_map(|item| tool_of(item, server));
        let excluded: Vec<_> =
            excluded.flat_map(|tool| [tool.into(), tool.replace('_', WRITTEN_AS_UNDERSCORE)]).collect();
        let include = (!included.is_empty()).then(|| ToolFilter::include(included));
        include.into_iter().chain((!excluded.is_empty()).then(|| ToolFilter::exclude(excluded))).collect()
    }
}

fn tool_of<'a>(item: &'a str, server: &str) -> Option<&'a str> {
    item.strip_prefix(server)?.strip_prefix('.')
}
