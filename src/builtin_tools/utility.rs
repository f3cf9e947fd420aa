//! Tools that the hub makes up, so that a model can reach a server's resources and prompts.

use std::sync::Arc;

use serde_json::{Value, json};

use super::common::{define, inner_arguments, open_object, report, required, without_blanks};
use crate::api::prompt::{PromptArgument, PromptMessage, PromptOutput, PromptTemplate};
use crate::api::resource::{Resource, items};
use crate::catalog::definition::ToolDefinition;
use crate::config::Server;
use crate::protocol::handshake::ServerInfo;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::render::envelope::placeholder;
use crate::render::invisible::{strip, strip_description};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Utility {
    ListResources,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

impl Utility {
    /// Those that a server gets, in order. Its tool filters have no say.
    pub fn offered(server: &Server, server_info: &ServerInfo) -> impl Iterator<Item = Self> + use<> {
        let resources = server_info.offers("resources").then_some([Self::ListResources, Self::ReadResource]);
        let prompts = server_info.offers("prompts").then_some([Self::ListPrompts, Self::GetPrompt]);
        let pairs =
            [resources, prompts].map(|pair| pair.filter(|[tool, _]| tool.setting(server) != Some(false)));
        pairs.into_iter().flatten().flatten()
    }

    /// What the server's entry says about offering it, if anything.
    pub fn setting(self, server: &Server) -> Option<bool> {
        match self {
            Self::ListResources | Self::ReadResource => server.resource_tools,
            Self::ListPrompts | Self::GetPrompt => server.prompt_tools,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ListResources => "list_resources",
            Self::ReadResource => "read_resource",
            Self::ListPrompts => "list_prompts",
            Self::GetPrompt => "get_prompt",
        }
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::ListResources => method::LIST_RESOURCES,
            Self::ReadResource => method::READ_RESOURCE,
            Self::ListPrompts => method::LIST_PROMPTS,
            Self::GetPrompt => method::GET_PROMPT,
        }
    }

    /// The key of the list that its method gives page by page.
    pub fn paged_key(self) -> Option<&'static str> {
        match self {
            Self::ListResources => Some("resources"),
            Self::ListPrompts => Some("prompts"),
            Self::ReadResource | Self::GetPrompt => None,
        }
    }

    pub fn definition(self, server: &str) -> Arc<ToolDefinition> {
        let (action, properties, required): (_, _, &[_]) = match self {
            Self::ListResources => ("List the resources of", json!({}), &[]),
            Self::ReadResource => (
                "Read a resource by its URI from",
                json!({"uri": {"type": "string", "description": "The URI of the resource"}}),
                &["uri"],
            ),
            Self::ListPrompts => ("List the prompts of", json!({}), &[]),
            Self::GetPrompt => (
                "Get a prompt by its name from",
                json!({
                    "name": {"type": "string", "description": "The name of the prompt"},
                    "arguments": open_object("The prompt's arguments"),
                }),
                &["name"],
            ),
        };
        define(self.name(), &format!("{action} MCP server '{server}'"), properties, required, true)
    }

    /// The params of its request, or what is wrong with the arguments.
    pub fn params(self, arguments: &Object) -> Result<Object, String> {
        let given = |key| required(arguments, key).map(|text| Object::new().with(key, Json::string(&text)));
        match self {
            Self::ListResources | Self::ListPrompts => Ok(Object::new()),
            Self::ReadResource => given("uri"),
            Self::GetPrompt => Ok(given("name")?.with("arguments", as_strings(&inner_arguments(arguments)?))),
        }
    }

    /// Turns its method's result into a tool's.
    pub fn present(self, result: &Json) -> Json {
        let listing = |key: &'static str, entry: fn(Json) -> Option<Value>| {
            let mut listing =
                json!({key: items(result, key).into_iter().filter_map(entry).collect::<Value>()});
            if result.to_object().is_some_and(|result| result.has_key("nextCursor")) {
                listing["truncated"] = true.into();
            }
            report(listing, [])
        };
        match self {
            Self::ListResources => listing("resources", |entry| Resource::read(entry).map(resource)),
            Self::ListPrompts => listing("prompts", |entry| PromptTemplate::read(entry).map(prompt)),
            Self::GetPrompt => conversation(PromptOutput::read(result)),
            Self::ReadResource => {
                let embed =
                    |part| Object::new().with("type", json!("resource")).with("resource", part).into();
                Object::new()
                    .with("content", Json::array(items(result, "contents").into_iter().map(embed)))
                    .into()
            }
        }
    }
}

/// A prompt's arguments are all strings, and servers refuse a number.
pub(crate) fn as_strings(arguments: &Object) -> Object {
    let given = arguments.iter().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| (key.into(), Json::string(&value.to_plain_text()))).collect()
}

fn resource(Resource { uri, name, description, mime_type, .. }: Resource) -> Value {
    let (name, description, mime_type) = (prose(Some(name)), prose(description), prose(mime_type));
    without_blanks(json!({"uri": uri, "name": name, "description": description, "mimeType": mime_type}))
}

fn prompt(PromptTemplate { name, description, arguments, .. }: PromptTemplate) -> Value {
    let argument = |PromptArgument { name, description, required }| {
        let mut argument = without_blanks(json!({"name": name, "description": prose(description)}));
        argument["required"] = json!(required);
        argument
    };
    let arguments: Value = arguments.into_iter().map(argument).collect();
    without_blanks(json!({"name": name, "description": prose(description), "arguments": arguments}))
}

fn conversation(PromptOutput { description, messages }: PromptOutput) -> Json {
    let mut attachments = Vec::new();
    let message = |message: PromptMessage| {
        let content = message.text().unwrap_or_else(|| {
            attachments.push(message.content);
            placeholder(attachments.len())
        });
        json!({"role": strip(&message.role), "content": strip(&content)})
    };
    let mut conversation = json!({"messages": messages.into_iter().map(message).collect::<Value>()});
    if let Some(description) = prose(description) {
        conversation["description"] = description.into();
    }
    report(conversation, attachments)
}

fn prose(text: Option<String>) -> Option<String> {
    text.map(|text| strip_description(&text).into_owned())
}
