//! `tools.include` and `tools.exclude`.

use std::fmt;

use crate::util::glob::Glob;

/// Decides by a tool's raw name whether it is offered. The default allows every tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolFilter {
    patterns: Vec<Pattern>,
    matches_are_allowed: bool,
    /// Further filters, which a tool must pass too.
    narrowing: Vec<Self>,
    /// The administrator's filter, where the user's own applies too.
    bound: Option<Box<Self>>,
}

impl ToolFilter {
    /// Allows only the tools that match one of these names or globs.
    pub fn include(entries: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { matches_are_allowed: true, ..Self::exclude(entries) }
    }

    /// Allows all tools but those that match one of these names or globs. An entry that starts with `!` is an
    /// exception to those before it.
    pub fn exclude(entries: impl IntoIterator<Item: Into<String>>) -> Self {
        let patterns = entries.into_iter().map(|entry| Pattern::new(entry.into())).collect();
        Self { patterns, matches_are_allowed: false, narrowing: Vec::new(), bound: None }
    }

    /// Allows nothing that `bound` does not.
    pub(crate) fn within(self, bound: Self) -> Self {
        Self { bound: Some(Box::new(bound)), ..self }
    }

    /// Sets the further filters, in place of any before.
    pub(crate) fn narrow(&mut self, filters: Vec<Self>) {
        self.narrowing = filters;
    }

    /// The same list, but with the tools that match these globs allowed, or not.
    #[must_use]
    pub fn switched(&self, globs: &[String], is_on: bool) -> Self {
        let mut filter = Self { narrowing: Vec::new(), bound: None, ..self.clone() };
        for glob in globs {
            filter.patterns.retain(|pattern| pattern.text.strip_prefix('!').unwrap_or(&pattern.text) != glob);
            let is_listed = is_on == self.matches_are_allowed;
            let is_settled = match glob.contains(['*', '?', '[']) {
                true => !is_listed && filter.patterns.is_empty(),
                false => filter.allows(glob) == is_on,
            };
            if !is_settled {
                filter.patterns.push(Pattern::new(if is_listed { glob.clone() } else { format!("!{glob}") }));
            }
        }
        filter
    }

    pub fn allows(&self, name: &str) -> bool {
        let last = self.patterns.iter().rfind(|pattern| pattern.matches(name));
        last.is_some_and(|pattern| !pattern.is_exception(name)) == self.matches_are_allowed
            && self.narrowing.iter().chain(self.bound.as_deref()).all(|filter| filter.allows(name))
    }

    /// `{"include": […]}` or `{"exclude": […]}`, and null if there is no filter.
    pub fn to_json(&self) -> serde_json::Value {
        let entries: Vec<_> = self.patterns.iter().map(|pattern| &pattern.text).collect();
        match self.matches_are_allowed {
            true => serde_json::json!({"include": entries}),
            false if entries.is_empty() => serde_json::Value::Null,
            false => serde_json::json!({"exclude": entries}),
        }
    }

    /// The entries that match none of `names`, and so are probably misspelt.
    pub fn unmatched(&self, names: &[&str]) -> Vec<&str> {
        self.patterns
            .iter()
            .filter(|pattern| !names.iter().any(|name| pattern.matches(name)))
            .map(|pattern| pattern.text.as_str())
            .collect()
    }
}

/// `all`, `2 selected` or `1 excluded`, counting a glob as one.
impl fmt::Display for ToolFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.matches_are_allowed, self.patterns.len()) {
            (true, count) => write!(f, "{count} selected"),
            (false, 0) => f.write_str("all"),
            (false, count) => write!(f, "{count} excluded"),
        }
    }
}

/// An entry of a list: a glob, perhaps after a `!`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern {
    text: String,
    glob: Glob,
}

impl Pattern {
    fn new(text: String) -> Self {
        Self { glob: Glob::new(text.strip_prefix('!').unwrap_or(&text)), text }
    }

    /// A tool whose own name starts with `!` can still be named.
    fn is_exception(&self, name: &str) -> bool {
        self.text.starts_with('!') && self.text != name
    }

    fn matches(&self, name: &str) -> bool {
        self.text == name || self.glob.matches(name)
    }
}
