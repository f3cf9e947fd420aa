//! `.env` files. Values are taken literally: the dotenv crates expand `$NAME` from the process environment,
//! which would mangle a password with a `$` in it.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::error::Problem;
use super::file;

#[derive(Default)]
pub(super) struct Dotenv(HashMap<String, String>);

impl Dotenv {
    /// Also returns what is wrong with each line that it skipped.
    pub fn read(path: &Path) -> io::Result<(Self, Vec<Problem>)> {
        let bytes = file::read(path)?;
        let text =
            file::decode(&bytes).unwrap_or_else(|_latin1| bytes.iter().copied().map(char::from).collect());
        let (mut values, mut problems) = (HashMap::new(), Vec::new());
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            match line.strip_prefix("export ").unwrap_or(line).split_once('=') {
                Some((name, value)) => _ = values.insert(name.trim().to_owned(), unquote(value).to_owned()),
                None => problems
                    .push(Problem::new(Some(path), "is not NAME=value; skipped").on_line(Some(number))),
            }
        }
        Ok((Self(values), problems))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Sorted.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub fn extend(&mut self, variables: Vec<(String, String)>) {
        self.0.extend(variables);
    }
}

/// Removes matching outer quotes, and a comment that is set off by whitespace.
pub(super) fn unquote(value: &str) -> &str {
    let is_comment = |rest: &str| rest.starts_with([' ', '\t']) && rest.trim_start().starts_with('#');
    for quote in ['"', '\''] {
        let Some(opened) = value.trim_start().strip_prefix(quote) else { continue };
        for (at, _) in opened.match_indices(quote) {
            let (inside, closing) = opened.split_at(at);
            if closing.strip_prefix(quote).is_some_and(|rest| rest.is_empty() || is_comment(rest)) {
                return inside;
            }
        }
    }
    let mut heads = value.match_indices('#').filter_map(|(at, _)| value.get(..at));
    heads.find(|head| head.ends_with([' ', '\t'])).unwrap_or(value).trim()
}
