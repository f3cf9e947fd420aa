//! Backups of what `connect` changed, and `--undo`.
//!
//! Each `connect` leaves a numbered folder with a copy of each file and a record. A file that nobody has
//! touched since gets its bytes back. In any other, just the entries are put back: some clients write to
//! theirs all the time.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hermes_mcp::config::edit::{self, Access, Draft, EditError};
use hermes_mcp::slug::digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::change::{Change, Edit, Step};
use super::hermes;
use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::clients::Client;
use crate::support::scope::Scope;
use crate::terminal::output::{self, say};

const RECORD: &str = "undo.json";
const VERSION: u32 = 1;

pub struct Journal {
    client: Client,
    folder: PathBuf,
}

#[derive(Deserialize, Serialize)]
struct Record {
    version: u32,
    edited: Vec<Edited>,
    moved: Option<Moved>,
}

/// The file that the servers moved to.
#[derive(Deserialize, Serialize)]
struct Moved {
    file: PathBuf,
    digest: String,
}

#[derive(Deserialize, Serialize)]
struct Edited {
    file: PathBuf,
    /// The name of its copy. `None` if it did not exist.
    backup: Option<String>,
    /// The digest of its text after the change.
    digest: String,
    steps: Vec<Step>,
}

impl Journal {
    pub fn of(client: Client, scope: &Scope) -> Self {
        let project =
            scope.is_project.then(|| format!("-{:.12}", digest(&*scope.workspace.to_string_lossy())));
        let name = client.id() + &project.unwrap_or_default();
        Self { client, folder: scope.home.join("backups/hermes-mcp").join(name) }
    }

    /// Makes the backup, then the change. Returns the backup's folder.
    pub fn apply(&self, change: &Change) -> Result<PathBuf, Exit> {
        let folder = self.folder.join(self.latest().map_or(1, |number| number.saturating_add(1)).to_string());
        let edits: Vec<_> = change.edits.iter().filter(|edit| edit.draft.is_changed()).collect();
        let moved =
            change.new_file.as_ref().map(|(file, text)| Moved { file: file.clone(), digest: digest(text) });
        let mut record = Record { version: VERSION, edited: Vec::new(), moved };
        for Edit { draft, steps } in &edits {
            let file = draft.file().to_owned();
            let mut backup = None;
            if let Some(bytes) = edit::read(&file)? {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                write(&folder.join(backup.insert(name.trim_start_matches('.').to_owned())), bytes)?;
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

    pub fn undo(&self, scope: &Scope, options: &Options) -> Result<(), Exit> {
        let title = self.client.title();
        let Some(number) = self.latest() else {
            return Err(Exit::new(
                Status::SaidNo,
                "nothing_to_undo",
                format!("{title} has no `connect` to undo"),
            ));
        };
        let folder = self.folder.join(number.to_string());
        let Record { mut edited, moved, .. } = Record::read(&folder.join(RECORD))?;

        let moved = moved.filter(|moved| moved.file.exists());
        let mut has_news = false;
        if let Some(Moved { file, digest: written }) = &moved
            && digest(Draft::open(file)?.before()) != *written
        {
            // The servers go back as they are now.
            has_news = true;
            for Edited { steps, digest, .. } in &mut edited {
                steps.retain(|step| step.is_gateway);
                steps.splice(..0, hermes::contents(file, scope)?);
                digest.clear();
            }
        }
        for one in edited.iter().rev() {
            let how = one.restore(&folder, options)?;
            say(options, &format!("{}: {how}", scope.show(&one.file)))?;
        }
        match &moved {
            Some(Moved { file, .. }) if has_news => {
                let kept = spare_name(file);
                fs::rename(file, &kept)?;
                say(
                    options,
                    &format!("{}: had changed, so it is kept as {}", scope.show(file), scope.show(&kept)),
                )?;
            }
            Some(Moved { file, .. }) => fs::remove_file(file)?,
            None => {}
        }
        fs::remove_dir_all(&folder)?;
        say(options, &format!("Restart {title} to finish."))?;
        if options.json {
            let files: Vec<_> = edited.iter().map(|one| one.file.to_string_lossy()).collect();
            output::json(&json!({"client": self.client.id(), "changed": true, "files": files}))?;
        }
        Ok(())
    }

    fn latest(&self) -> Option<u32> {
        let folders = fs::read_dir(&self.folder).ok()?.flatten().filter(|it| it.path().join(RECORD).exists());
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).max()
    }
}

impl Record {
    fn read(file: &Path) -> io::Result<Self> {
        let record = serde_json::from_slice::<Self>(&fs::read(file)?).ok();
        record.filter(|record| record.version == VERSION).ok_or_else(|| {
            io::Error::other(format!("{} is damaged, or from a newer hermes-mcp", file.display()))
        })
    }
}

impl Edited {
    fn restore(&self, folder: &Path, options: &Options) -> Result<&'static str, Exit> {
        let (present, mut draft) = (edit::read(&self.file)?, Draft::open(&self.file)?);
        let is_untouched = digest(draft.before()) == self.digest;
        match &self.backup {
            None if present.is_none() => return Ok("is gone already"),
            None if is_untouched => {
                fs::remove_file(self.file.canonicalize()?)?;
                return Ok("removed, as it was not there before");
            }
            Some(backup) if is_untouched || present.is_none() => {
                let bytes = fs::read(folder.join(backup))?;
                edit::rewrite(&self.file, Access::Keep, |latest| match latest == present.as_deref() {
                    true => Ok(bytes),
                    false => Err(EditError::Conflict { file: self.file.clone(), key: "the file".into() }),
                })?;
                return Ok("restored");
            }
            _ => {}
        }
        // The gateway first, since a server that moved may have had its name.
        for step in self.steps.iter().rev().filter(|step| step.is_gateway) {
            match &step.old {
                Some(old) => draft.set(&step.keys(), old.clone())?,
                None => draft.remove(&step.keys())?,
            }
        }
        for step in self.steps.iter().filter(|step| !step.is_gateway) {
            match (draft.get(&step.keys()), &step.old) {
                (None, Some(old)) => draft.set(&step.keys(), old.clone())?,
                (Some(_), _) => say(options, &format!("{} is there again, and stays", step.path.join(".")))?,
                (None, None) => {}
            }
        }
        draft.save()?;
        Ok("the entries are back, and other changes since then are kept")
    }
}

/// What an earlier `--undo` kept is not overwritten.
fn spare_name(file: &Path) -> PathBuf {
    let (mut name, mut number) = (file.with_extension("yaml.bak"), 1_u64);
    while name.exists() {
        number += 1;
        name = file.with_extension(format!("yaml.{number}.bak"));
    }
    name
}

fn write(file: &Path, bytes: Vec<u8>) -> Result<(), EditError> {
    edit::rewrite(file, Access::OwnerOnly, |_| Ok(bytes))
}
