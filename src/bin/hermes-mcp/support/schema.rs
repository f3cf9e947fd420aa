//! The types that a parameter's schema allows.

use serde_json::Value;

/// How many references and unions are followed to find a property's types.
const MAX_HOPS: usize = 4;

/// None means any. `root` is the whole schema, for references.
pub fn types_of<'a>(property: &'a Value, root: &'a Value) -> Vec<&'a str> {
    let mut types = Vec::new();
    collect_types(property, root, MAX_HOPS, &mut types);
    types
}

fn collect_types<'a>(schema: &'a Value, root: &'a Value, hops: usize, types: &mut Vec<&'a str>) {
    let list = |key| schema.get(key).and_then(Value::as_array).into_iter().flatten();
    types.extend(schema.get("type").into_iter().chain(list("type")).filter_map(Value::as_str));
    types.extend(schema.get("const").into_iter().chain(list("enum")).map(|value| -> &str { type_of(value) }));
    let target =
        schema.get("$ref").and_then(Value::as_str).and_then(|it| root.pointer(it.strip_prefix('#')?));
    for branch in
        list("anyOf").chain(list("oneOf")).chain(list("allOf")).chain(target).take(32).filter(|_| hops > 0)
    {
        collect_types(branch, root, hops - 1, types);
    }
    types.sort_unstable();
    types.dedup();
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
