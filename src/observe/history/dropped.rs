//! The count of records that were not written.
//!
//! Each writer keeps its own in the name of an empty file. That works when the database does not: it takes no lock,
//! and no room on the disk.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::disk;

const PREFIX: &str = "dropped-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Flood,
    Locked,
    Disk,
    Damaged,
    Newer,
    Unwritable,
}

impl Cause {
    /// Completes "because".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Flood => "calls came faster than they could be written",
            Self::Locked => "another program kept the database locked",
            Self::Disk => "the disk was full or failing",
            Self::Damaged => "the database was damaged",
            Self::Newer => "the database is of a newer hermes-mcp",
            Self::Unwritable => "the database could not be written",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Dropped {
    pub count: u64,
    /// The last that each writer met.
    pub cause: Cause,
}

/// Of all writers, present and past.
pub fn dropped(home: &Path) -> Vec<Dropped> {
    let read = |file: DirEntry| {
        let name = file.file_name().into_string().ok()?;
        let mut parts = name.rsplit('-');
        let (count, cause) = (parts.next()?.parse::<u64>().ok()?, parts.next()?);
        Some((serde_json::from_value(cause.into()).unwrap_or(Cause::Unwritable), count))
    };
    let mut sums = BTreeMap::<Cause, u64>::new();
    for (cause, count) in files(home).filter_map(read) {
        let sum = sums.entry(cause).or_default();
        *sum = sum.saturating_add(count);
    }
    sums.into_iter().map(|(cause, count)| Dropped { count, cause }).collect()
}

/// Forgets the counts that were begun at least this long ago.
pub(super) fn forget(home: &Path, age: Duration) {
    let is_old = |file: &DirEntry| {
        file.metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
    };
    files(home).filter(is_old).for_each(|file| _ = fs::remove_file(file.path()));
}

pub(super) fn folder(home: &Path) -> PathBuf {
    home.join("mcp-history")
}

fn files(home: &Path) -> impl Iterator<Item = DirEntry> {
    let all = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    all.filter(|file| file.file_name().to_string_lossy().starts_with(PREFIX))
}

/// One writer's count.
#[derive(Default)]
pub(super) struct Counter {
    file: Option<PathBuf>,
    lost: u64,
}

impl Counter {
    /// Records that still wait count too, until they are written, since the process may end first.
    pub(super) fn update(&mut self, home: &Path, newly_lost: u64, waiting: u64, cause: Cause) {
        if self.file.take_if(|file| !file.exists()).is_some() {
            self.lost = 0;
        }
        self.lost += newly_lost;
        let (count, cause) = (self.lost + waiting, serde_json::json!(cause));
        let name =
            format!("{PREFIX}{:016x}-{}-{count}", fastrand::u64(..), cause.as_str().unwrap_or_default());
        let new = folder(home).join(name);
        self.file = match self.file.take() {
            old if count == 0 => old.filter(|old| fs::remove_file(old).is_err()),
            Some(old) => Some(if fs::rename(&old, &new).is_ok() { new } else { old }),
            None => disk::create_private(&new).is_ok().then_some(new),
        };
    }
}
