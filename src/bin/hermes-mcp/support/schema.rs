//! The types and values that a parameter's schema allows.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

/// How many references and members of unions are followed for one property.
const MAX_BRANCHES: usize = 256;

/// None means any. `root` is the whole schema, for references.
pub fn types_of<'a>(property: &'a Value, root: &'a Value) -> Vec<&'a str> {
    let mut types = Vec::new();
    for schema in branches(property, root) {
        types.extend(schema.get("type").into_iter().chain(list(schema, "type")).filter_map(Value::as_str));
        types.extend(constants(schema).map(|value| -> &str { type_of(value) }));
    }
    types.sort_unstable();
    types.dedup();
    types
}

/// The values that it may take, or none if it is not limited to a list.
pub fn choices_of<'a>(property: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let branches = branches(property, root);
    let is_open = |schema: &&Value| {
        schema.get("type").is_some_and(|kind| kind != "null") && constants(schema).next().is_none()
    };
    // The property's own type only sums up those of its branches.
    if branches.iter().skip(1).any(is_open) {
        return Vec::new();
    }
    branches.into_iter().flat_map(constants).collect()
}

/// Those of the root and of what it is combined from, each with whether it is always required.
pub fn parameters(root: &Value) -> IndexMap<&String, (&Value, bool)> {
    let is_required = |name: &String| {
        [root]
            .into_iter()
            .chain(list(root, "allOf"))
            .any(|schema| list(schema, "required").iter().any(|it| it == name))
    };
    let mut all = IndexMap::new();
    for (name, property) in
        branches(root, root).into_iter().filter_map(|it| it.get("properties")?.as_object()).flatten()
    {
        all.entry(name).or_insert((property, is_required(name)));
    }
    all
}

/// The property's own schema first.
fn branches<'a>(property: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let (mut all, mut followed) = (vec![property], 0);
    while let Some(&schema) = all.get(followed) {
        let target =
            schema.get("$ref").and_then(Value::as_str).and_then(|it| root.pointer(it.strip_prefix('#')?));
        let members = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| list(schema, key));
        all.extend(members.chain(target).take(MAX_BRANCHES - all.len()));
        followed += 1;
    }
    all
}

fn constants(schema: &Value) -> impl Iterator<Item = &Value> {
    schema.get("const").into_iter().chain(list(schema, "enum"))
}

fn list<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Text is read as JSON if that gives a type which the schema allows, and is a string otherwise.
pub fn typed(text: &str, types: &[&str]) -> Option<Box<RawValue>> {
    let allows = |kind| types.is_empty() || types.contains(&kind);
    let fits = serde_json::from_str::<Value>(text).is_ok_and(|value| match type_of(&value) {
        "string" => false,
        "number" => {
            allows("number") || allows("integer") && value.as_f64().is_some_and(|it| it.fract() == 0.0)
        }
        kind => allows(kind),
    });
    if fits {
        return serde_json::from_str(text).ok();
    }
    allows("string").then(|| serde_json::value::to_raw_value(text).ok())?
}

pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
