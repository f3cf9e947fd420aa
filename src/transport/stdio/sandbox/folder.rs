//! A confined server's own folder. It may write in `home` and `tmp` alone, so what lies beside them is ours.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::sys::disk;
use crate::util::slug::digest;

pub(super) struct Folder {
    path: PathBuf,
    /// For a hub without a home, which keeps nothing.
    _temporary: Option<TempDir>,
}

impl Folder {
    /// `subject` tells servers of one name apart, such as any two that `run -- npx …` starts.
    pub(super) fn open(home: Option<&Path>, server: &str, subject: &str) -> io::Result<Self> {
        let (path, _temporary) = match home {
            Some(home) => {
                // Short, since the path of a Unix socket in it may have 107 bytes.
                let name =
                    format!("{:.16}-{:.12}", disk::file_stem(server), digest(format!("{server}\0{subject}")));
                (home.join("sandboxes").join(name), None)
            }
            None => TempDir::with_prefix("sandbox-").map(|folder| (folder.path().into(), Some(folder)))?,
        };
        ["home", "tmp"].iter().try_for_each(|part| disk::create_folder(&path.join(part)))?;
        Ok(Self { path: path.canonicalize()?, _temporary })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn home(&self) -> PathBuf {
        self.path.join("home")
    }

    pub(super) fn tmp(&self) -> PathBuf {
        self.path.join("tmp")
    }
}
