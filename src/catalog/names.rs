//! Public names for tools: legal, distinct, and never handed from one tool to another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::util::slug::{is_legal, sanitise, with_suffix};

/// How many names of vanished tools are kept out of use. Only a server that invents names forever gets here.
const MAX_RETIRED: usize = 100_000;

/// How public names are formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    /// `mcp__server__tool`, as in Hermes Agent.
    #[default]
    Library,
    /// `server__tool`, since the gateway's clients add a prefix of their own.
    Gateway,
    /// The server's own names, for a scope with one server.
    Own,
}

impl Naming {
    /// What all of a server's names start with, before any is shortened.
    pub fn prefix(self, server: &str) -> String {
        self.join(server, "")
    }

    /// The name that a tool gets when nothing else wants it.
    pub fn plain(self, server: &str, tool: &str, limit: usize) -> String {
        if self == Self::Own {
            return tool.to_owned();
        }
        let name = self.join(server, tool);
        if name.len() <= limit { name } else { with_suffix(&name, &name, limit) }
    }

    fn join(self, server: &str, tool: &str) -> String {
        let parts: &[&str] = match self {
            Self::Library => &["mcp__", server, "__", tool],
            Self::Gateway => &[server, "__", tool],
            Self::Own => &[tool],
        };
        sanitise(parts.concat())
    }
}

/// A tool by its raw names: the server's, then its own.
pub(crate) type Origin = (Arc<str>, Arc<str>);

/// Every name that one scope has given out.
#[derive(Debug, Default)]
pub(crate) struct Names {
    naming: Naming,
    given: HashMap<Origin, Arc<str>>,
    taken: HashSet<Arc<str>>,
}

impl Names {
    /// `reserved` are the names of the host's own tools.
    pub(crate) fn new(naming: Naming, reserved: impl IntoIterator<Item = Arc<str>>) -> Self {
        Self { naming, given: HashMap::new(), taken: reserved.into_iter().collect() }
    }

    pub(crate) fn naming(&self) -> Naming {
        self.naming
    }

    pub(crate) fn get(&self, origin: &Origin) -> Option<&Arc<str>> {
        self.given.get(origin)
    }

    /// Names those of `tools` that have no name yet. They come in config order of their servers.
    pub(crate) fn extend(&mut self, tools: &[Origin], limit: usize) {
        let servers = tools.chunk_by(|(one, _), (next, _)| one == next).enumerate();
        let all = servers.flat_map(|(place, tools)| tools.iter().map(move |origin| (place, origin)));
        let mut contenders: Vec<_> = all.filter(|(_, origin)| !self.given.contains_key(origin)).collect();
        // Names that need no rewriting go first. Among one server's, only the others can clash.
        contenders.sort_by_cached_key(|&(place, (server, tool))| {
            let needs_rewriting = !server.chars().chain(tool.chars()).all(is_legal);
            (needs_rewriting, place, needs_rewriting.then_some(tool))
        });
        self.given.reserve(contenders.len());
        self.taken.reserve(contenders.len());
        let mut losers = Vec::new();
        for (_, origin @ (server, tool)) in contenders {
            if !self.claim(origin, &self.naming.plain(server, tool, limit)) {
                losers.push(origin);
            }
        }
        for origin @ (server, tool) in losers {
            let stem = self.naming.join(server, tool);
            let mut seed = format!("{server}\0{tool}");
            while !self.claim(origin, &with_suffix(&stem, &seed, limit)) {
                seed.push('\0');
            }
        }
    }

    fn claim(&mut self, origin: &Origin, name: &str) -> bool {
        let name: Arc<str> = name.into();
        let is_free = self.taken.insert(name.clone());
        if is_free {
            self.given.insert(origin.clone(), name);
        }
        is_free
    }

    /// `count` is about how many origins are `live`.
    pub(crate) fn forget_retired(&mut self, count: usize, live: impl Iterator<Item = Origin>) {
        if self.given.len() > count + MAX_RETIRED {
            let live: HashSet<_> = live.collect();
            for (_, name) in self.given.extract_if(|origin, _| !live.contains(origin)) {
                self.taken.remove(&name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::slug::digest;

    fn assign(names: &mut Names, tools: &[(&str, &str)]) -> Vec<String> {
        let origins: Vec<Origin> =
            tools.iter().map(|(server, tool)| ((*server).into(), (*tool).into())).collect();
        names.forget_retired(origins.len(), origins.iter().cloned());
        names.extend(&origins, 64);
        origins.iter().map(|origin| names.get(origin).unwrap().to_string()).collect()
    }

    fn gateway() -> Names {
        Names::new(Naming::Gateway, [])
    }

    #[test]
    fn library_names_are_hermes_agents() {
        let longest = "t".repeat(56);
        for (server, tool, name) in [
            ("my-docs", "page.get", "mcp__my_docs__page_get"),
            ("Files 2", "Read--All/v1", "mcp__Files_2__Read__All_v1"),
            ("café", "天気😀", "mcp__caf______"),
            ("a__b", "c", "mcp__a__b__c"),
            ("s", &longest, &format!("mcp__s__{longest}")),
            (
                "inventory-service",
                "list_all_items_in_every_warehouse_grouped_by_region",
                "mcp__inventory_service__list_all_items_in_every_warehou_9b62d665",
            ),
        ] {
            assert_eq!(Naming::Library.plain(server, tool, 64), name);
        }
    }

    #[test]
    fn the_contender_that_needed_no_rewriting_keeps_the_plain_name() {
        let names = assign(&mut gateway(), &[("x-y", "a_b"), ("x_y", "a.b"), ("x_y", "a_b")]);
        let suffixed = |seed| format!("x_y__a_b_{:.8}", digest(seed));
        assert_eq!(names, [suffixed("x-y\0a_b"), suffixed("x_y\0a.b"), "x_y__a_b".into()]);
    }

    #[test]
    fn a_tie_goes_to_config_order_and_then_to_the_raw_name() {
        assert_eq!(assign(&mut gateway(), &[("a__b", "c"), ("a", "b__c")])[0], "a__b__c");
        assert_eq!(assign(&mut gateway(), &[("s", "a.b"), ("s", "a-b")])[1], "s__a_b");
    }

    #[test]
    fn a_name_never_moves_to_another_tool() {
        let mut names = gateway();
        assert_eq!(assign(&mut names, &[("s", "a.b")]), ["s__a_b"]);
        assert_ne!(assign(&mut names, &[("s", "a_b")]), ["s__a_b"]);
        assert_eq!(assign(&mut names, &[("s", "a_b"), ("s", "a.b")])[1], "s__a_b");
    }

    #[test]
    fn the_hosts_own_tool_keeps_its_name_and_a_loser_stays_within_the_limit() {
        let tool = "t".repeat(61);
        let plain = format!("s__{tool}");
        let names = assign(&mut Names::new(Naming::Gateway, [plain.as_str().into()]), &[("s", &tool)]);
        assert_eq!(names, [format!("{plain:.55}_{:.8}", digest(format!("s\0{tool}")))]);
    }
}
