//! The tools on offer at one moment.

use std::borrow::Cow;
use std::sync::Arc;

use crate::protocol::json::Json;
use crate::protocol::tool::ToolDefinition;

/// One tool, under its public name.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub(crate) name: Arc<str>,
    pub(crate) server: Arc<str>,
    pub(crate) definition: Arc<ToolDefinition>,
}

impl Tool {
    pub(crate) fn unprefixed(server: &str, definition: &Arc<ToolDefinition>) -> Self {
        Self { name: definition.name.clone(), server: server.into(), definition: definition.clone() }
    }

    /// The name to give a model, and to call it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its server's name in the config.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The name that its server gives it.
    pub fn raw_name(&self) -> &str {
        &self.definition.name
    }

    /// The name of its server's toolset, `mcp-` and the server's name.
    pub fn toolset(&self) -> String {
        format!("mcp-{}", self.server)
    }

    /// What it does. Never empty.
    pub fn description(&self) -> Cow<'_, str> {
        match self
            .definition
            .get("description")
            .and_then(Json::to_text)
            .filter(|text| !text.trim().is_empty())
        {
            Some(text) => String::from(text).into(),
            None => format!("MCP tool {} from {}", self.raw_name(), self.server).into(),
        }
    }

    /// The JSON Schema of its arguments, as the server gave it unless that was invalid.
    pub fn input_schema(&self) -> Json {
        self.definition.get("inputSchema").cloned().unwrap_or(Json::EMPTY_OBJECT)
    }

    /// Whether the server claims that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.definition.hints.read_only
    }
}

/// An immutable list of tools, in config order of their servers. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    pub(crate) generation: u64,
    pub(crate) list: Arc<[Tool]>,
}

impl Tools {
    /// Rises whenever the list changes.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The tool with this public name.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.iter().find(|tool| tool.name() == name)
    }

    /// Each tool in turn.
    pub fn iter(&self) -> std::slice::Iter<'_, Tool> {
        self.list.iter()
    }

    /// How many tools there are.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The servers that have a tool in the list.
    pub fn servers(&self) -> Vec<&str> {
        let mut servers: Vec<_> = self.iter().map(Tool::server).collect();
        servers.dedup();
        servers
    }
}

impl<'a> IntoIterator for &'a Tools {
    type Item = &'a Tool;
    type IntoIter = std::slice::Iter<'a, Tool>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
