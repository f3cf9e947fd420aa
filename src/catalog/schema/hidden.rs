//! Takes hidden text out of a definition, and leaves whatever goes back to the server.

use super::keywords::{Holds, holds};
use crate::protocol::json::{Json, Object};
use crate::render::invisible::{may_hide_in, strip_description};

/// For a tool's definition or any schema in it. The parts that hide nothing keep their bytes.
pub fn without_hidden_text(json: &Json) -> Json {
    if !hides(json) {
        return json.clone();
    }
    if let Some(list) = json.to_array() {
        return Json::array(list.iter().map(without_hidden_text));
    }
    let Some(members) = json.to_object() else { return json.clone() };
    let visible =
        members.iter().filter_map(|(keyword, value)| Some((keyword.into(), visible(keyword, value)?)));
    visible.collect::<Object>().into()
}

/// `None` for data that a call can do without, such as a `default`: altered, it would be untrue.
fn visible(keyword: &str, value: &Json) -> Option<Json> {
    match (keyword, holds(keyword)) {
        _ if hides(&Json::string(keyword)) => None,
        _ if !hides(value) => Some(value.clone()),
        ("description" | "title" | "$comment", _) => {
            Some(Json::string(&strip_description(&value.to_text()?)))
        }
        ("name" | "enum" | "const" | "required" | "$ref", _) => Some(value.clone()),
        ("inputSchema" | "outputSchema" | "annotations", _) | (_, Holds::Schema | Holds::SchemaList) => {
            (!value.is_string()).then(|| without_hidden_text(value))
        }
        (_, Holds::SchemaMap) => {
            let entries = value.to_object()?;
            let entries = entries.iter().map(|(name, entry)| (name.into(), without_hidden_text(entry)));
            Some(entries.collect::<Object>().into())
        }
        _ => None,
    }
}

/// Whether any string or key in the value has hidden characters. Those of a flag are not hidden.
pub(crate) fn hides(json: &Json) -> bool {
    if !may_hide_in(json.as_str()) {
        return false;
    }
    // Writing it anew undoes the escapes.
    let text = super::read(json).to_string();
    strip_description(&text).len() < text.len()
}
