//! What each provider is reported to refuse. It shares no code with the library.

use hermes_mcp::Provider;
use serde_json::Value;

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

#[track_caller]
pub fn assert_obeys(root: &Value, provider: Provider) {
    if let Err(fault) = check(root, provider) {
        panic!("{provider:?} refuses {fault}\nin {:.3000}", root.to_string());
    }
}

fn check(root: &Value, provider: Provider) -> Result<(), String> {
    require(root["type"] == "object" && root["properties"].is_object(), "a root that is no object", root)?;
    if provider != Provider::Hermes {
        let is_plain =
            ["anyOf", "oneOf", "allOf", "enum", "not", "$ref"].iter().all(|it| root.get(it).is_none());
        require(is_plain, "a union at the root", root)?;
    }
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        match provider {
            Provider::OpenAi => standard(node, root).and(openai(node)),
            Provider::Anthropic => standard(node, root).and(anthropic(node)),
            Provider::Gemini => gemini(node),
            _ => require(node.get("definitions").is_none(), "`definitions`", node),
        }?;
        pending.extend(children(node).into_iter().filter(|child| child.is_object()));
    }
    Ok(())
}

fn children(node: &Value) -> Vec<&Value> {
    let single = ["items", "additionalProperties", "not", "if", "then", "else", "propertyNames", "contains"];
    let lists = ["anyOf", "oneOf", "allOf", "prefixItems"].map(|keyword| node[keyword].as_array());
    let maps =
        ["properties", "patternProperties", "$defs", "dependentSchemas"].map(|it| node[it].as_object());
    let named = maps.into_iter().flatten().flat_map(|map| map.values());
    single
        .iter()
        .filter_map(|it| node.get(it))
        .chain(lists.into_iter().flatten().flatten())
        .chain(named)
        .collect()
}

fn standard(node: &Value, root: &Value) -> Result<(), String> {
    let is_schema = |value: &Value| value.is_object() || value.is_boolean();
    require(children(node).into_iter().all(is_schema), "a child that is no schema", node)?;
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    for (keyword, value) in node.as_object().unwrap() {
        let list = value.as_array();
        let is_valid = match keyword.as_str() {
            "$schema" | "definitions" | "dependencies" => false,
            "$ref" => {
                value.as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)).is_some_and(is_schema)
            }
            "type" => is_type(value) || list.is_some_and(|all| !all.is_empty() && all.iter().all(is_type)),
            "required" => list.is_some_and(|all| {
                all.iter().all(|name| name.is_string() && all.iter().filter(|it| *it == name).count() == 1)
            }),
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => list.is_some_and(|all| !all.is_empty()),
            "properties" | "$defs" => value.is_object(),
            "minimum" | "exclusiveMinimum" => value.is_number(),
            "minLength" => value.is_u64(),
            "description" | "pattern" | "format" => value.is_string(),
            "enum" => value.is_array(),
            _ => true,
        };
        require(is_valid, keyword, node)?;
    }
    Ok(())
}

fn openai(node: &Value) -> Result<(), String> {
    let is_array = node["type"] == "array" || elements(&node["type"]).any(|name| name == "array");
    require(!is_array || node["items"].is_object(), "an array without items", node)?;
    let pattern = node["pattern"].as_str().unwrap_or_default();
    require(!["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| pattern.contains(it)), "lookaround", node)
}

fn anthropic(node: &Value) -> Result<(), String> {
    require(names(node).all(|name| is_made_of(name, "_.-")), "a parameter's name", node)
}

fn gemini(node: &Value) -> Result<(), String> {
    let keywords = node.as_object().unwrap();
    require(children(node).into_iter().all(Value::is_object), "a child that is no object", node)?;
    if let Some(branches) = node.get("anyOf") {
        return require(keywords.len() == 1 && elements(branches).count() > 0, "this union", node);
    }
    let kind = node["type"].as_str().unwrap_or_default();
    require(TYPES.contains(&kind) && kind != "null", "this type", node)?;
    require(kind != "array" || node["items"].is_object(), "an array without items", node)?;
    let is_legal = |name: &str| is_made_of(name, "_") && !name.starts_with(|it: char| it.is_ascii_digit());
    require(names(node).all(is_legal), "a parameter's name", node)?;
    for (keyword, value) in keywords {
        let is_valid = match (keyword.as_str(), kind) {
            ("type" | "title" | "description", _) => value.is_string(),
            ("nullable", _) => value.is_boolean(),
            ("items", "array") | ("properties", "object") => value.is_object(),
            ("required", "object") => elements(value).all(|name| names(node).any(|known| name == known)),
            ("format", "string") => value == "date-time" || value == "enum",
            ("enum", "string") => elements(value).all(|it| it.as_str().is_some_and(|it| !it.is_empty())),
            _ => false,
        };
        require(is_valid, keyword, node)?;
    }
    Ok(())
}

pub fn is_made_of(name: &str, marks: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

pub fn names(node: &Value) -> impl Iterator<Item = &str> {
    node["properties"].as_object().into_iter().flat_map(|map| map.keys()).map(String::as_str)
}

pub fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn require(holds: bool, fault: &str, node: &Value) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{fault}: {:.500}", node.to_string())) }
}
