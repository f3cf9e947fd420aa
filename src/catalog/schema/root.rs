//! The root of a schema, for providers that take no union there.

use serde_json::Value;

use super::references::Expansion;
use super::unions::{absorb, absorb_alternatives};
use super::walk::{self, MAX_DEPTH, detach};
use super::{Losses, Schema};

/// Makes the root one plain object, with the parameters of all its branches.
pub(crate) fn flatten_root(root: &mut Schema, losses: &mut Losses) {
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
