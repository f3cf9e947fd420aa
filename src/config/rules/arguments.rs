//! Finds the values that a condition is about, in arguments that a server may read otherwise than we do.

use std::path::Path;

use super::text::{Doubt, Readings};
use crate::protocol::json::Json;

/// Beyond these, an argument is in doubt. They bound the work on a call's path.
const MAX_VALUES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;

pub(super) const OTHER_TYPE: Doubt = "is of another type";

pub(super) enum Value {
    Text(Readings),
    Number(f64),
    Flag(bool),
}

/// Each argument is looked up once, however many rules are about it.
pub(super) struct Arguments<'a> {
    root: &'a Json,
    user_home: Option<&'a Path>,
    found: Vec<(&'a str, Result<Vec<Value>, Doubt>)>,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(root: &'a Json, user_home: Option<&'a Path>) -> Self {
        Self { root, user_home, found: Vec::new() }
    }

    /// One value for each item of any list on the way, and at least one.
    pub(super) fn values(&mut self, argument: &'a str) -> Result<&[Value], Doubt> {
        let known = self.found.iter().position(|(known, _)| *known == argument).unwrap_or_else(|| {
            let mut search = Search { user_home: self.user_home, values: Vec::new(), text_bytes: 0 };
            self.found.push((argument, search.visit(self.root, Some(argument), 0).map(|()| search.values)));
            self.found.len() - 1
        });
        self.found[known].1.as_deref().map_err(|doubt| *doubt)
    }
}

struct Search<'a> {
    user_home: Option<&'a Path>,
    values: Vec<Value>,
    text_bytes: usize,
}

impl Search<'_> {
    /// `keys` are those that are still to be followed.
    fn visit(&mut self, json: &Json, keys: Option<&str>, depth: usize) -> Result<(), Doubt> {
        if depth > MAX_DEPTH || self.values.len() >= MAX_VALUES {
            return Err("is too large to judge");
        }
        match (json.to_array(), keys) {
            // To many a server, an empty list means everything.
            (Some(items), _) if items.is_empty() => Err("is an empty list"),
            (Some(items), _) => items.iter().try_for_each(|item| self.visit(item, keys, depth + 1)),
            (None, Some(keys)) => {
                let (member, rest) = member(json, keys)?;
                self.visit(&member, rest, depth + 1)
            }
            (None, None) => self.scalar(json).map(|value| self.values.push(value)),
        }
    }

    fn scalar(&mut self, json: &Json) -> Result<Value, Doubt> {
        self.text_bytes += json.len();
        match (json.to_bool(), json.is_number()) {
            _ if self.text_bytes > MAX_TEXT_BYTES => Err("is too large to judge"),
            (Some(flag), _) => Ok(Value::Flag(flag)),
            (_, true) => json.deserialize().map(Value::Number).map_err(|_| OTHER_TYPE),
            _ => match json.to_text().ok_or(if json.is_null() { "is missing" } else { OTHER_TYPE })? {
                text if text.contains('\0') => Err("has a NUL in it"),
                text => Ok(Value::Text(Readings::of(&text, self.user_home))),
            },
        }
    }
}

/// The one member that `keys` start with, and the keys after it. A key may have dots of its own.
fn member<'k>(json: &Json, keys: &'k str) -> Result<(Json, Option<&'k str>), Doubt> {
    let object = json.to_object().ok_or(if json.is_null() { "is missing" } else { OTHER_TYPE })?;
    let splits = || {
        keys.match_indices('.').map(|(dot, _)| (&keys[..dot], Some(&keys[dot + 1..]))).chain([(keys, None)])
    };
    let mut candidates = object.iter().filter_map(|(name, value)| {
        let (key, rest) = splits().find(|(key, _)| *key == name || folded(key).eq(folded(name)))?;
        Some((key == name, value, rest))
    });
    match (candidates.next(), candidates.next()) {
        (Some((true, value, rest)), None) => Ok((value.clone(), rest)),
        (Some(_), Some(_)) => Err("is given more than once"),
        _ => Err("is missing"),
    }
}

/// Go's parsers match a key whatever its case, and others take `filePath` for `file_path`.
fn folded(key: &str) -> impl Iterator<Item = char> {
    key.chars()
        .filter(|it| !matches!(it, '_' | '-'))
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
}
