//! Finds the schemas within a schema. Data, such as a `default`, is never taken for one.

use serde_json::Value;

use super::keywords::{Holds, holds, holds_branches};
use super::{Losses, Schema};

/// A schema this far below the root is emptied, and so allows anything.
pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Root,
    /// It adds conditions to the schema around it.
    Branch,
    /// It describes a value of its own.
    Value,
}

pub(crate) type Rule = fn(&mut Schema, Place, &mut Losses);

/// Applies the rules to each schema in turn, and empties those that lie too deep.
pub(crate) fn apply(root: &mut Schema, rules: &[Rule], losses: &mut Losses) {
    descend(root, Place::Root, 0, &mut |schema, place, depth| {
        if depth == MAX_DEPTH {
            losses.retain(schema, |_, _| false);
        }
        rules.iter().for_each(|rule| rule(schema, place, losses));
    });
}

/// Visits every schema, children before parents.
pub(crate) fn each(root: &mut Schema, mut visit: impl FnMut(&mut Schema)) {
    descend(root, Place::Root, 0, &mut |schema, _, _| visit(schema));
}

fn descend(
    schema: &mut Schema,
    place: Place,
    depth: usize,
    visit: &mut impl FnMut(&mut Schema, Place, usize),
) {
    if depth < MAX_DEPTH {
        for (place, child) in children(schema) {
            descend(child, place, depth + 1, visit);
        }
    }
    visit(schema, place, depth);
}

pub(crate) fn children(schema: &mut Schema) -> impl Iterator<Item = (Place, &mut Schema)> {
    schema.iter_mut().flat_map(|(keyword, value)| {
        let place = if holds_branches(keyword) { Place::Branch } else { Place::Value };
        let held = match (holds(keyword), value) {
            (Holds::SchemaMap, Value::Object(map)) => map.values_mut().collect(),
            // Older drafts allow a list under `items`.
            (Holds::Schema | Holds::SchemaList, Value::Array(list)) => list.iter_mut().collect(),
            (Holds::Schema, value) => vec![value],
            _ => Vec::new(),
        };
        held.into_iter().filter_map(Value::as_object_mut).map(move |child| (place, child))
    })
}

/// The children that one keyword holds.
pub(crate) fn under<'a>(schema: &'a Schema, keyword: &str) -> impl Iterator<Item = &'a Schema> + use<'a> {
    let held = match (holds(keyword), schema.get(keyword)) {
        (Holds::SchemaMap, Some(Value::Object(map))) => map.values().collect(),
        (Holds::Schema | Holds::SchemaList, Some(Value::Array(list))) => list.iter().collect(),
        (Holds::Schema, Some(value)) => vec![value],
        _ => Vec::new(),
    };
    held.into_iter().filter_map(Value::as_object)
}

/// Removes a keyword that holds a schema or a list of them, and gives those.
pub(crate) fn detach(schema: &mut Schema, keyword: &str) -> Vec<Schema> {
    let held = match schema.shift_remove(keyword) {
        Some(Value::Array(list)) => list,
        other => Vec::from_iter(other),
    };
    let object = |value| match value {
        Value::Object(child) => Some(child),
        Value::Bool(true) => Some(Schema::new()),
        _ => None,
    };
    held.into_iter().filter_map(object).collect()
}
