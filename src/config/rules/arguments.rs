//! Finds the values that a condition is about, in arguments that a server may read otherwise than we do.

use std::borrow::Cow;
use std::path::Path;

use super::text::{Doubt, Readings};
use crate::protocol::json::Json;
use crate::protocol::split;

/// Beyond these, an argument is in doubt. They bound the work on a call's path.
const MAX_VALUES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;

pub(super) const OTHER_TYPE: Doubt = "is of another type";

pub(super) enum Value<'a> {
    Text(Readings<'a>),
    Number(f64),
    Flag(bool),
}

pub(super) struct Arguments<'a> {
    root: &'a Json,
    user_home: Option<&'a Path>,
    found: Vec<(&'a str, Result<Vec<Value<'a>>, Doubt>)>,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(root: &'a Json, user_home: Option<&'a Path>) -> Self {
        Self { root, user_home, found: Vec::new() }
    }

    /// Gives `each` one value for each item of any list on the way, and at least one.
    pub(super) fn search(&self, argument: &str, each: &mut dyn FnMut(Value<'a>)) -> Result<(), Doubt> {
        let mut search = Search { user_home: self.user_home, each, values: 0, text_bytes: 0 };
        search.visit(self.root.as_str(), Some(argument), 0)
    }

    /// The same values, which are searched for once, however many rules are about them.
    pub(super) fn values(&mut self, argument: &'a str) -> Result<&[Value<'a>], Doubt> {
        let known = self.found.iter().position(|(known, _)| *known == argument).unwrap_or_else(|| {
            let mut values = Vec::new();
            let outcome = self.search(argument, &mut |value| values.push(value));
            self.found.push((argument, outcome.map(|()| values)));
            self.found.len() - 1
        });
        self.found[known].1.as_deref().map_err(|doubt| *doubt)
    }
}

struct Search<'a, 'b> {
    user_home: Option<&'a Path>,
    each: &'b mut dyn FnMut(Value<'a>),
    values: usize,
    text_bytes: usize,
}

impl<'a> Search<'a, '_> {
    /// `keys` are those that are still to be followed.
    fn visit(&mut self, json: &'a str, keys: Option<&str>, depth: usize) -> Result<(), Doubt> {
        if depth > MAX_DEPTH || self.values >= MAX_VALUES {
            return Err("is too large to judge");
        }
        match (json.as_bytes(), keys) {
            (b"null", _) => Err("is missing"),
            // To many a server, an empty list means everything.
            ([b'[', ..], _) if split::parts(json).next().is_none() => Err("is an empty list"),
            ([b'[', ..], _) => split::parts(json).try_for_each(|item| self.visit(item, keys, depth + 1)),
            ([b'{', ..], Some(keys)) => {
                let (member, rest) = member(json, keys)?;
                self.visit(member, rest, depth + 1)
            }
            (_, Some(_)) => Err(OTHER_TYPE),
            (_, None) => self.scalar(json).map(|value| (self.each)(value)),
        }
    }

    fn scalar(&mut self, json: &'a str) -> Result<Value<'a>, Doubt> {
        (self.values, self.text_bytes) = (self.values + 1, self.text_bytes + json.len());
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err("is too large to judge");
        }
        match split::unquoted(json) {
            Some(Cow::Owned(text)) if text.contains('\0') => Err("has a NUL in it"),
            Some(text) => Ok(Value::Text(Readings::of(text, self.user_home))),
            None if let Ok(flag) = json.parse() => Ok(Value::Flag(flag)),
            None => serde_json::from_str(json).map(Value::Number).map_err(|_| OTHER_TYPE),
        }
    }
}

/// The one member that `keys` start with, and the keys after it. A key may have dots of its own.
fn member<'a, 'k>(object: &'a str, keys: &'k str) -> Result<(&'a str, Option<&'k str>), Doubt> {
    let splits = || {
        let dots = (0..keys.len()).filter(|&at| keys.as_bytes()[at] == b'.');
        dots.map(|dot| (&keys[..dot], Some(&keys[dot + 1..]))).chain([(keys, None)])
    };
    let mut candidates = split::members(object).filter_map(|(name, value)| {
        let name = split::unquoted(name)?;
        let (key, rest) = splits().find(|(key, _)| *key == name || folded(key).eq(folded(&name)))?;
        Some((key == name, value, rest))
    });
    match (candidates.next(), candidates.next()) {
        (Some((true, value, rest)), None) => Ok((value, rest)),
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
