//! JSON, with or without comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::{Map, Value};

use super::splice;
use crate::config::document::jsonc::{HIDDEN_ESCAPE, hide_half_characters};

fn options() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..Default::default()
    }
}

pub(crate) fn parse(text: &str) -> Result<Value, String> {
    jsonc_parser::parse_to_serde_value(&hide_half_characters(text), &options()).map_err(|error| {
        format!("invalid JSON at line {}, column {}", error.line_display(), error.column_display())
    })
}

/// Sets the key at `path`, or removes it.
pub(crate) fn change(text: &str, path: &[&str], value: Option<&Value>) -> Option<String> {
    let readable = hide_half_characters(text);
    let root = CstRootNode::parse(&readable, &options()).ok()?;
    let (last, above) = path.split_last()?;
    let parent = above.iter().fold(root.object_value_or_set(), |outer, key| outer.object_value_or_set(key));
    match (parent.get(last), value) {
        (Some(property), Some(Value::Array(new))) if let Some(list) = parent.array_value(last) => {
            let Value::Array(old) = parse(&property.value()?.to_string()).ok()? else { return None };
            let (gone, added) = splice(&old, new);
            list.elements().drain(gone.clone()).for_each(CstNode::remove);
            for (at, item) in (gone.start..).zip(added) {
                list.insert(at, input(item));
            }
        }
        (Some(property), Some(value)) => property.set_value(input(value)),
        (Some(property), None) => property.remove(),
        (None, value) => _ = parent.append(last, input(value?)),
    }
    let changed = root.to_string();
    Some(if readable == text { changed } else { changed.replace(HIDDEN_ESCAPE, r"\u") })
}

/// Adds new keys to a mapping at the top.
pub(crate) fn extend(text: &str, mapping: &str, new: &Map<String, Value>) -> Option<String> {
    let root = CstRootNode::parse(text, &options()).ok()?;
    let parent = root.object_value()?.object_value(mapping)?;
    new.iter().for_each(|(key, value)| _ = parent.append(key, input(value)));
    Some(root.to_string())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
