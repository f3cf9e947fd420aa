//! Makes one schema of several.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::keywords::{has_type, strings};
use super::references::Expansion;
use super::walk::{self, MAX_DEPTH, detach};
use super::{Losses, Schema};

/// Adds the keywords, properties and required names that `schema` lacks.
pub fn absorb(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            (_, None, value) => _ = schema.insert(keyword, value),
            ("properties" | "$defs", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, entry) in theirs {
                    ours.entry(name).or_insert(entry);
                }
            }
            ("properties" | "$defs", Some(malformed), theirs @ Value::Object(_)) => *malformed = theirs,
            ("required", Some(Value::Array(ours)), Value::Array(theirs)) => {
                *ours = ours.drain(..).chain(theirs).collect::<IndexSet<_>>().into_iter().collect();
            }
            _ => {}
        }
    }
}

/// Gives an object the parameters of all its alternatives. Only what each of them requires is required.
pub fn absorb_alternatives(schema: &mut Schema, mut alternatives: Vec<Schema>) {
    alternatives.retain(|alternative| !has_type(alternative, "null"));
    let mut required: Vec<_> = alternatives.iter().take(1).flat_map(|it| strings(it, "required")).collect();
    for alternative in &alternatives {
        let names: HashSet<_> = strings(alternative, "required").collect();
        required.retain(|name| names.contains(name));
    }
    let required = (!required.is_empty()).then(|| ("required".into(), json!(required)));

    // Variants are told apart by their text, since hashing a map would sort it.
    let mut variants: IndexMap<String, IndexMap<String, Value>> = IndexMap::new();
    for mut alternative in alternatives {
        if let Some(Value::Object(properties)) = alternative.shift_remove("properties") {
            for (name, property) in properties {
                variants.entry(name).or_default().insert(property.to_string(), property);
            }
        }
    }
    let properties = variants.into_iter().map(|(name, variants)| (name, either(variants.into_values())));
    absorb(schema, [("properties".into(), properties.collect())].into_iter().chain(required).collect());
}

pub fn either(variants: impl IntoIterator<Item = Value>) -> Value {
    match <[Value; 1]>::try_from(Vec::from_iter(variants)) {
        Ok([only]) => only,
        Err(several) => json!({"anyOf": several}),
    }
}

/// Makes the root one plain object, with the parameters of all its branches.
pub fn flatten_root(root: &mut Schema, losses: &mut Losses) {
    let document = Value::Object(root.clone());
    flatten(root, 0, &mut Expansion::new(&document), losses);
    for keyword in ["enum", "const", "not", "if"] {
        losses.take(root, keyword);
    }
    root.insert("type".into(), "object".into());
    // A parameter that several branches have now lies deeper.
    walk::apply(root, &[], losses);
}

fn flatten(schema: &mut Schema, depth: usize, expansion: &mut Expansion<'_>, losses: &mut Losses) {
    if depth >= MAX_DEPTH {
        return;
    }
    if let Some(Value::String(reference)) = schema.shift_remove("$ref") {
        let mark = expansion.trail.len();
        if let Some(mut target) = expansion.enter(&reference) {
            flatten(&mut target, depth + 1, expansion, losses);
            absorb_parameters(schema, target);
        }
        expansion.trail.truncate(mark);
    }
    for keyword in ["allOf", "anyOf", "oneOf", "then", "else"] {
        if !schema.contains_key(keyword) {
            continue;
        }
        losses.record(keyword);
        let mut branches = detach(schema, keyword);
        branches.iter_mut().for_each(|branch| flatten(branch, depth + 1, expansion, losses));
        if matches!(keyword, "then" | "else") {
            // The condition may go the other way, and then nothing is required.
            branches.push(Schema::new());
        }
        match keyword {
            "allOf" => branches.into_iter().for_each(|part| absorb_parameters(schema, part)),
            _ => absorb_alternatives(schema, branches),
        }
    }
}

fn absorb_parameters(schema: &mut Schema, mut part: Schema) {
    part.retain(|keyword, _| matches!(keyword.as_str(), "properties" | "required" | "description"));
    absorb(schema, part);
}
