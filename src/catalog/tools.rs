//! The tools on offer at one moment.

use std::borrow::Cow;
use std::sync::Arc;

use super::definition::ToolDefinition;
use super::schema::{Form, Losses, with_standard_types, without_hidden_text};
use crate::config::Provider;
use crate::protocol::era::Revision;
use crate::protocol::json::{Json, Object};
use crate::render::invisible::strip_description;

/// One tool, under its public name.
#[derive(Clone, Debug)]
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

    /// What it does, without any hidden characters. Never empty.
    pub fn description(&self) -> Cow<'_, str> {
        let given = self.definition.get("description").and_then(Json::to_text).unwrap_or_default();
        match strip_description(&given) {
            text if !text.trim().is_empty() => text.into_owned().into(),
            _ => format!("MCP tool {} from {}", strip_description(self.raw_name()), self.server).into(),
        }
    }

    /// The JSON Schema of its arguments, as the server gave it unless that was invalid or hid text.
    pub fn input_schema(&self) -> Json {
        self.visible(self.definition.input_schema().clone())
    }

    /// The schema of its arguments, in a form that `provider` accepts. Parameters may have other names in
    /// it, which a call maps back.
    pub fn schema(&self, provider: Provider) -> Json {
        match provider {
            Provider::Mcp => self.input_schema(),
            _ => self.form(provider).schema.clone(),
        }
    }

    /// Its entry in the list of tools that `provider`'s API takes.
    pub fn definition(&self, provider: Provider) -> Json {
        let function = |schema_key| {
            Object::new()
                .with("name", Json::string(self.name()))
                .with("description", Json::string(&self.description()))
                .with(schema_key, self.schema(provider))
        };
        match provider {
            Provider::Mcp => self.listed(Provider::Mcp, Revision::HANDSHAKE),
            Provider::Hermes | Provider::Gemini => function("parameters").into(),
            Provider::Anthropic => function("input_schema").into(),
            Provider::OpenAi => Object::new()
                .with("type", Json::string("function"))
                .with("function", function("parameters"))
                .into(),
        }
    }

    #[doc(hidden)]
    pub fn is_trusted_read(&self, trust: crate::config::Trust) -> bool {
        self.definition.hints.is_trusted_read(trust)
    }

    #[doc(hidden)]
    pub fn tokens(&self) -> usize {
        self.definition.tokens()
    }

    #[doc(hidden)]
    pub fn losses(&self, provider: Provider) -> &Losses {
        &self.form(provider).losses
    }

    /// Its entry in a `tools/list` of this revision, with the schema in this provider's form.
    pub(crate) fn listed(&self, schemas: Provider, revision: Revision) -> Json {
        let entry = self.visible(self.definition.to_json(self.name(), revision));
        match schemas {
            Provider::Mcp => entry,
            _ => entry.to_object().unwrap_or_default().with("inputSchema", self.schema(schemas)).into(),
        }
    }

    fn form(&self, provider: Provider) -> &Form {
        self.definition.derived.form(self.definition.input_schema(), provider)
    }

    /// The definition itself stays as it is, since pins are compared with it.
    fn visible(&self, part: Json) -> Json {
        let hides_text = self.definition.findings.as_ref().is_some_and(|findings| findings.hides_text);
        with_standard_types(&if hides_text { without_hidden_text(&part) } else { part })
    }

    /// Whether the server claims that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.definition.hints.read_only
    }

    /// Whether it may destroy something. Unless the server says, any tool that is not read-only may.
    pub fn is_destructive(&self) -> bool {
        self.hint("destructiveHint").unwrap_or(!self.is_read_only())
    }

    /// Whether the server claims that repeating a call has no further effect.
    pub fn is_idempotent(&self) -> bool {
        self.definition.hints.idempotent
    }

    /// Whether it may reach things outside its server's own domain, such as the web. Unless the server says, it may.
    pub fn is_open_world(&self) -> bool {
        self.hint("openWorldHint").unwrap_or(true)
    }

    /// Its name for people, without any hidden characters.
    pub fn title(&self) -> Option<String> {
        let given = [self.definition.get("title").cloned(), self.annotation("title")];
        let titles = given.iter().flatten().filter_map(Json::to_text);
        titles.map(|title| strip_description(&title).into_owned()).find(|title| !title.trim().is_empty())
    }

    /// The JSON Schema of its structured result, if it has one. Results are not checked against it.
    pub fn output_schema(&self) -> Option<Json> {
        self.definition.get("outputSchema").map(|schema| self.visible(schema.clone()))
    }

    fn hint(&self, key: &str) -> Option<bool> {
        self.annotation(key)?.to_bool()
    }

    fn annotation(&self, key: &str) -> Option<Json> {
        self.definition.get("annotations")?.to_object()?.get(key).cloned()
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        let is_same = Arc::ptr_eq(&self.definition, &other.definition) || self.definition == other.definition;
        is_same && self.name == other.name && self.server == other.server
    }
}

/// An immutable list of tools, in config order of their servers. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    /// Tells apart the lists of different hubs, whose generations cannot be compared.
    pub(crate) series: u64,
    pub(crate) generation: u64,
    pub(crate) list: Arc<[Tool]>,
    /// Servers that are down or have yet to list their tools. `None` until the config has been applied.
    pub(crate) awaited: Option<Arc<[Arc<str>]>>,
}

impl Tools {
    /// Rises whenever the list of one hub changes.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Every tool's [definition](Tool::definition) for `provider`. The same tools always give the same bytes.
    pub fn definitions(&self, provider: Provider) -> Vec<Json> {
        self.iter().map(|tool| tool.definition(provider)).collect()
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

    /// Whether this server's tools may be missing only for the moment.
    pub(crate) fn awaits(&self, server: &str) -> bool {
        self.awaited.as_ref().is_none_or(|awaited| awaited.iter().any(|name| &**name == server))
    }
}

impl<'a> IntoIterator for &'a Tools {
    type Item = &'a Tool;
    type IntoIter = std::slice::Iter<'a, Tool>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
