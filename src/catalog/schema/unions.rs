//! Makes one schema of several.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::Schema;
use super::keywords::{has_type, strings};

/// Adds the keywords, properties and required names that `schema` lacks.
pub(crate) fn absorb(schema: &mut Schema, other: Schema) {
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
pub(crate) fn absorb_alternatives(schema: &mut Schema, mut alternatives: Vec<Schema>) {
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

pub(crate) fn either(variants: impl IntoIterator<Item = Value>) -> Value {
    match <[Value; 1]>::try_from(Vec::from_iter(variants)) {
        Ok([only]) => only,
        Err(several) => json!({"anyOf": several}),
    }
}
