//! Other names for parameters whose own a provider refuses, and the way back.
//!
//! A parameter has one alias, whatever the provider, and no alias is a name found anywhere in the schema.
//! So a call need not say which form its model saw.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;

use super::keywords::{holds_branches, strings};
use super::references::resolve;
use super::walk::{self, under};
use super::{Losses, Schema, prepare};
use crate::protocol::json::Json;
use crate::util::slug::digest;

const LONGEST_NAME: usize = 64;

/// How deep into arguments the way back is followed. Few servers would parse more.
const MAX_NESTING: usize = 128;

/// Keywords whose keys are the names of parameters.
const KEYED_BY_NAME: [&str; 3] = ["properties", "dependentRequired", "dependentSchemas"];

const OTHER_MEMBERS: &[&str] = &["additionalProperties", "patternProperties", "unevaluatedProperties"];
const ITEMS: &[&str] = &["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"];

pub(crate) fn suits_anthropic(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// The stricter of the two, and so the rule for aliases.
pub(crate) fn suits_gemini(name: &str) -> bool {
    suits_anthropic(name) && !name.contains(['.', '-']) && !name.starts_with(|it: char| it.is_ascii_digit())
}

#[derive(Clone, Debug)]
pub struct Renames {
    aliases: HashMap<String, String>,
    originals: HashMap<String, String>,
    document: Value,
}

impl Renames {
    pub fn of(original: &Json) -> Self {
        let (mut root, mut names) = (prepare(original, &mut Losses::default()), BTreeSet::new());
        walk::each(&mut root, |schema| {
            let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
            names.extend(properties.map(|(name, _)| name.clone()));
            names.extend(strings(schema, "required").map(String::from));
        });
        let mut originals = HashMap::new();
        for name in names.iter().filter(|name| !suits_gemini(name)) {
            let (stem, mut seed) = (stem(name), name.clone());
            let mut alias = stem.clone();
            while !suits_gemini(&alias) || names.contains(&alias) || originals.contains_key(&alias) {
                alias = format!("{stem:.55}_{:.8}", digest(&seed));
                seed.push('\0');
            }
            originals.insert(alias, name.clone());
        }
        let aliases = originals.iter().map(|(alias, name)| (name.clone(), alias.clone())).collect();
        Self { aliases, originals, document: root.into() }
    }

    pub fn is_empty(&self) -> bool {
        self.aliases.is_empty()
    }

    /// The server's name for what a model calls `alias`.
    pub fn original(&self, alias: &str) -> Option<&str> {
        self.originals.get(alias).map(String::as_str)
    }

    pub(super) fn apply(&self, root: &mut Schema, is_legal: fn(&str) -> bool, losses: &mut Losses) {
        walk::each(root, |schema| {
            let mut rename = |name: &mut String| {
                if let Some(alias) = self.aliases.get(name).filter(|_| !is_legal(name)) {
                    losses.renamed.insert(std::mem::replace(name, alias.clone()), alias.clone());
                }
            };
            for (keyword, value) in schema {
                if let (true, Value::Object(map)) = (KEYED_BY_NAME.contains(&keyword.as_str()), &mut *value) {
                    for (mut name, entry) in std::mem::take(map) {
                        rename(&mut name);
                        map.insert(name, entry);
                    }
                }
                let lists = match (keyword.as_str(), value) {
                    ("required", list) => vec![list],
                    ("dependentRequired", Value::Object(lists)) => lists.values_mut().collect(),
                    _ => Vec::new(),
                };
                for name in lists.into_iter().filter_map(Value::as_array_mut).flatten() {
                    if let Value::String(name) = name {
                        rename(name);
                    }
                }
            }
        });
    }

    /// The arguments under the server's names, and otherwise byte for byte. `None` if they use no alias.
    pub fn restore(&self, arguments: &Json) -> Option<Json> {
        let mut edits = Vec::new();
        self.find_aliases(arguments, 0, &self.with_branches(self.document.as_object()), 0, &mut edits);
        if edits.is_empty() {
            return None;
        }
        let (text, mut restored, mut copied) = (arguments.as_str(), String::new(), 0);
        for (key, name) in edits {
            restored.push_str(text.get(copied..key.start)?);
            restored.push_str(Json::string(name).as_str());
            copied = key.end;
        }
        restored.push_str(text.get(copied..)?);
        Json::parse(&restored).ok()
    }

    /// Notes where each alias stands in `value`, which starts at byte `start` and is described by `schemas`.
    /// Keys of a free-form map are data, so an alias counts only where its parameter is declared.
    fn find_aliases<'a>(
        &'a self,
        value: &Json,
        start: usize,
        schemas: &[&'a Schema],
        depth: usize,
        edits: &mut Vec<(Range<usize>, &'a str)>,
    ) {
        if schemas.is_empty() || depth >= MAX_NESTING {
            return;
        }
        // The parts of a `Json` share its bytes.
        let offset =
            |part: &Json| part.as_str().as_ptr().addr().saturating_sub(value.as_str().as_ptr().addr());
        let held_by = |keywords: &'static [&str]| {
            let held = schemas.iter().flat_map(|schema| keywords.iter().flat_map(|it| under(schema, it)));
            self.with_branches(held)
        };
        if value.as_str().starts_with('[') {
            let inner = held_by(ITEMS);
            for item in value.to_array().unwrap_or_default() {
                self.find_aliases(&item, start + offset(&item), &inner, depth + 1, edits);
            }
        } else if value.is_object() {
            let (members, mut end) = (value.to_object().unwrap_or_default(), 0);
            let given: HashSet<_> = members.keys().collect();
            for (key, member) in members.iter() {
                let original = self.original(key).filter(|name| schemas.iter().any(|it| declares(it, name)));
                let at = offset(member);
                if let Some(name) = original.filter(|name| !given.contains(name))
                    && let Some(gap) = value.as_str().get(end..at)
                    && let (Some(open), Some(close)) = (gap.find('"'), gap.rfind('"'))
                {
                    edits.push((start + end + open..start + end + close + 1, name));
                }
                end = at + member.len();
                if member.as_str().starts_with(['{', '[']) {
                    let declared = schemas.iter().filter_map(|it| property(it, original.unwrap_or(key)));
                    let mut inner = self.with_branches(declared.filter_map(Value::as_object));
                    if inner.is_empty() {
                        inner = held_by(OTHER_MEMBERS);
                    }
                    self.find_aliases(member, start + at, &inner, depth + 1, edits);
                }
            }
        }
    }

    /// These schemas, and every other that speaks of the same value.
    fn with_branches<'a>(&'a self, schemas: impl IntoIterator<Item = &'a Schema>) -> Vec<&'a Schema> {
        let (mut pending, mut found, mut seen) = (Vec::from_iter(schemas), Vec::new(), HashSet::new());
        while let Some(schema) = pending.pop() {
            if seen.insert(std::ptr::from_ref(schema)) {
                found.push(schema);
                pending
                    .extend(schema.keys().filter(|it| holds_branches(it)).flat_map(|it| under(schema, it)));
                pending.extend(
                    strings(schema, "$ref").filter_map(|it| resolve(&self.document, it)?.as_object()),
                );
            }
        }
        found
    }
}

fn property<'a>(schema: &'a Schema, name: &str) -> Option<&'a Value> {
    schema.get("properties")?.get(name)
}

fn declares(schema: &Schema, name: &str) -> bool {
    property(schema, name).is_some() || strings(schema, "required").any(|required| required == name)
}

/// `filter[id]` gives `filter_id`, and `3d` gives `_3d`.
fn stem(name: &str) -> String {
    let words = name.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty());
    let stem = words.collect::<Vec<_>>().join("_");
    if stem.starts_with(|it: char| it.is_ascii_digit()) { format!("_{stem}") } else { stem }
}
