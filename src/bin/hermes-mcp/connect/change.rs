//! What `connect` is about to do to a client's files.

use std::path::{Path, PathBuf};

use hermes_mcp::config::edit::{Draft, EditError};
use hermes_mcp::render::redact::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::exit::Exit;
use crate::support::scope::Scope;

pub struct Change {
    /// Its name in the client.
    pub gateway: String,
    pub edits: Vec<Edit>,
    /// A new file for the servers, and its text.
    pub new_file: Option<(PathBuf, String)>,
}

pub struct Edit {
    pub draft: Draft,
    pub steps: Vec<Step>,
}

/// A key that is set, or else removed. It is kept for `--undo`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Step {
    pub path: Vec<String>,
    pub old: Option<Value>,
    pub is_gateway: bool,
}

impl Step {
    pub fn keys(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }
}

impl Change {
    pub fn new(gateway: &str) -> Self {
        Self { gateway: gateway.into(), edits: Vec::new(), new_file: None }
    }

    pub fn is_empty(&self) -> bool {
        self.edits.iter().all(|edit| !edit.draft.is_changed())
    }

    pub fn moved(&self) -> Option<&Path> {
        self.new_file.as_ref().map(|(file, _)| file.as_path())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let changed = self.edits.iter().filter(|edit| edit.draft.is_changed());
        self.moved().into_iter().chain(changed.map(|edit| edit.draft.file()))
    }

    /// The names of the servers that leave the client.
    pub fn removed(&self) -> Vec<&str> {
        let steps = self.edits.iter().flat_map(|edit| &edit.steps);
        let servers = steps.filter(|step| !step.is_gateway && step.path.len() > 1);
        servers.filter_map(|step| step.path.last()).map(String::as_str).collect()
    }

    pub fn remove(&mut self, file: &Path, path: &[String]) -> Result<(), EditError> {
        self.edit(file, |Edit { draft, steps }| {
            let mut step = Step { path: path.into(), old: None, is_gateway: false };
            step.old = draft.get(&step.keys()).cloned();
            draft.remove(&step.keys())?;
            steps.push(step);
            Ok(())
        })
    }

    /// An entry that `is_connected` already keeps the keys and variables that the user has added to it.
    pub fn add_gateway(
        &mut self,
        file: &Path,
        section: &str,
        entry: Map<String, Value>,
        is_connected: bool,
    ) -> Result<(), Exit> {
        let name = self.gateway.clone();
        self.edit(file, |Edit { draft, steps }| {
            let old = draft.get(&[section, &name]).cloned();
            match &old {
                None => draft.set(&[section, &name], entry)?,
                Some(_) if is_connected => {
                    for (key, value) in entry {
                        match value {
                            Value::Object(variables) => {
                                variables.into_iter().try_for_each(|(variable, value)| {
                                    draft.set(&[section, &name, &key, &variable], value)
                                })?
                            }
                            value => draft.set(&[section, &name, &key], value)?,
                        }
                    }
                }
                Some(_) => {
                    let message = format!("{} has another server called `{name}`", file.display());
                    return Err(Exit::usage(message).with_hint(Some("give the gateway a name with `--name`")));
                }
            }
            steps.push(Step { path: vec![section.into(), name.clone()], old, is_gateway: true });
            Ok(())
        })
    }

    /// By key rather than by line, since the lines around and the entries that go may hold secrets.
    pub fn describe(&self, scope: &Scope) -> Vec<String> {
        let moved = self.moved().map(|file| format!("{}: new, with the servers", scope.show(file)));
        let mut lines = Vec::from_iter(moved);
        for Edit { draft, steps } in self.edits.iter().filter(|edit| edit.draft.is_changed()) {
            lines.push(format!("{}:", scope.show(draft.file())));
            for step in steps {
                let new = draft.get(&step.keys()).and_then(Value::as_object).filter(|_| step.is_gateway);
                let sign = match (&step.old, new) {
                    (_, None) => '-',
                    (None, Some(_)) => '+',
                    (Some(_), Some(_)) => '~',
                };
                lines.push(format!("  {sign} {}", step.path.join(".")));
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

    fn edit<E: From<EditError>>(
        &mut self,
        file: &Path,
        make: impl FnOnce(&mut Edit) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut edit = match self.edits.iter().position(|edit| edit.draft.file() == file) {
            Some(position) => self.edits.remove(position),
            None => Edit { draft: Draft::open(file)?, steps: Vec::new() },
        };
        make(&mut edit)?;
        // The gateway comes last and so is saved first: a failure halfway must not leave the client with nothing.
        self.edits.insert(0, edit);
        Ok(())
    }
}
