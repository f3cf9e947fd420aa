//! Backups of what `wrap` and `connect` changed, for `--undo`.
//!
//! Each change leaves a numbered folder with a copy of each file and a record. A file that nobody has touched
//! since gets its bytes back. In any other, just the entries are put back: some clients write to theirs all
//! the time.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hermes_mcp::internal::config::edit::{self, Access, Draft, EditError};
use hermes_mcp::internal::sys::disk;
use hermes_mcp::internal::util::digest;
use serde::{Deserialize, Serialize};

use super::Scope;
use super::change::{Change, Edit, Step};
use crate::cli::Options;
use crate::exit::Exit;
use crate::terminal::output::say;

const RECORD: &str = "undo.json";
const VERSION: u32 = 1;

/// Those of one command, client and scope.
pub struct Backups(PathBuf);

pub struct Backup {
    folder: PathBuf,
    pub record: Record,
    _lock: fs::File,
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    version: u32,
    pub edited: Vec<Edited>,
    pub moved: Option<Moved>,
}

/// The file that the servers moved to.
#[derive(Deserialize, Serialize)]
pub struct Moved {
    pub file: PathBuf,
    pub digest: String,
}

#[derive(Deserialize, Serialize)]
pub struct Edited {
    file: PathBuf,
    /// The name of its copy. `None` if it did not exist.
    backup: Option<String>,
    /// The digest of its text after the change.
    pub digest: String,
    pub steps: Vec<Step>,
}

impl Backups {
    pub fn named(name: &str, scope: &Scope) -> Self {
        let project =
            scope.is_project.then(|| format!("-{:.12}", digest(&*scope.workspace.to_string_lossy())));
        Self(scope.home.join("backups/hermes-mcp").join(name.to_owned() + &project.unwrap_or_default()))
    }

    /// Makes the backup, then the change. Returns the backup's folder.
    pub fn apply(&self, change: &Change) -> Result<PathBuf, Exit> {
        let _lock = self.lock()?;
        let mut edits = Vec::new();
        for Edit { draft, steps } in change.edits.iter().filter(|edit| edit.draft.is_changed()) {
            let fresh = draft.refreshed()?;
            // Another command has made the same change, and has the backup from before it.
            if !fresh.is_changed() {
                let key = steps.first().map(|step| step.path.join(".")).unwrap_or_default();
                return Err(EditError::Conflict { file: draft.file().into(), key }.into());
            }
            edits.push(Edit { draft: fresh, steps: steps.clone() });
        }
        let folder = self.0.join(self.last_number().map_or(1, |number| number.saturating_add(1)).to_string());
        let moved =
            change.new_file.as_ref().map(|(file, text)| Moved { file: file.clone(), digest: digest(text) });
        let mut record = Record { version: VERSION, edited: Vec::new(), moved };
        for (number, Edit { draft, steps }) in edits.iter().enumerate() {
            let (file, mut backup) = (draft.file().to_owned(), None);
            if let Some(bytes) = edit::read(&file)? {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let name = name.trim_start_matches('.');
                // Several projects have files of the same name.
                let name = if folder.join(name).exists() { format!("{number}-{name}") } else { name.into() };
                write(&folder.join(backup.insert(name)), bytes)?;
            }
            record.edited.push(Edited { file, backup, digest: digest(draft.after()), steps: steps.clone() });
        }
        write(&folder.join(RECORD), serde_json::to_vec_pretty(&record).map_err(io::Error::from)?)?;

        if let Some((file, text)) = &change.new_file {
            write(file, text.clone().into())?;
        }
        for (saved, edit) in edits.iter().enumerate() {
            if let Err(error) = edit.draft.save() {
                if saved == 0 {
                    change.moved().map_or(Ok(()), fs::remove_file)?;
                    fs::remove_dir_all(&folder)?;
                }
                return Err(error.into());
            }
        }
        Ok(folder)
    }

    pub fn latest(&self) -> io::Result<Option<Backup>> {
        if !self.0.exists() {
            return Ok(None);
        }
        let _lock = self.lock()?;
        let Some(folder) = self.last_number().map(|number| self.0.join(number.to_string())) else {
            return Ok(None);
        };
        let file = folder.join(RECORD);
        match serde_json::from_slice::<Record>(&fs::read(&file)?) {
            Ok(record) if record.version == VERSION => Ok(Some(Backup { folder, record, _lock })),
            _ => Err(io::Error::other(format!("{} is damaged, or from a newer hermes-mcp", file.display()))),
        }
    }

    /// One for all commands and clients, since they may change the same files.
    fn lock(&self) -> io::Result<fs::File> {
        disk::lock_folder(self.0.parent().unwrap_or(&self.0), edit::LOCK_WAIT)
    }

    fn last_number(&self) -> Option<u32> {
        let folders = fs::read_dir(&self.0).ok()?.flatten().filter(|it| it.path().join(RECORD).exists());
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).max()
    }
}

impl Backup {
    /// Returns the files. `put_back` takes the steps back in one that has changed since.
    pub fn restore(
        &self,
        scope: &Scope,
        options: &Options,
        put_back: impl Fn(&mut Draft, &[Step]) -> Result<(), Exit>,
    ) -> Result<Vec<String>, Exit> {
        for edited in self.record.edited.iter().rev() {
            let how = edited.restore(&self.folder, &put_back)?;
            say(options, &format!("{}: {how}", scope.show(&edited.file)))?;
        }
        Ok(self.record.edited.iter().map(|edited| edited.file.to_string_lossy().into()).collect())
    }

    pub fn delete(self) -> io::Result<()> {
        fs::remove_dir_all(self.folder)
    }
}

impl Edited {
    fn restore(
        &self,
        folder: &Path,
        put_back: impl Fn(&mut Draft, &[Step]) -> Result<(), Exit>,
    ) -> Result<&'static str, Exit> {
        let (present, mut draft) = (edit::read(&self.file)?, Draft::open(&self.file)?);
        let is_untouched = digest(draft.before()) == self.digest;
        match &self.backup {
            None if present.is_none() => Ok("is gone already"),
            None if is_untouched => {
                fs::remove_file(self.file.canonicalize()?)?;
                Ok("removed, as it was not there before")
            }
            Some(backup) if is_untouched || present.is_none() => {
                let bytes = fs::read(folder.join(backup))?;
                edit::rewrite(&self.file, Access::Keep, |latest| match latest == present.as_deref() {
                    true => Ok(bytes),
                    false => Err(EditError::Conflict { file: self.file.clone(), key: "the file".into() }),
                })?;
                Ok("restored")
            }
            _ => {
                put_back(&mut draft, &self.steps)?;
                if !draft.is_changed() {
                    return Ok("has changed since, and has nothing left to take back");
                }
                draft.save()?;
                Ok("the entries are back, and other changes since then are kept")
            }
        }
    }
}

fn write(file: &Path, bytes: Vec<u8>) -> Result<(), EditError> {
    edit::rewrite(file, Access::OwnerOnly, |_| Ok(bytes))
}
