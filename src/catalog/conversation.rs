//! The tool list of one conversation.

use std::collections::{HashMap, HashSet};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use super::tools::{Tool, Tools};
use crate::config::Provider;
use crate::protocol::json::Json;

const FORMAT: u32 = 1;

/// The tool definitions that head each request of one conversation.
///
/// Any change in them costs the provider's prompt cache from that point on, so they follow the hub only
/// when asked to, and then as little as they can.
///
/// ```
/// use hermes_mcp::{Config, ConversationTools, Hub, Provider, Refresh};
///
/// # let home = tempfile::tempdir()?;
/// # let config = Config::loader().home(home.path()).file("tests/fixture/notes.yaml").load()?;
/// # let hub = Hub::builder(config).start()?.blocking();
/// # hub.wait(Hub::discover);
/// let mut tools = ConversationTools::new(Provider::Anthropic);
/// // Before each turn:
/// tools.refresh(&hub.tools(), Refresh::KeepPrefix);
/// let request = serde_json::json!({"tools": tools.definitions()});
/// assert_eq!(request["tools"][0]["name"], "mcp__files__read_file");
/// # hub.shutdown();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ConversationTools {
    series: u64,
    generation: u64,
    state: State,
}

/// How far [`ConversationTools::refresh`] may disturb the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refresh {
    /// Between turns. Tools keep their places and the definitions already sent, even while their server is
    /// down. Those that are gone for good are dropped, and new ones go last.
    KeepPrefix,
    /// Takes the hub's order and definitions, unless the names are the same.
    ByName,
    /// Takes the hub's order and definitions, as after a reload.
    Reload,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct State {
    format: u32,
    provider: Provider,
    toolsets: Option<Vec<String>>,
    tools: Vec<OfferedTool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OfferedTool {
    name: String,
    /// Its server, and that server's name for it. `None` for a tool of the host's own.
    origin: Option<(String, String)>,
    /// Saved as a string, so that a store which reorders keys leaves it alone.
    #[serde(serialize_with = "to_text", deserialize_with = "from_text")]
    definition: Json,
}

impl ConversationTools {
    /// An empty list, which the first [`refresh`](Self::refresh) fills.
    pub fn new(provider: Provider) -> Self {
        Self {
            series: 0,
            generation: 0,
            state: State { format: FORMAT, provider, toolsets: None, tools: Vec::new() },
        }
    }

    /// Adds or replaces a tool of the host's own. No refresh removes it.
    #[must_use]
    pub fn with_own(mut self, name: &str, definition: impl Into<Json>) -> Self {
        let entry = OfferedTool { name: name.into(), origin: None, definition: definition.into() };
        match self.state.tools.iter_mut().find(|old| old.name == name) {
            Some(old) => *old = entry,
            None => self.state.tools.push(entry),
        }
        self
    }

    /// From the next refresh on, takes only the tools of these [toolsets](Tool::toolset), or servers.
    #[must_use]
    pub fn with_toolsets(mut self, toolsets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.state.toolsets = Some(toolsets.into_iter().map(Into::into).collect());
        self
    }

    /// Follows `tools`, and gives the names that were added. A list older than the last one from the same
    /// hub is ignored.
    pub fn refresh(&mut self, tools: &Tools, how: Refresh) -> Vec<String> {
        if tools.series == self.series && tools.generation < self.generation {
            return Vec::new();
        }
        (self.series, self.generation) = (tools.series, tools.generation);
        let old = &self.state.tools;
        let offered: Vec<_> = tools.iter().filter(|tool| self.wants(tool.server())).collect();
        let by_name: HashMap<_, _> = offered.iter().map(|tool| (tool.name(), *tool)).collect();
        let stays = |entry: &&OfferedTool| match (&entry.origin, by_name.get(entry.name.as_str())) {
            (None, _) => true,
            _ if how != Refresh::KeepPrefix => false,
            // In a saved list, the name may have been another tool's.
            (Some((server, raw_name)), Some(tool)) => tool.server() == server && tool.raw_name() == raw_name,
            (Some((server, _)), None) => self.wants(server) && tools.awaits(server),
        };
        let mut new: Vec<_> = old.iter().filter(stays).cloned().collect();
        let kept = names(&new);
        let fresh: Vec<_> = offered.into_iter().filter(|tool| !kept.contains(tool.name())).collect();
        new.extend(fresh.into_iter().map(|tool| self.entry(tool)));

        let known = names(old);
        let added = new.iter().filter(|it| !known.contains(&*it.name)).map(|it| it.name.clone()).collect();
        if how != Refresh::ByName || names(&new) != known {
            self.state.tools = new;
        }
        added
    }

    /// What to send to the provider.
    pub fn definitions(&self) -> Vec<Json> {
        self.state.tools.iter().map(|entry| entry.definition.clone()).collect()
    }

    /// The names that the model may call, in the order of [`definitions`](Self::definitions).
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.state.tools.iter().map(|entry| entry.name.as_str())
    }

    /// The [generation](Tools::generation) last followed.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The list, to be stored with its conversation.
    pub fn save(&self) -> Json {
        json!(self.state).into()
    }

    /// Resumes a saved list, and refreshes it with [`Refresh::KeepPrefix`]. The hub may be a new one.
    pub fn restore(saved: &Json, tools: &Tools) -> Result<Self, serde_json::Error> {
        let state: State = saved.deserialize()?;
        if state.format != FORMAT {
            return Err(serde_json::Error::custom(format!("the list has unknown format {}", state.format)));
        }
        let mut restored = Self { series: 0, generation: 0, state };
        restored.refresh(tools, Refresh::KeepPrefix);
        Ok(restored)
    }

    fn wants(&self, server: &str) -> bool {
        let is_its = |toolset: &String| toolset == server || toolset.strip_prefix("mcp-") == Some(server);
        self.state.toolsets.as_ref().is_none_or(|toolsets| toolsets.iter().any(is_its))
    }

    fn entry(&self, tool: &Tool) -> OfferedTool {
        OfferedTool {
            name: tool.name().into(),
            origin: Some((tool.server().into(), tool.raw_name().into())),
            definition: tool.definition(self.state.provider),
        }
    }
}

fn names(entries: &[OfferedTool]) -> HashSet<&str> {
    entries.iter().map(|entry| entry.name.as_str()).collect()
}

fn to_text<S: Serializer>(json: &Json, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(json.as_str())
}

fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
    Json::parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}
