//! Hermes Agent's file is our default one. Its servers move to a file of their own before the gateway goes in,
//! or both programs would start them.

use std::path::Path;

use hermes_mcp::internal::config::OWN_FILE;
use hermes_mcp::internal::config::edit::Draft;
use serde_json::{Map, Value};

use crate::clients::Scope;
use crate::clients::change::{Change, Step};
use crate::exit::Exit;

const SERVERS: &str = "mcp_servers";
const SETTINGS: &str = "hermes_mcp";

/// Those after the first two stay in the old file as well, as Hermes Agent has a use for them or ignores them.
const COPIED: &[&str] =
    &[SERVERS, SETTINGS, "mcpServers", "servers", "mcp", "mcp_discovery_timeout", "timeouts"];

const HEADING: &str = "# The servers that hermes-mcp runs. Hermes Agent reaches them through the gateway.\n";

/// A server that `stays` is in both files, so that other clients of ours keep it.
pub fn move_servers(change: &mut Change, scope: &Scope, stays: impl Fn(&str) -> bool) -> Result<(), Exit> {
    let (old, new) = (Draft::open(&scope.file)?, scope.home.join(OWN_FILE));
    if new.exists() {
        return Err(Exit::usage(format!("{} exists already", scope.show(&new)))
            .with_hint(Some("leave out `--config`")));
    }
    let mut steps = contents(&scope.file, scope)?;
    let text = match as_written(&old) {
        Some(text) => text,
        None => {
            let copied = COPIED.iter().filter_map(|&key| Some((key.to_owned(), old.get(&[key])?.clone())));
            let mut content = Value::Object(copied.collect());
            for step in &steps {
                if let ([_, name], Some(entry)) = (step.path.as_slice(), &step.old) {
                    content[SERVERS][name] = entry.clone();
                }
            }
            serde_yaml::to_string(&content).map_err(std::io::Error::other)?
        }
    };
    change.new_file = Some((new, format!("{HEADING}{text}")));
    steps.retain(|step| !matches!(&step.path[..], [_, name] if stays(name)));
    // Backwards, so that an alias goes before its anchor.
    for step in steps.iter().rev() {
        change.remove(&scope.file, &step.path)?;
    }
    for edit in &mut change.edits {
        edit.steps.clone_from(&steps);
    }
    Ok(())
}

/// The steps that would take our servers and settings out of `file`.
pub fn contents(file: &Path, scope: &Scope) -> Result<Vec<Step>, Exit> {
    let (draft, converted) = (Draft::open(file)?, scope.read(file)?.servers);
    let step = |path: &[&str], old| Step::removal(path.iter().map(|&key| key.into()).collect(), old);
    let mut steps = Vec::from_iter(draft.get(&[SETTINGS]).map(|ours| step(&[SETTINGS], Some(ours.clone()))));
    for (name, entry) in draft.get(&[SERVERS]).and_then(Value::as_object).into_iter().flatten() {
        let mut entry = entry.clone();
        // There, `3.10` has kept its spelling.
        let spelled = converted.iter().filter(|server| server.name == *name).flat_map(|server| &server.entry);
        for (key, value) in spelled.filter(|(key, _)| ["args", "env", "headers"].contains(&key.as_str())) {
            if let Some(slot) = entry.get_mut(key) {
                slot.clone_from(value);
            }
        }
        steps.push(step(&[SERVERS, name], Some(entry)));
    }
    Ok(steps)
}

/// The copied sections with their comments, unless they cannot stand alone, for an anchor outside them.
fn as_written(old: &Draft) -> Option<String> {
    let (mut text, mut comments, mut is_copying) = (String::new(), String::new(), false);
    for line in old.before().lines() {
        if line.trim().is_empty() || line.starts_with('#') {
            comments.extend([line, "\n"]);
            continue;
        }
        if !line.starts_with([' ', '\t']) {
            is_copying = line.split_once(':').is_some_and(|(key, _)| COPIED.contains(&key));
        }
        if is_copying {
            text.extend([&comments, line, "\n"]);
        }
        comments.clear();
    }
    let mut copy: serde_yaml::Value = serde_yaml::from_str(&text).ok()?;
    copy.apply_merge().ok()?;
    let copy: Map<String, Value> = serde_yaml::from_value(copy).ok()?;
    COPIED.iter().all(|&key| copy.get(key) == old.get(&[key])).then_some(text)
}
