//! The administrator's files, which win over the user's.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::config::document::Document;
use crate::config::error::Problem;
use crate::config::files::file;
use crate::config::files::home::absolute;
use crate::config::keys::{MANAGED_SERVER_SECTIONS, SECTIONS};
use crate::config::{Environment, Warning};
use crate::sys::conventions::MANAGED_FOLDER;

/// Never from a `.env`: that would let a user's file turn the administrator's off.
pub(crate) fn folder(environment: &Environment, directory: &Path) -> Option<PathBuf> {
    let chosen = environment.get(OsStr::new("HERMES_MANAGED_DIR"));
    let chosen = chosen.map(|path| path.to_str().map_or(&**path, |text| text.trim().as_ref()));
    let chosen = chosen.filter(|path| !path.is_empty()).map(|path| absolute(&directory.join(path)));
    chosen.or_else(|| MANAGED_FOLDER.map(PathBuf::from))
}

/// The administrator's `config.yaml`.
#[derive(Default)]
pub(crate) struct Managed {
    pub file: Option<PathBuf>,
    /// `None` if the file is missing, empty or broken.
    pub document: Option<Document>,
    /// Why a file that is there was not used.
    fault: Option<Problem>,
}

impl Managed {
    /// A broken file is ignored, as Hermes Agent ignores it, so that a typo does not stop every user's servers.
    pub(crate) fn read(folder: &Path, warnings: &mut Vec<Warning>) -> Self {
        let file = folder.join("config.yaml");
        let (document, fault) = match read_document(&file) {
            Ok(Some(document)) if document.root.is_null() => {
                (None, Some(Problem::new(Some(&file), "the file is empty")))
            }
            Ok(document) => (document, None),
            Err(fault) => {
                let message = format!("{fault}; nothing in this file of the administrator's is in force");
                warnings.push(Problem::new(None, message).into());
                (None, Some(fault))
            }
        };
        Self { file: Some(file), document, fault }
    }

    /// Why the file is not in force, if it is broken and may have this key of ours.
    pub(crate) fn fault_about(&self, key: &str) -> Option<&Problem> {
        // One that we may not read is not meant for this user.
        let file = self.file.as_deref().filter(|file| self.fault.is_some() && file::read(file).is_ok())?;
        self.fault.as_ref().filter(|_| file::may_have_setting(file, key))
    }

    /// A half-saved file must not lift the rules that are in force.
    pub(crate) fn check_successor(&self, next: &Self) -> Result<(), Problem> {
        next.fault.clone().filter(|_| self.document.is_some()).map_or(Ok(()), Err)
    }
}

/// Whether a file of the administrator's is simply not there.
pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn read_document(file: &Path) -> Result<Option<Document>, Problem> {
    let document = match file::read(file) {
        Ok(bytes) => Document::parse(Some(file), &bytes, SECTIONS)?,
        Err(error) if is_absent(&error) => return Ok(None),
        Err(error) => return Err(Problem::new(Some(file), format!("cannot be read: {error}"))),
    };
    if !document.root.is_map_or_null() {
        return Err(Problem::new(Some(file), "the config must be a mapping"));
    }
    let sections = MANAGED_SERVER_SECTIONS.iter().chain(&["hermes_mcp"]);
    match sections.filter_map(|key| document.root.field(key)).find(|it| !it.value.is_map_or_null()) {
        Some(section) => {
            let problem = Problem::new(Some(file), "must be one mapping, given once");
            let line = section.offset.map(|offset| document.line_at(offset));
            Err(Problem { key: Some(section.key.clone()), line, ..problem })
        }
        None => Ok(Some(document)),
    }
}
