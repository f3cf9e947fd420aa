//! `.env`.

use std::collections::HashSet;
use std::path::Path;

use super::encoding::Encoding;
use super::{Access, EditError, line_ending, rewrite};
use crate::config::files::dotenv::{Dotenv, unquote};

/// Adds variables, and makes the file its owner's alone. An empty one is filled in on its line.
///
/// A name that has another value by now belongs to another command's server. Such a variable gets a new name, and
/// the result has each old name with its new one.
pub(super) fn add_variables(
    file: &Path,
    variables: &mut [(String, String)],
) -> Result<Vec<(String, String)>, EditError> {
    let mut renamed = Vec::new();
    if variables.is_empty() {
        return Ok(renamed);
    }
    rewrite(file, Access::OwnerOnly, |bytes| {
        let (encoding, mut text) = Encoding::decode(bytes.unwrap_or_default()).ok_or_else(|| {
            EditError::Broken { file: file.into(), reason: "the text is neither UTF-8 nor UTF-16".into() }
        })?;
        let (mut known, _) = Dotenv::parse(&text);
        let wanted: HashSet<String> = variables.iter().map(|(name, _)| name.clone()).collect();
        for (name, value) in variables {
            let is_usable = |name: &String| known.get(name).is_none_or(|old| old.is_empty() || old == value);
            if !is_usable(name) {
                let mut others = (2..).map(|count| format!("{name}_{count}"));
                let other =
                    others.find(|other| is_usable(other) && !wanted.contains(other)).unwrap_or_default();
                renamed.push((std::mem::replace(name, other.clone()), other));
            }
            let refused = || EditError::Refused {
                file: file.into(),
                key: name.clone(),
                reason: "cannot be written as one line of NAME=value",
            };
            let written = quoted(name, value).ok_or_else(refused)?;
            match known.get(name) {
                Some(old) if old == value => {}
                Some(_) => text = replace(&text, name, &written).ok_or_else(refused)?,
                None => append(&mut text, name, &written),
            }
            known.extend(vec![(name.clone(), value.clone())]);
        }
        Ok(encoding.encode(&text))
    })?;
    Ok(renamed)
}

fn quoted(name: &str, value: &str) -> Option<String> {
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
    if !is_name || value.contains(['\n', '\r', '\0']) {
        return None;
    }
    let is_plain = value.chars().all(|it| it.is_ascii_alphanumeric() || "_-./:+=@,".contains(it));
    // Single quotes are better, since other readers of this file expand `$` and `\` inside double ones.
    let quote = if value.contains('\'') { '"' } else { '\'' };
    let written = if is_plain { value.into() } else { format!("{quote}{value}{quote}") };
    (unquote(&written) == value).then_some(written)
}

fn append(text: &mut String, name: &str, written: &str) {
    let newline = line_ending(text);
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
    *text += &format!("{gap}{name}={written}{newline}");
}

fn replace(text: &str, name: &str, written: &str) -> Option<String> {
    let mut lines: Vec<String> = text.split_inclusive(['\n', '\r']).map(Into::into).collect();
    // The last line of a name is the one that counts.
    let assigns = |head: &str| head.trim().strip_prefix("export ").unwrap_or(head).trim() == name;
    let line = lines.iter_mut().rfind(|line| line.split_once('=').is_some_and(|(head, _)| assigns(head)))?;
    let (head, old) = line.split_once('=')?;
    *line = format!("{head}={written}{}", after_value(old));
    Some(lines.concat())
}

/// The comment and the line break.
fn after_value(rest_of_line: &str) -> &str {
    let content = rest_of_line.trim_end();
    let value = unquote(content);
    let mut cuts = content.match_indices([' ', '\t']).filter_map(|(at, _)| rest_of_line.split_at_checked(at));
    let comment = cuts.find(|(head, tail)| tail.trim_start().starts_with('#') && unquote(head) == value);
    comment.map_or(rest_of_line.get(content.len()..).unwrap_or_default(), |(_, tail)| tail)
}
