//! The settings that concern all servers.

mod history;
mod rules;

use std::sync::Arc;

use super::item::{Item, Reader};
use super::section::Section;
use super::{secret_commands, values};
use crate::config::keys::{KEYS, SETTINGS_KEYS};
use crate::config::{Provider, Settings};

/// A shortened name ends in a hash, and needs room for something before it.
const SHORTEST_NAME_LIMIT: usize = 16;

/// `home_reader` is that of the home's own file, where that has a say in another's config.
pub(crate) fn read<'a>(reader: &'a Reader<'a>, home_reader: Option<&'a Reader<'a>>) -> Settings {
    let default = Settings::default();
    let top = Section::new(reader.roots());
    let ours = top.section("hermes_mcp");
    ours.check_keys(SETTINGS_KEYS);
    ours.section("defaults").check_keys(KEYS);
    secret_commands::check(&ours);
    let follows_file =
        reader.roots().find_map(|root| root.at(&["mcp", "auto_reload_on_config_change"])?.flag());
    let name_limit = ours.read("max_name_length", Item::count).map(values::unlimited_if_zero);
    let mut waits: Vec<_> = ours.all("startup_wait").chain(top.all("mcp_discovery_timeout")).collect();
    waits.sort_by_key(|item| item.rank());
    let managed = || reader.managed_root().or_else(|| home_reader?.managed_root());
    let every_root = || [managed(), reader.root(), home_reader.and_then(Reader::root)].into_iter().flatten();
    let with_home = Section::new(every_root().filter_map(|root| root.field("hermes_mcp")));
    let of_home = [managed(), home_reader.unwrap_or(reader).root()].into_iter().flatten();
    let of_home = Section::new(of_home.filter_map(|root| root.field("hermes_mcp")));
    let may_be_off = reader.source.home_file.as_ref().is_some_and(|it| it.fault_about("history").is_some());
    let home = reader.source.location.home.folder().filter(|_| !may_be_off);
    Settings {
        history: history::read(&with_home, &of_home, home).map(Arc::new),
        rules: rules::read(reader.source, &every_root().collect::<Vec<_>>()),
        startup_wait: waits.into_iter().find_map(Item::duration).unwrap_or(default.startup_wait),
        discovery_lock_wait: ours
            .read("discovery_lock_wait", Item::duration)
            .unwrap_or(default.discovery_lock_wait),
        max_message_size: ours
            .read("max_message_size", Item::size)
            .map_or(default.max_message_size, values::unlimited_if_zero),
        memory_budget: ours
            .read("memory_budget", Item::size)
            .map_or(default.memory_budget, values::unlimited_if_zero),
        max_name_length: name_limit.unwrap_or(default.max_name_length).max(SHORTEST_NAME_LIMIT),
        max_result_chars: ours
            .read("max_result_chars", Item::count)
            .map_or(default.max_result_chars, values::unlimited_if_zero),
        tool_search: ours.read("tool_search", Item::flag).unwrap_or(default.tool_search),
        malware_check: ours.read("malware_check", Item::flag).unwrap_or(default.malware_check),
        schemas: ours.read("schemas", schema_form).unwrap_or(default.schemas),
        linger: ours.read("linger", Item::duration).unwrap_or(default.linger),
        restart_note: ours.read("restart_note", Item::flag).unwrap_or(default.restart_note),
        auto_reload: follows_file.unwrap_or(default.auto_reload),
    }
}

fn schema_form(item: &Item<'_>) -> Option<Provider> {
    let (word, mut forms) = (item.word(), Provider::DERIVED.into_iter().chain([Provider::Mcp]));
    forms
        .find(|form| word.as_deref() == Some(form.form_name()))
        .or_else(|| item.reject("`original`, `portable`, `openai`, `anthropic` or `gemini`"))
}
