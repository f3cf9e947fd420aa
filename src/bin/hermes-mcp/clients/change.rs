//! What `wrap` or `connect` is about to do to a client's files.

use std::path::{Path, PathBuf};

use hermes_mcp::internal::config::edit::{Draft, EditError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default)]
pub struct Change {
    /// In the order in which they are saved: the file that was changed last comes first.
    pub edits: Vec<Edit>,
    /// A new file for the servers, and its text.
    pub new_file: Option<(PathBuf, String)>,
}

pub struct Edit {
    pub draft: Draft,
    pub steps: Vec<Step>,
}

/// What was done to one key. It is kept for `--undo`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Step {
    pub path: Vec<String>,
    pub old: Option<Value>,
    /// Whether it is an entry that now starts hermes-mcp. If not, it was removed, or had an item `added`.
    pub is_gateway: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added: Option<Value>,
}

/// A value for the key at this path below an entry. `None` removes the key.
pub type Field = (Vec<String>, Option<Value>);

pub fn field(path: &[&str], value: impl Into<Value>) -> Field {
    (path.iter().map(|&key| key.into()).collect(), Some(value.into()).filter(|value| !value.is_null()))
}

pub fn keys(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// Sets fields of the entry at `path`.
pub fn set_fields(draft: &mut Draft, path: &[String], fields: &[Field]) -> Result<(), EditError> {
    fields.iter().try_for_each(|(below, value)| {
        let path = [keys(path), keys(below)].concat();
        match value {
            Some(value) => draft.set(&path, value.clone()),
            None => draft.remove(&path),
        }
    })
}

impl Step {
    pub fn removal(path: Vec<String>, old: Option<Value>) -> Self {
        Self { path, old, is_gateway: false, added: None }
    }

    pub fn keys(&self) -> Vec<&str> {
        keys(&self.path)
    }
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.edits.iter().all(|edit| !edit.draft.is_changed())
    }

    pub fn moved(&self) -> Option<&Path> {
        self.new_file.as_ref().map(|(file, _)| file.as_path())
    }

    pub fn files(&self) -> Vec<String> {
        let changed = self.edits.iter().filter(|edit| edit.draft.is_changed());
        let files = self.moved().into_iter().chain(changed.map(|edit| edit.draft.file()));
        files.map(|file| file.to_string_lossy().into()).collect()
    }

    pub fn remove(&mut self, file: &Path, path: &[String]) -> Result<(), EditError> {
        self.edit(file, |draft| {
            let step = Step::removal(path.into(), draft.get(&keys(path)).cloned());
            draft.remove(&step.keys()).map(|()| Some(step))
        })
    }

    /// Sets fields of an entry that is to start hermes-mcp, and keeps its others.
    pub fn set(&mut self, file: &Path, path: &[String], fields: &[Field]) -> Result<(), EditError> {
        self.edit(file, |draft| {
            let step =
                Step { is_gateway: true, ..Step::removal(path.into(), draft.get(&keys(path)).cloned()) };
            set_fields(draft, path, fields).map(|()| Some(step))
        })
    }

    /// Adds an item to the list at `path`, unless it is there.
    pub fn append(&mut self, file: &Path, path: &[&str], item: Value) -> Result<(), EditError> {
        self.edit(file, |draft| {
            let items = draft.get(path).and_then(Value::as_array).cloned().unwrap_or_default();
            if items.contains(&item) {
                return Ok(None);
            }
            draft.set(path, [items, vec![item.clone()]].concat())?;
            Ok(Some(Step {
                added: Some(item),
                ..Step::removal(path.iter().map(|&key| key.into()).collect(), None)
            }))
        })
    }

    /// If `make` fails, the change is as it was.
    fn edit(
        &mut self,
        file: &Path,
        make: impl FnOnce(&mut Draft) -> Result<Option<Step>, EditError>,
    ) -> Result<(), EditError> {
        let position = self.edits.iter().position(|edit| edit.draft.file() == file);
        let mut draft = position.map_or_else(|| Draft::open(file), |at| Ok(self.edits[at].draft.clone()))?;
        let step = make(&mut draft)?;
        let mut steps = position.map(|at| self.edits.remove(at).steps).unwrap_or_default();
        steps.extend(step);
        self.edits.insert(0, Edit { draft, steps });
        Ok(())
    }
}
