//! Gives a document its meaning.

mod entry;
mod item;
mod limits;
mod remote;
mod section;
mod stdio;
mod tools;
mod values;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::document::Node;
use super::error::Problem;
use super::source::Source;
use super::{Entry, Settings, Standing, Warning, suggest};
use crate::catalog::schema::Provider;
pub(super) use entry::KEYS;
use item::{Item, Reader};
pub(super) use remote::OAUTH_KEYS;
pub(super) use section::ALIASES;
use section::Section;
pub(super) use values::truth;

/// The top-level keys that concern us. The file is shared with Hermes Agent, which has many more.
pub(super) const SECTIONS: &[&str] =
    &["mcp_servers", "mcpServers", "servers", "hermes_mcp", "mcp", "mcp_discovery_timeout", "timeouts"];

pub(super) const SERVER_SECTIONS: &[&str] = &["mcp_servers", "mcpServers", "servers"];

#[rustfmt::skip]
pub(super) const SETTINGS_KEYS: &[&str] = &[
    "startup_wait", "discovery_lock_wait", "max_message_size", "max_name_length", "defaults",
    "schemas", "tool_search", "malware_check", "max_result_chars", "linger",
];

/// The mappings in an entry, each with its keys.
#[cfg(test)]
pub(super) const NESTED_KEYS: &[(&str, &[&str])] = &[
    ("tools", entry::TOOLS_KEYS),
    ("elicitation", entry::ELICITATION_KEYS),
    ("lifecycle", limits::LIFECYCLE_KEYS),
    ("sampling", limits::SAMPLING_KEYS),
    ("identity_header", remote::IDENTITY_KEYS),
    ("oauth", OAUTH_KEYS),
];

/// A shortened name ends in a hash, and needs room for something before it.
const SHORTEST_NAME_LIMIT: usize = 16;

/// Reads the settings and the entries. With `is_reload`, what a half-saved file looks like is an error.
pub(super) fn document(
    source: &Source,
    is_reload: bool,
    warnings: &mut Vec<Warning>,
) -> Result<(Settings, Vec<Entry>), Problem> {
    let reader = Reader::new(source, None);
    let Some(root) = reader.root() else { return Ok(Default::default()) };
    match root.node {
        Node::Map(_) => {}
        node if node.is_null() && is_reload => return Err(root.problem("the file is empty")),
        node if node.is_null() => {}
        _ => return Err(root.problem("the config must be a mapping, with the servers under `mcp_servers`")),
    }
    // Skipping a flaw here could drop a `trust` or a filter that was meant for every server.
    root.field("hermes_mcp").map_or(Ok(()), |ours| ours.check_sound())?;

    let settings = settings(&root);
    let mut listed = IndexMap::new();
    for section in server_sections(&root) {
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
    warn_of_near_misses(&root);
    warnings.extend(reader.take_warnings());

    let entries = listed.into_iter().map(|(name, (item, repeated))| {
        let reader = Reader::new(source, Some(name.into()));
        let mut entry = entry::read(name.into(), &item.read_by(&reader));
        if let Some(problem) = repeated {
            entry.standing = Standing::Blocked(problem.to_string());
        }
        warnings.extend(reader.take_warnings());
        entry
    });
    Ok((settings, entries.collect()))
}

pub(super) fn hosted_entry(
    source: &Source,
    name: &Arc<str>,
    node: &Node,
    warnings: &mut Vec<Warning>,
) -> Entry {
    let reader = Reader::new(source, Some(Arc::clone(name)));
    let entry = entry::read(Arc::clone(name), &reader.hosted(name, node));
    warnings.extend(reader.take_warnings());
    entry
}

/// The warning to give if the document has a server of the name that the host wants to use.
pub(super) fn clash(source: &Source, name: &Arc<str>) -> Option<Warning> {
    let reader = Reader::new(source, None);
    let item = server_sections(&reader.root()?).iter().find_map(|section| section.field(name))?;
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
    let is_foreign = root.reader.source.servers_key.is_some();
    for (key, item) in root.fields().filter(|(key, _)| !is_foreign && !SECTIONS.contains(key)) {
        // Hermes Agent's own keys, such as `lsp_servers`, may be a few letters away.
        let near = suggest(key, ["mcp_servers", "hermes_mcp"]);
        if let Some(near) =
            near.filter(|near| root.field(near).is_none() || key.to_lowercase().contains("mcp"))
        {
            item.warn(format!("is ignored; did you mean `{near}`?"));
        }
    }
    if server_sections(root).is_empty() {
        root.warn("there is no `mcp_servers` section, so no servers are configured");
    }
}

fn settings(root: &Item<'_>) -> Settings {
    let default = Settings::default();
    let top = Section::new([root.clone()]);
    let ours = top.section("hermes_mcp");
    ours.check_keys(SETTINGS_KEYS);
    ours.section("defaults").check_keys(entry::KEYS);
    let follows_file = root.at(&["mcp", "auto_reload_on_config_change"]).and_then(|item| item.flag());
    let name_limit = ours.read("max_name_length", Item::count).map(values::unlimited_if_zero);
    Settings {
        startup_wait: ours
            .read("startup_wait", Item::duration)
            .or_else(|| top.read("mcp_discovery_timeout", Item::duration))
            .unwrap_or(default.startup_wait),
        discovery_lock_wait: ours
            .read("discovery_lock_wait", Item::duration)
            .unwrap_or(default.discovery_lock_wait),
        max_message_size: ours
            .read("max_message_size", Item::size)
            .map_or(default.max_message_size, values::unlimited_if_zero),
        max_name_length: name_limit.unwrap_or(default.max_name_length).max(SHORTEST_NAME_LIMIT),
        max_result_chars: ours
            .read("max_result_chars", Item::count)
            .map_or(default.max_result_chars, values::unlimited_if_zero),
        tool_search: ours.read("tool_search", Item::flag).unwrap_or(default.tool_search),
        malware_check: ours.read("malware_check", Item::flag).unwrap_or(default.malware_check),
        schemas: ours.read("schemas", schema_form).unwrap_or(default.schemas),
        linger: ours.read("linger", Item::duration).unwrap_or(default.linger),
        auto_reload: follows_file.unwrap_or(default.auto_reload),
    }
}

fn schema_form(item: &Item<'_>) -> Option<Provider> {
    let (word, mut forms) = (item.word(), Provider::DERIVED.into_iter().chain([Provider::Mcp]));
    forms
        .find(|form| word.as_deref() == Some(form.form_name()))
        .or_else(|| item.reject("`original`, `portable`, `openai`, `anthropic` or `gemini`"))
}

/// `hermes_mcp.defaults`.
fn defaults<'a>(reader: &'a Reader<'a>) -> Option<Item<'a>> {
    reader.root()?.at(&["hermes_mcp", "defaults"])
}

/// Hermes Agent's own default for `timeout`.
fn default_timeout<'a>(reader: &'a Reader<'a>) -> Option<Duration> {
    reader.root()?.at(&["timeouts", "mcp", "tool_call"])?.timeout()
}
