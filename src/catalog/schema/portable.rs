//! The portable form: Hermes Agent's rewrites, which most providers accept.

use serde_json::{Value, json};

use super::keywords::{has_type, type_of};
use super::unions::absorb;
use super::walk::Place;
use super::{Losses, Schema};

const UNIONS: [&str; 2] = ["anyOf", "oneOf"];

pub(crate) fn rename_definitions(schema: &mut Schema, _: Place, _: &mut Losses) {
    let Some(at) = schema.keys().position(|keyword| keyword == "definitions") else { return };
    match (schema.shift_remove("definitions"), schema.get_mut("$defs")) {
        (Some(Value::Object(older)), Some(Value::Object(newer))) => {
            for (name, definition) in older {
                newer.entry(name).or_insert(definition);
            }
        }
        (Some(older @ Value::Object(_)), Some(malformed)) => *malformed = older,
        (Some(older), None) => _ = schema.shift_insert(at, "$defs".into(), older),
        _ => {}
    }
}

/// Replaces a union with null by `nullable`, and a union of constants by `enum`.
pub(crate) fn fold_unions(schema: &mut Schema, _: Place, losses: &mut Losses) {
    while UNIONS.iter().any(|union| fold_nullable(schema, union, losses) || fold_constants(schema, union)) {}
}

/// The branches other than null, and whether there is a null one.
fn branches<'a>(schema: &'a Schema, union: &str) -> Option<(Vec<&'a Schema>, bool)> {
    let all = schema.get(union)?.as_array()?.iter().map(Value::as_object).collect::<Option<Vec<_>>>()?;
    let (nulls, others): (Vec<_>, _) = all.into_iter().partition(|branch| has_type(branch, "null"));
    Some((others, !nulls.is_empty()))
}

fn fold_nullable(schema: &mut Schema, union: &str, losses: &mut Losses) -> bool {
    let Some((others, true)) = branches(schema, union) else { return false };
    let [branch] = others[..] else { return false };
    let clashes =
        |keyword: &str| keyword != union && schema.contains_key(keyword) && branch.contains_key(keyword);
    if ["allOf", "anyOf", "oneOf", "$ref"].into_iter().any(clashes) {
        return false;
    }
    let mut folded = branch.clone();
    folded.entry("nullable").or_insert(true.into());
    schema.shift_remove(union);
    if folded.contains_key("$ref") {
        losses.take(schema, "default");
    }
    let outer = std::mem::replace(schema, folded);
    absorb(schema, outer);
    true
}

fn fold_constants(schema: &mut Schema, union: &str) -> bool {
    let Some((others, is_nullable)) = branches(schema, union) else { return false };
    let Some(values) = others.into_iter().map(constant).collect::<Option<Vec<_>>>() else { return false };
    let Some(kind) = values.first().copied().map(type_of) else { return false };
    if matches!(kind, "object" | "array" | "null") || values.iter().any(|value| type_of(value) != kind) {
        return false;
    }
    let mut folded = Schema::from_iter([("type".into(), kind.into()), ("enum".into(), json!(values))]);
    if is_nullable {
        folded.insert("nullable".into(), true.into());
    }
    schema.shift_remove(union);
    let outer = std::mem::replace(schema, folded);
    absorb(schema, outer);
    true
}

fn constant(branch: &Schema) -> Option<&Value> {
    let value = branch.get("const")?;
    let is_harmless = |keyword: &String| match keyword.as_str() {
        "const" | "title" | "description" => true,
        "type" => has_type(branch, type_of(value)),
        _ => false,
    };
    branch.keys().all(is_harmless).then_some(value)
}

/// Gives an object its `type` and `properties`, and lets it require only those.
pub(crate) fn complete_object(schema: &mut Schema, place: Place, losses: &mut Losses) {
    let is_untyped = schema.get("type").is_none_or(|kind| kind.is_null() || kind == "" || *kind == json!([]));
    let has_properties = schema.contains_key("properties");
    if place == Place::Root || is_untyped && has_properties {
        schema.insert("type".into(), "object".into());
    }
    let only_constrains = place == Place::Branch && !has_properties && schema.contains_key("required");
    if !has_type(schema, "object") || only_constrains {
        return;
    }
    if !schema.get("properties").is_some_and(Value::is_object) {
        schema.insert("properties".into(), json!({}));
    }
    let Some(Value::Array(required)) = schema.get("required") else { return };
    let exists = |name: &&Value| name.as_str().and_then(|name| schema.get("properties")?.get(name)).is_some();
    let kept: Vec<_> = required.iter().filter(exists).cloned().collect();
    if kept.len() < required.len() {
        losses.record("required");
        if kept.is_empty() {
            schema.shift_remove("required");
        } else {
            schema.insert("required".into(), kept.into());
        }
    }
}
