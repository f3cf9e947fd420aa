//! Gives a document its meaning.

mod entry;
mod item;
mod limits;
mod managed;
mod oauth;
mod path_list;
mod remote;
mod sandbox;
mod secret_commands;
mod section;
mod settings;
mod stdio;
mod tools;
mod values;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::document::Node;
use super::error::Problem;
use super::load::source::Source;
use super::{CustomTransport, EntryState, ServerEntry, Settings, Warning};
use crate::config::keys::SECTIONS;
use crate::util::suggest::suggest;

use item::{Item, Reader};

/// Reads the settings and the entries. With `is_reload`, what a half-saved file looks like is an error.
pub(super) fn document(
    source: &Source,
    is_reload: bool,
    warnings: &mut Vec<Warning>,
) -> Result<(Settings, Vec<ServerEntry>), Problem> {
    let reader = Reader::new(source, None);
    let mut listed = reader.root().map(|root| listed_in(&root, is_reload)).transpose()?.unwrap_or_default();
    let home_reader = source.home_file.as_ref().map(|it| Reader::new(&it.source, None));
    let settings = settings::read(&reader, home_reader.as_ref());
    reader.roots().for_each(|root| warn_of_near_misses(&root));
    warnings
        .extend(reader.take_warnings().into_iter().chain(home_reader.iter().flat_map(Reader::take_warnings)));
    for (name, item) in managed::servers(&reader) {
        // Where the user has an entry too, the administrator's is laid over it.
        if listed.get(name).is_none_or(|(own, _)| own.node.is_null()) {
            listed.insert(name, (item, None));
        }
        warnings.retain(|warning| !warning.says_no_servers());
    }

    let entries = listed.into_iter().map(|(name, (item, repeated))| {
        let reader = Reader::new(source, Some(name.into()));
        let mut entry = entry::read(name.into(), &item.read_by(&reader), None);
        if let Some(problem) = repeated {
            entry.state = EntryState::Blocked(problem.to_string());
        }
        warnings.extend(reader.take_warnings());
        entry
    });
    Ok((settings, entries.collect()))
}

/// Each entry of the user's document, and what is wrong with its name.
fn listed_in<'a>(
    root: &Item<'a>,
    is_reload: bool,
) -> Result<IndexMap<&'a str, (Item<'a>, Option<Problem>)>, Problem> {
    match root.node {
        Node::Map(_) => {}
        node if node.is_null() && is_reload => return Err(root.problem("the file is empty")),
        node if node.is_null() => {}
        _ => return Err(root.problem("the config must be a mapping, with the servers under `mcp_servers`")),
    }
    // Skipping a flaw here could drop a `trust` or a filter that was meant for every server.
    root.field("hermes_mcp").map_or(Ok(()), |ours| ours.check_sound())?;

    let mut listed = IndexMap::new();
    for section in server_sections(root) {
        match section.node {
            Node::Map(_) => {}
            Node::Flawed(flaw) => return Err(section.problem(*flaw)),
            node if node.is_null() => {}
            _ if is_reload => return Err(section.problem("must be a mapping from names to servers")),
            _ => section.warn("must be a mapping from names to servers; none were read from it"),
        }
        for (name, item) in section.fields() {
            let repeated = listed.contains_key(name).then(|| item.problem("is given more than once"));
            listed.insert(name, (item, repeated));
        }
    }
    Ok(listed)
}

/// A server of the host's own.
#[derive(Clone)]
pub(super) struct Hosted {
    pub node: Node,
    pub transport: Option<CustomTransport>,
    /// It was registered with a user's hub.
    pub is_users_own: bool,
}

impl Hosted {
    pub(super) fn new(entry: serde_json::Value, transport: Option<CustomTransport>) -> Self {
        Self { node: entry.into(), transport, is_users_own: false }
    }
}

pub(super) fn hosted_entry(
    source: &Source,
    name: &Arc<str>,
    Hosted { node, transport, .. }: &Hosted,
    warnings: &mut Vec<Warning>,
) -> ServerEntry {
    let reader = Reader::new(source, Some(Arc::clone(name)));
    let entry = entry::read(Arc::clone(name), &reader.hosted(name, node), transport.as_ref());
    warnings.extend(reader.take_warnings());
    entry
}

/// The warning to give if either document has a server of the name that the host wants to use.
pub(super) fn clash(source: &Source, name: &Arc<str>) -> Option<Warning> {
    let reader = Reader::new(source, None);
    let managed =
        managed::servers(&reader).into_iter().find(|(key, _)| **key == **name).map(|(_, item)| item);
    let item = managed.or_else(|| server_sections(&reader.root()?).iter().find_map(|it| it.field(name)))?;
    let problem = item.problem("the host supplies a server of the same name; this entry is used instead");
    Some(Warning::new(Some(Arc::clone(name)), &problem))
}

/// `servers` is too common a word to be taken for ours when there is a better candidate.
fn server_sections<'a>(root: &Item<'a>) -> Vec<Item<'a>> {
    if let Some(key) = &root.reader.source.servers_key {
        return root.field(key).into_iter().collect();
    }
    let sections: Vec<_> =
        ["mcp_servers", "mcpServers"].into_iter().filter_map(|key| root.field(key)).collect();
    match root.field("servers") {
        Some(servers) if sections.is_empty() => vec![servers],
        Some(servers) if matches!(servers.node, Node::Map(_)) => {
            servers.warn("is ignored; move any MCP servers in it under `mcp_servers`");
            sections
        }
        _ => sections,
    }
}

fn warn_of_near_misses(root: &Item<'_>) {
    let is_foreign = !root.is_managed && root.reader.source.servers_key.is_some();
    for (key, item) in root.fields().filter(|(key, _)| !is_foreign && !SECTIONS.contains(key)) {
        // Hermes Agent's own keys, such as `lsp_servers`, may be a few letters away.
        let near = suggest(key, ["mcp_servers", "hermes_mcp"]);
        if let Some(near) =
            near.filter(|near| root.field(near).is_none() || key.to_lowercase().contains("mcp"))
        {
            item.warn(format!("is ignored; did you mean `{near}`?"));
        }
    }
    if !root.is_managed && server_sections(root).is_empty() {
        root.warn("there is no `mcp_servers` section, so no servers are configured");
    }
}

/// `hermes_mcp.defaults`.
fn defaults(root: Item<'_>) -> Option<Item<'_>> {
    root.at(&["hermes_mcp", "defaults"])
}

/// Hermes Agent's own default for `timeout`.
fn default_timeout<'a>(reader: &'a Reader<'a>) -> Option<Duration> {
    reader.roots().find_map(|root| root.at(&["timeouts", "mcp", "tool_call"])?.timeout())
}
