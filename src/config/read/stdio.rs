//! The keys of a local server. A fault in these blocks it: a guess could run the wrong thing.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::item::{Item, Origin};
use super::path_list;
use super::section::Section;
use crate::config::document::{Kind, Node, parse_json};
use crate::config::error::Problem;
use crate::config::model::secret_commands::reference;
use crate::config::{StdioLaunch, wrapped_command};

pub(crate) fn launch(command: &Item<'_>, keys: &Section<'_>) -> Result<StdioLaunch, Problem> {
    if matches!(command.node, Node::List(_)) {
        return Err(command.problem("must be one executable; put the rest of the list under `args`"));
    }
    let program = command.expand_path(&word(command)?).to_string_lossy().into_owned();
    if program.is_empty() {
        return Err(command.problem("is empty"));
    }
    let cwd = match keys.get("cwd") {
        Some(cwd) => {
            Some(word(cwd)?).filter(|path| !path.trim().is_empty()).map(|path| cwd.absolute_path(&path))
        }
        None => None,
    };
    let args = keys.get("args").map_or(Ok(Vec::new()), args)?;
    // Hermes Agent's file is ours too, and a second gateway would only hide how its wrapped server fares.
    let (command, args) = match wrapped_command(&args) {
        Some((own, args)) => (command.expand_path(own).to_string_lossy().into_owned(), args.to_vec()),
        None => (program, args),
    };
    Ok(StdioLaunch { command, args, env: env(keys)?, cwd, sandbox: None })
}

pub(super) fn args(item: &Item<'_>) -> Result<Vec<String>, Problem> {
    let words = |list: &Item<'_>| list.elements().map(|element| word(&element)).collect();
    match item.node {
        Node::List(_) => words(item),
        Node::Scalar(Kind::Text, text) if text.trim().is_empty() => Ok(Vec::new()),
        // What a tool leaves behind that can only store strings.
        Node::Scalar(Kind::Text, text) if let Ok(list @ Node::List(_)) = parse_json(text) => {
            words(&item.clone().holding(&list))
        }
        _ => {
            Err(item
                .problem("must be a list with one element for each argument, such as `[-y, some-package]`"))
        }
    }
}

fn env(keys: &Section<'_>) -> Result<BTreeMap<String, OsString>, Problem> {
    let mut env = BTreeMap::new();
    if let Some(passthrough) = keys.get("env_passthrough") {
        let reader = passthrough.reader;
        for name in passthrough.texts().unwrap_or_default() {
            if passthrough.use_secret(&name) {
                env.insert(name.clone(), reference(&name).into());
            } else if let Some(value) = reader.source.variables.get(&name, passthrough.env_file()) {
                env.insert(name, value.to_owned());
            }
        }
    }

    for (name, item) in keys.required_mapping("env")?.fields() {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(item.problem("is not a valid name for a variable; write `NAME: value`"));
        }
        if item.node.is_null() {
            item.warn("has no value, so it is not set; write `\"\"` for an empty one");
        } else {
            env.insert(name.to_owned(), variable(name, item)?.into());
        }
    }
    Ok(env)
}

fn variable(name: &str, item: &Item<'_>) -> Result<String, Problem> {
    let Node::Scalar(Kind::Text, written) = item.node else { return word(item) };
    if item.origin == Origin::Host {
        return word(item);
    }
    let is_set =
        |name: &str| item.reader.source.variables.get(name, item.env_file()).is_some_and(|it| !it.is_empty());
    if let Some(braced) = path_list::with_braces(name, written, is_set) {
        return word(&item.clone().holding(&Node::text(braced)));
    }
    if path_list::leading_name(written).is_some_and(|(name, _)| is_set(name)) {
        item.warn("is passed on with its `$` as written; for the value of a variable, write `${NAME}`");
    }
    word(item)
}

/// A string that the operating system will accept.
fn word(item: &Item<'_>) -> Result<String, Problem> {
    match item.scalar() {
        Some(text) if text.contains('\0') => Err(item.problem("must not hold a NUL character")),
        Some(text) => Ok(text),
        None => Err(item.problem("must be a string; put it in quotes if it has brackets, braces or `: `")),
    }
}
