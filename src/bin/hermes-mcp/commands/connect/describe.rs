//! The change, for people: by key rather than by line, since the lines around and the entries that go may hold
//! secrets.

use hermes_mcp::internal::render::Redactor;
use serde_json::Value;

use crate::clients::Scope;
use crate::clients::change::{Change, Edit};

pub fn lines(change: &Change, scope: &Scope) -> Vec<String> {
    let moved = change.moved().map(|file| format!("{}: new, with the servers", scope.show(file)));
    let mut lines = Vec::from_iter(moved);
    for Edit { draft, steps } in change.edits.iter().filter(|edit| edit.draft.is_changed()) {
        lines.push(format!("{}:", scope.show(draft.file())));
        for step in steps {
            let (path, new) = (step.path.join("."), draft.get(&step.keys()).and_then(Value::as_object));
            let new = new.filter(|_| step.is_gateway);
            lines.push(match (&step.added, &step.old, new) {
                (Some(item), ..) => format!("  + {path}: {item}"),
                (_, _, None) => format!("  - {path}"),
                (_, None, Some(_)) => format!("  + {path}"),
                (_, Some(_), Some(_)) => format!("  ~ {path}"),
            });
            let old = step.old.as_ref().unwrap_or(&Value::Null);
            for (key, value) in new.into_iter().flatten().filter(|&(key, value)| old[key] != *value) {
                let mut value = value.clone();
                if let Value::Object(variables) = &mut value {
                    variables.retain(|name, value| old[key][name] != *value);
                }
                lines.push(format!("      {key}: {}", Redactor::default().redact(&value.to_string())));
            }
        }
    }
    lines
}

/// The names of the servers that leave the client.
pub fn removed(change: &Change) -> Vec<&str> {
    let steps = change.edits.iter().flat_map(|edit| &edit.steps);
    let servers = steps.filter(|step| !step.is_gateway && step.added.is_none() && step.path.len() > 1);
    servers.filter_map(|step| step.path.last()).map(String::as_str).collect()
}
