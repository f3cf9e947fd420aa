//! `.env`.

use std::path::Path;

use super::encoding::Encoding;
use super::{Access, EditError, line_ending, rewrite};
use crate::config::files::dotenv::unquote;

/// Sets variables, each on its old line if it has one, and makes the file its owner's alone.
pub fn set_variables(file: &Path, variables: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<(), EditError> {
    if variables.is_empty() {
        return Ok(());
    }
    rewrite(file, Access::OwnerOnly, |bytes| {
        let (encoding, mut text) = Encoding::decode(bytes.unwrap_or_default()).ok_or_else(|| {
            EditError::Broken { file: file.into(), reason: "the text is neither UTF-8 nor UTF-16".into() }
        })?;
        for (name, value) in variables {
            let name = name.as_ref();
            text = set(&text, name, value.as_ref()).ok_or_else(|| EditError::Refused {
                file: file.into(),
                key: name.into(),
                reason: "cannot be written as one line of NAME=value",
            })?;
        }
        Ok(encoding.encode(&text))
    })
}

fn set(text: &str, name: &str, value: &str) -> Option<String> {
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
    if !is_name || value.contains(['\n', '\r', '\0']) {
        return None;
    }
    let is_plain = value.chars().all(|it| it.is_ascii_alphanumeric() || "_-./:+=@,".contains(it));
    // Single quotes are better, since other readers of this file expand `$` and `\` inside double ones.
    let quote = if value.contains('\'') { '"' } else { '\'' };
    let written = if is_plain { value.into() } else { format!("{quote}{value}{quote}") };
    if unquote(&written) != value {
        return None;
    }

    let mut lines: Vec<String> = text.split_inclusive(['\n', '\r']).map(Into::into).collect();
    // The last line of a name is the one that counts.
    let assigns = |head: &str| head.trim().strip_prefix("export ").unwrap_or(head).trim() == name;
    match lines.iter_mut().rfind(|line| line.split_once('=').is_some_and(|(head, _)| assigns(head))) {
        Some(line) => {
            let (head, old) = line.split_once('=')?;
            *line = format!("{head}={written}{}", after_value(old));
        }
        None => {
            let newline = line_ending(text);
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
            lines.push(format!("{gap}{name}={written}{newline}"));
        }
    }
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
