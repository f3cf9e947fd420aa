//! Gemini's `parameters`: a small subset of OpenAPI, which refuses any keyword that it does not know.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::keywords::{has_type, likely_type, strings};
use super::portable::complete_object;
use super::unions::{absorb, absorb_alternatives, either};
use super::walk::{Place, detach};
use super::{Losses, Schema};

/// What a model needs to know even so. These move into the description.
#[rustfmt::skip]
const SPELLED_OUT: &[&str] = &[
    "enum", "default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "multipleOf", "minLength", "maxLength", "minItems", "maxItems",
];

/// Beyond this many bytes, a pattern or a default costs more tokens than it is worth.
const LONGEST_SPELLED_OUT: usize = 120;

pub(crate) fn merge_parts(schema: &mut Schema, _: Place, _: &mut Losses) {
    for part in detach(schema, "allOf") {
        absorb(schema, part);
    }
}

/// A tuple becomes a list of any of its members.
pub(crate) fn merge_tuple(schema: &mut Schema, _: Place, losses: &mut Losses) {
    if !schema.contains_key("prefixItems") {
        return;
    }
    losses.record("prefixItems");
    let members: IndexSet<_> =
        [detach(schema, "prefixItems"), detach(schema, "items")].into_iter().flatten().collect();
    if let Value::Object(mut items) = either(members.into_iter().map(Value::Object)) {
        simplify_union(&mut items, Place::Value, losses);
        schema.insert("items".into(), items.into());
    }
}

/// Leaves a schema with at most one type, or an `anyOf` of such schemas with nothing beside it.
pub(crate) fn simplify_union(schema: &mut Schema, _: Place, losses: &mut Losses) {
    let union = if schema.contains_key("anyOf") { "anyOf" } else { "oneOf" };
    let branches = detach(schema, union).into_iter().flat_map(|mut branch| {
        if branch.contains_key("anyOf") { detach(&mut branch, "anyOf") } else { vec![branch] }
    });
    let (nulls, mut branches): (Vec<_>, Vec<_>) = branches.partition(|branch| has_type(branch, "null"));
    losses.take(schema, "oneOf");
    if !nulls.is_empty() {
        schema.insert("nullable".into(), true.into());
    }
    merge_enums(&mut branches);
    settle_values(schema);
    let by_type = split_types(schema, branches.is_empty());
    branches.extend(by_type);

    if branches.len() <= 1 {
        branches.into_iter().for_each(|only| absorb(schema, only));
    } else if schema.contains_key("properties") {
        losses.record(union);
        absorb_alternatives(schema, branches);
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
        for property in properties.into_iter().flat_map(Schema::values_mut).filter_map(Value::as_object_mut) {
            simplify_union(property, Place::Value, losses);
        }
    } else if schema.contains_key("items") || has_plain_enum(schema) {
        losses.record(union);
    } else {
        hand_down(schema, &mut branches, losses);
        schema.insert("anyOf".into(), branches.into());
    }
}

/// Branches that only list strings become one. Any that explain their values stay apart.
fn merge_enums(branches: &mut Vec<Schema>) {
    let only_lists = |branch: &Schema| {
        has_plain_enum(branch) && branch.keys().all(|keyword| matches!(keyword.as_str(), "type" | "enum"))
    };
    if branches.len() > 1 && branches.iter().all(only_lists) {
        let values: IndexSet<_> = branches.iter().flat_map(|branch| strings(branch, "enum")).collect();
        *branches =
            vec![Schema::from_iter([("type".into(), "string".into()), ("enum".into(), json!(values))])];
    }
}

/// A constant is an `enum` of one, and a null among the values is `nullable`.
fn settle_values(schema: &mut Schema) {
    if let Some(constant) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([constant]));
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum")
        && values.contains(&Value::Null)
    {
        values.retain(|value| !value.is_null());
        schema.insert("nullable".into(), true.into());
    }
    if has_plain_enum(schema) && strings(schema, "type").any(|name| name == "string") {
        note_null_type(schema);
        schema.insert("type".into(), "string".into());
    }
}

fn note_null_type(schema: &mut Schema) {
    if strings(schema, "type").any(|name| name == "null") {
        schema.insert("nullable".into(), true.into());
    }
}

/// Replaces a list of types by its only one, or else, if `may_branch`, gives a branch for each.
fn split_types(schema: &mut Schema, may_branch: bool) -> Vec<Schema> {
    if !schema.get("type").is_some_and(Value::is_array) {
        return Vec::new();
    }
    note_null_type(schema);
    let types: Vec<_> = strings(schema, "type").filter(|name| *name != "null").map(String::from).collect();
    if types.len() <= 1 {
        schema.insert("type".into(), types.first().map_or("null", String::as_str).into());
        return Vec::new();
    }
    schema.shift_remove("type");
    let branch = |name: String| {
        let own: &[&str] = match name.as_str() {
            "object" => &["properties", "required"],
            "array" => &["items"],
            _ => &[],
        };
        let own = own.iter().filter_map(|keyword| schema.shift_remove_entry(*keyword));
        [("type".into(), name.into())].into_iter().chain(own).collect()
    };
    types.into_iter().filter(|_| may_branch).map(branch).collect()
}

/// Empties a union's parent into its branches. Only the first gets the description, which may be long.
fn hand_down(schema: &mut Schema, branches: &mut [Schema], losses: &mut Losses) {
    spell_out(schema, |_| true, losses);
    if let (Some(Value::String(outer)), Some(first)) =
        (schema.shift_remove("description"), branches.first_mut())
    {
        let inner = first.insert("description".into(), outer.into());
        inner.as_ref().and_then(Value::as_str).inspect(|inner| describe(first, inner));
    }
    losses.retain(schema, |keyword, _| matches!(keyword, "type" | "nullable"));
    let shared = std::mem::take(schema);
    branches.iter_mut().for_each(|branch| absorb(branch, shared.clone()));
}

/// Gives a schema a type, and keeps only the keywords that Gemini allows on it.
pub(crate) fn restrict(schema: &mut Schema, _: Place, losses: &mut Losses) {
    if schema.contains_key("anyOf") {
        return;
    }
    note_null_type(schema);
    // A schema that allows anything allows a string.
    let kind = likely_type(schema).unwrap_or("string").to_owned();
    schema.insert("type".into(), kind.as_str().into());
    let allowed: &[&str] = match (kind.as_str(), has_plain_enum(schema)) {
        ("object", _) => &["properties", "required"],
        ("array", _) => &["items"],
        ("string", true) => &["enum"],
        _ => &[],
    };
    let has_known_format = kind == "string" && strings(schema, "format").any(|it| it == "date-time");
    let is_allowed = |keyword: &str| {
        matches!(keyword, "type" | "title" | "description" | "nullable")
            || allowed.contains(&keyword)
            || keyword == "format" && has_known_format
    };
    spell_out(schema, |keyword| !is_allowed(keyword), losses);
    losses.retain(schema, |keyword, _| is_allowed(keyword));
    if kind == "array" && !schema.get("items").is_some_and(Value::is_object) {
        schema.insert("items".into(), json!({"type": "string"}));
    }
    complete_object(schema, Place::Value, losses);
}

fn has_plain_enum(schema: &Schema) -> bool {
    let is_plain = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    schema
        .get("enum")
        .and_then(Value::as_array)
        .is_some_and(|all| !all.is_empty() && all.iter().all(is_plain))
}

fn spell_out(schema: &mut Schema, is_refused: impl Fn(&str) -> bool, losses: &mut Losses) {
    let spell = |keyword: &&str| {
        let value = losses.take(schema, keyword).filter(|value| !value.is_null())?.to_string();
        (*keyword == "enum" || value.len() <= LONGEST_SPELLED_OUT).then(|| format!("{keyword}: {value}"))
    };
    let facts: Vec<_> = SPELLED_OUT.iter().filter(|keyword| is_refused(keyword)).filter_map(spell).collect();
    if !facts.is_empty() {
        describe(schema, &format!("({})", facts.join("; ")));
    }
}

fn describe(schema: &mut Schema, more: &str) {
    let text = strings(schema, "description").chain([more]).collect::<Vec<_>>().join(" ");
    schema.insert("description".into(), text.into());
}
