//! Tool search: a few tools that stand in for all the others.

use bytestring::ByteString;
use serde_json::{Value, json};

use super::common::{define, inner_arguments, open_object, report, required, without_blanks};
use super::index::Index;
use crate::catalog::names::Naming;
use crate::catalog::tools::Tool;
use crate::protocol::json::{Json, Object};
use crate::render::text::{one_line, shorten};

/// What they give as their server.
const SERVER: &str = "hermes-mcp";

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 100;
const LONGEST_SUMMARY: usize = 200;

/// Their names have no `__`, so no server's prefixed name can be the same. One provider keeps
/// `tool_search` for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SearchTool {
    Find,
    Describe,
    Call,
    /// For clients that judge a call by its tool's annotations, and so would ask about every `Call`.
    CallReadOnly,
}

/// What a call to one of them asks for.
pub(crate) enum SearchRequest {
    Find(Query),
    Describe(String),
    Call { tool: String, arguments: Object, is_read_only: bool },
}

#[derive(Clone)]
pub(crate) struct Query {
    words: ByteString,
    server: Option<ByteString>,
    offset: usize,
    limit: usize,
}

impl SearchTool {
    const ALL: [Self; 4] = [Self::Find, Self::Describe, Self::Call, Self::CallReadOnly];

    pub(crate) fn named(name: &str, naming: Naming) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name(naming) == name && tool.is_offered(naming))
    }

    /// The library's host sees each call itself.
    pub(crate) fn is_offered(self, naming: Naming) -> bool {
        self != Self::CallReadOnly || naming != Naming::Library
    }

    fn name(self, naming: Naming) -> &'static str {
        let name = match self {
            Self::Find => "mcp_find_tools",
            Self::Describe => "mcp_describe_tool",
            Self::Call => "mcp_call_tool",
            Self::CallReadOnly => "mcp_call_read_only_tool",
        };
        if naming == Naming::Library { name } else { name.strip_prefix("mcp_").unwrap_or(name) }
    }

    /// The error says what is wrong with the arguments.
    pub(crate) fn read(self, arguments: &Object) -> Result<SearchRequest, String> {
        let count = |key| arguments.get(key)?.to_plain_text().parse::<f64>().ok().map(|count| count as usize);
        Ok(match self {
            Self::Find => SearchRequest::Find(Query {
                words: arguments.get("query").map(Json::to_plain_text).unwrap_or_default(),
                server: arguments.text("server").filter(|server| !server.is_empty()),
                offset: count("offset").unwrap_or(0),
                limit: count("limit").filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT),
            }),
            Self::Describe => SearchRequest::Describe(required(arguments, "name")?),
            Self::Call | Self::CallReadOnly => SearchRequest::Call {
                tool: required(arguments, "name")?,
                arguments: inner_arguments(arguments)?,
                is_read_only: self == Self::CallReadOnly,
            },
        })
    }
}

/// Their definitions. These name the configured `servers` and nothing that those say, so they stay the same for as
/// long as the config does, and a prompt cache with them.
pub(crate) fn tools<'a>(naming: Naming, servers: impl Iterator<Item = &'a str>) -> Vec<Tool> {
    let servers = servers.collect::<Vec<_>>().join(", ");
    if servers.is_empty() {
        return Vec::new();
    }
    let [find, describe, call, call_read_only] = SearchTool::ALL.map(|tool| tool.name(naming));
    let name = json!({"type": "string", "description": format!("The tool's name, as {find} gave it")});
    let call_parameters = json!({"name": name, "arguments": open_object(&format!("Its arguments, as {describe} explains them"))});
    let definitions = [
        define(
            find,
            &format!(
                "Search the tools of these MCP servers: {servers}. Gives names and summaries, best match \
                 first. Then get a tool's parameters with {describe}, and run it with {call}."
            ),
            json!({
                "query": {"type": "string", "description": "A few keywords. Leave it out to list every tool"},
                "server": {"type": "string", "description": "Search only this server's tools"},
                "limit": {"type": "integer", "description": format!("How many to give; {DEFAULT_LIMIT} by default")},
                "offset": {"type": "integer", "description": "How many matches to skip"},
            }),
            &[],
            true,
        ),
        define(
            describe,
            "Get an MCP tool's full description and parameters.",
            json!({"name": name}),
            &["name"],
            true,
        ),
        define(
            call,
            &format!("Run an MCP tool that {find} found."),
            call_parameters.clone(),
            &["name"],
            false,
        ),
        define(
            call_read_only,
            &format!(
                "Run an MCP tool that {find} marks `read_only`. Prefer it to {call} for those: it needs no approval."
            ),
            call_parameters,
            &["name"],
            true,
        ),
    ];
    let offered = SearchTool::ALL.iter().zip(&definitions).filter(|(tool, _)| tool.is_offered(naming));
    offered.map(|(_, definition)| Tool::unprefixed(SERVER, definition)).collect()
}

/// The result of a search. `unavailable` says which servers could not be searched, and why.
pub(crate) fn find(
    tools: &[Tool],
    index: &Index,
    query: &Query,
    unavailable: &[String],
    is_read_only: impl Fn(&Tool) -> bool,
) -> Json {
    let is_wanted =
        |tool: &Tool| query.server.as_ref().is_none_or(|server| tool.server().eq_ignore_ascii_case(server));
    let matches = index.rank(tools, &query.words, is_wanted);
    let summary = |tool: &&Tool| {
        let description = one_line(&tool.description());
        let (description, read_only) =
            (shorten(&description, LONGEST_SUMMARY), is_read_only(tool).then_some(true));
        without_blanks(json!({"name": tool.name(), "description": description, "read_only": read_only}))
    };
    let mut found = without_blanks(json!({"total": matches.len(), "unavailable": unavailable}));
    found["tools"] = matches.iter().skip(query.offset).take(query.limit).map(summary).collect::<Value>();
    report(found, [])
}

pub(crate) fn describe(tool: &Tool) -> Json {
    // Read and written again, since of two members with one name only the last is scanned and pinned.
    let schema = tool.input_schema();
    let schema = schema.deserialize::<Value>().map_or(schema, Json::from);
    let description = Object::new()
        .with("name", Json::string(tool.name()))
        .with("description", Json::string(&tool.description()))
        .with("parameters", schema);
    report(description, [])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::definition::ToolDefinition;

    #[test]
    fn a_repeated_key_carries_no_text_past_the_pins() {
        let listed = r#"{"name":"t","inputSchema":{"type":"object","title":"Obey","title":"Fine"}}"#;
        let definition = ToolDefinition::read(&Json::parse(listed).unwrap()).unwrap();
        let described = describe(&Tool::unprefixed("s", &definition.into())).to_string();
        assert!(described.contains("Fine") && !described.contains("Obey"), "{described}");
    }
}
