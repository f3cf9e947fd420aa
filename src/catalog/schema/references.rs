//! `$ref`: kept pointing at its target, or replaced by it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::keywords::{is_schema, likely_type};
use super::unions::absorb;
use super::walk::{self, MAX_DEPTH};
use super::{Losses, Schema};
use crate::util::slug::digest;

/// How many bytes repeated copies may add. A few lines of references can stand for gigabytes.
const MAX_GROWTH: usize = 64 << 10;

/// Makes each local reference point at the root or straight into its `$defs`, copying other targets there.
/// Rules can then move and drop anything else.
pub(crate) fn gather(root: &mut Schema, size: usize, losses: &mut Losses) {
    let original = Value::Object(root.clone());
    let mut budget = Budget(size.saturating_add(MAX_GROWTH));
    let mut names = HashMap::new();
    let mut redirect = |schema: &mut Schema, copies: &mut Vec<(String, Value)>| {
        let Some(Value::String(reference)) = schema.get_mut("$ref") else { return };
        if !reference.starts_with("#/") || entry_of("#/$defs/", reference).is_some() {
            return;
        }
        if let Some(name) = entry_of("#/definitions/", reference)
            && resolve(&original, &format!("#/$defs/{name}")).is_none()
        {
            *reference = format!("#/$defs/{name}");
            return;
        }
        let name = names.entry(reference.clone()).or_insert_with(|| {
            let target = resolve(&original, reference).filter(|target| budget.pays_for(target))?;
            let name = format!("ref_{:.12}", digest(&*reference));
            copies.push((name.clone(), target.clone()));
            Some(name)
        });
        match name {
            Some(name) => *reference = format!("#/$defs/{name}"),
            None => _ = losses.take(schema, "$ref"),
        }
    };
    let mut copies = Vec::new();
    walk::each(root, |schema| redirect(schema, &mut copies));
    while let Some((name, mut copy)) = copies.pop() {
        if let Value::Object(copy) = &mut copy {
            walk::each(copy, |schema| redirect(schema, &mut copies));
        }
        match root.entry("$defs").or_insert(Value::Null) {
            Value::Object(definitions) => _ = definitions.insert(name, copy),
            other => *other = json!({name: copy}),
        }
    }
}

fn entry_of<'a>(folder: &str, reference: &'a str) -> Option<&'a str> {
    reference.strip_prefix(folder).filter(|name| !decode(name).contains('/'))
}

fn decode(fragment: &str) -> Cow<'_, str> {
    percent_decode_str(fragment).decode_utf8_lossy()
}

/// Only references within the document are followed.
pub(crate) fn resolve<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    document.pointer(&decode(reference.strip_prefix('#')?)).filter(|target| is_schema(target))
}

pub(crate) fn drop_dangling(root: &mut Schema, losses: &mut Losses) {
    let document = Value::Object(root.clone());
    let leads_somewhere = |reference: &str| {
        (reference == "#" || entry_of("#/$defs/", reference).is_some())
            && resolve(&document, reference).is_some()
    };
    walk::each(root, |schema| {
        if schema.get("$ref").and_then(Value::as_str).is_some_and(|it| !leads_somewhere(it)) {
            losses.take(schema, "$ref");
        }
    });
}

/// Replaces each reference by its target. Where that would never end, only the target's type is kept.
pub(crate) fn inline(root: &mut Schema, losses: &mut Losses) {
    let document = Value::Object(root.clone());
    inline_at(root, 0, &mut Expansion::new(&document), losses);
}

fn inline_at(schema: &mut Schema, depth: usize, expansion: &mut Expansion<'_>, losses: &mut Losses) {
    let mark = expansion.trail.len();
    while let Some(Value::String(reference)) = schema.shift_remove("$ref") {
        let target = expansion.enter(&reference).unwrap_or_else(|| {
            losses.record("$ref");
            outline(resolve(expansion.document, &reference).and_then(Value::as_object))
        });
        absorb(schema, target);
    }
    schema.shift_remove("$defs");
    if depth < MAX_DEPTH {
        for (_, child) in walk::children(schema) {
            inline_at(child, depth + 1, expansion, losses);
        }
    }
    expansion.trail.truncate(mark);
}

/// What refers back to itself is nearly always an object, or a list of them.
fn outline(target: Option<&Schema>) -> Schema {
    let kind = target.and_then(likely_type).unwrap_or("object");
    let mut outline = Schema::from_iter([("type".into(), kind.into())]);
    if kind == "array" {
        let items = target.and_then(|target| target.get("items")?.as_object());
        outline.insert("items".into(), json!({"type": items.and_then(likely_type).unwrap_or("object")}));
    }
    outline
}

/// Hands out copies of targets, within bounds.
pub(crate) struct Expansion<'a> {
    document: &'a Value,
    /// The targets that enclose the place being worked on. Whoever enters one truncates this afterwards.
    pub trail: Vec<*const Value>,
    copied: HashSet<*const Value>,
    budget: Budget,
}

impl<'a> Expansion<'a> {
    pub(crate) fn new(document: &'a Value) -> Self {
        Self { document, trail: Vec::new(), copied: HashSet::new(), budget: Budget(MAX_GROWTH) }
    }

    /// `None` for a target that encloses this place, lies too deep or has been repeated too often.
    pub(crate) fn enter(&mut self, reference: &str) -> Option<Schema> {
        let target = resolve(self.document, reference)?;
        let address = std::ptr::from_ref(target);
        if self.trail.len() >= MAX_DEPTH || self.trail.contains(&address) {
            return None;
        }
        (self.copied.insert(address) || self.budget.pays_for(target)).then(|| {
            self.trail.push(address);
            target.as_object().cloned().unwrap_or_default()
        })
    }
}

/// Bytes that may still be copied. The first refusal is final, since measuring costs too.
struct Budget(usize);

impl Budget {
    fn pays_for(&mut self, copy: &Value) -> bool {
        if self.0 > 0 {
            self.0 = self.0.saturating_sub(copy.to_string().len());
        }
        self.0 > 0
    }
}
