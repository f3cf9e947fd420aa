//! What the hub's own tools share: how they are defined, read their arguments and answer.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::catalog::definition::ToolDefinition;
use crate::protocol::json::{Json, Object};
use crate::render::json::reveal;
use crate::render::repair_result::text_block;

pub(crate) fn define(
    name: &str,
    description: &str,
    properties: Value,
    required: &[&str],
    is_read_only: bool,
) -> Arc<ToolDefinition> {
    let tool = json!({
        "name": name,
        "description": description,
        "inputSchema": without_blanks(json!({"type": "object", "properties": properties, "required": required})),
        "annotations": {"readOnlyHint": is_read_only},
    });
    Arc::new(ToolDefinition::read(&tool.into()).expect("it has a name and is shallow"))
}

pub(super) fn open_object(description: &str) -> Value {
    json!({"type": "object", "description": description, "properties": {}, "additionalProperties": true})
}

pub(super) fn required(arguments: &Object, key: &str) -> Result<String, String> {
    let text = arguments.text(key).filter(|text| !text.is_empty());
    text.map(Into::into).ok_or_else(|| format!("Missing required parameter '{key}'"))
}

/// The `arguments` parameter. Where a provider has no open objects, models write one as a string.
pub(super) fn inner_arguments(arguments: &Object) -> Result<Object, String> {
    let given = arguments.get("arguments").map(Json::to_plain_text).filter(|given| !given.trim().is_empty());
    let Some(given) = given else { return Ok(Object::new()) };
    let object = Json::parse(&given).ok().and_then(|given| given.to_object());
    object.ok_or_else(|| "Parameter 'arguments' must be a JSON object".into())
}

/// A tool result that says `value`, with any blocks that JSON text cannot hold after it.
pub(super) fn report(value: impl Into<Json>, attachments: impl IntoIterator<Item = Json>) -> Json {
    let blocks = [text_block(&reveal(&value.into()))].into_iter().chain(attachments);
    Object::new().with("content", Json::array(blocks)).into()
}

/// A tool result that tells the model of its mistake.
pub(crate) fn refusal(message: &str) -> Json {
    Object::new().with("content", Json::array([text_block(message)])).with("isError", json!(true)).into()
}

pub(super) fn without_blanks(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    object
}
