//! The SQLite file: opening, writing, keeping it within its limits, and starting anew. All of it blocks.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::dropped::{self, Cause, folder};
use super::insert::insert;
use super::record::{Record, now};
use super::summary::BLOCK;
use crate::config::HistorySettings;
use crate::sys::disk;

const SCHEMA: &str = include_str!("schema.sql");
const VERSION: i64 = 1;

/// How long one attempt to write waits for another process.
const WRITE_WAIT: Duration = Duration::from_millis(500);
const CLEAR_WAIT: Duration = Duration::from_secs(5);

/// The most rows that one write deletes from a table, so that it keeps other gateways waiting only briefly.
const MAX_DELETIONS: i64 = 20_000;

const LEAST_TOOL_AGE: i64 = 30 * 24 * 3600 * 1000;

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("it is of version {0}, from a newer hermes-mcp")]
    Newer(i64),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl HistoryError {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Newer(_) => Cause::Newer,
            Self::Io(error) if error.kind() == io::ErrorKind::StorageFull => Cause::Disk,
            Self::Io(_) => Cause::Unwritable,
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Cause::Locked,
                // The last is what a missing table gives.
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                    Cause::Damaged
                }
                Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Cause::Disk,
                _ => Cause::Unwritable,
            },
        }
    }
}

pub fn file(home: &Path) -> PathBuf {
    folder(home).join("history.db")
}

pub(super) fn connect(home: &Path, wait: Duration) -> Result<Connection, HistoryError> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(file(home), flags)?;
    connection.busy_timeout(wait)?;
    Ok(connection)
}

/// Whether it has its tables yet.
pub(super) fn has_schema(connection: &Connection) -> Result<bool, HistoryError> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        newer if newer > VERSION => Err(HistoryError::Newer(newer)),
        version => Ok(version == VERSION),
    }
}

/// Deletes every record, and leaves no trace of them in the files. A damaged database is sound afterwards.
pub fn clear(home: &Path) -> Result<(), HistoryError> {
    if file(home).exists() {
        match empty(home)
            .or_else(|error| if error.cause() == Cause::Locked { Err(error) } else { reset(home) })
        {
            // Even that takes room, which removing the files makes.
            Err(error) if error.cause() == Cause::Disk => return Ok(fs::remove_dir_all(folder(home))?),
            outcome => outcome?,
        }
    }
    let _ = fs::remove_file(damaged_copy(home));
    dropped::forget(home, Duration::ZERO);
    Ok(())
}

/// The tools stay, since a running gateway will not list them again.
fn empty(home: &Path) -> Result<(), HistoryError> {
    let connection = connect(home, CLEAR_WAIT)?;
    if has_schema(&connection)? {
        connection.execute_batch(
            "BEGIN IMMEDIATE; DELETE FROM calls; DELETE FROM contents; DELETE FROM summaries; DELETE FROM states;
             COMMIT; VACUUM",
        )?;
    }
    truncate_journal(&connection)
}

fn truncate_journal(connection: &Connection) -> Result<(), HistoryError> {
    Ok(connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
}

/// In place, and under SQLite's own locks, since other gateways may have the file open.
fn reset(home: &Path) -> Result<(), HistoryError> {
    let connection = connect(home, CLEAR_WAIT)?;
    // The reset keeps the journal's mode only if that has been read.
    let _ = has_schema(&connection);
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, false)?;
    truncate_journal(&connection)
}

fn damaged_copy(home: &Path) -> PathBuf {
    folder(home).join("damaged.db")
}

/// Keeps a copy of a damaged database, and starts anew.
pub(super) fn replace_damaged(home: &Path) -> Result<(), HistoryError> {
    let _alone = disk::lock_folder(&folder(home), CLEAR_WAIT)?;
    // Another gateway may have done it already.
    let check = || {
        let connection = connect(home, CLEAR_WAIT)?;
        if has_schema(&connection)? {
            connection.prepare("SELECT 1 FROM calls, contents, summaries, states, tools")?;
        }
        Ok::<_, HistoryError>(
            connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?,
        )
    };
    match check() {
        Ok(verdict) if verdict == "ok" => return Ok(()),
        Err(error) if error.cause() != Cause::Damaged => return Err(error),
        _ => {}
    }
    fs::copy(file(home), damaged_copy(home))?;
    tracing::warn!(
        "the history was damaged, and starts anew; it is kept as {}",
        damaged_copy(home).display()
    );
    reset(home)
}

pub(super) struct Database(Connection);

impl Database {
    pub(super) fn open(home: &Path) -> Result<Self, HistoryError> {
        disk::create_folder(&folder(home))?;
        // SQLite would let others read a file that it makes, and gives its journal the same rights as this one.
        match disk::create_private(&file(home)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let connection = connect(home, WRITE_WAIT)?;
        // First, since the others write.
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        if !has_schema(&connection)? {
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA cache_size = -256; PRAGMA journal_size_limit = 4194304",
        )?;
        Ok(Self(connection))
    }

    /// All or nothing. It says whether more is to be deleted than one write may.
    pub(super) fn write(
        &mut self,
        records: &[Record],
        settings: &HistorySettings,
    ) -> Result<bool, HistoryError> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Each time, since a reset may have taken the tables away.
        if !has_schema(&transaction)? {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        insert(&transaction, records)?;
        let has_excess = prune(&transaction, settings)?;
        transaction.commit()?;
        Ok(has_excess)
    }
}

/// Deletes what is too old, and the oldest of what is too much. It says whether there is more of either.
fn prune(transaction: &Transaction<'_>, settings: &HistorySettings) -> rusqlite::Result<bool> {
    let number = |query| transaction.query_row(query, [], |row| row.get::<_, Option<i64>>(0));
    let used = || {
        let query = "SELECT (page_count - freelist_count) * page_size
                     FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        number(query).map(Option::unwrap_or_default)
    };
    let mut deleted = 0;
    if let Some(age) = settings.max_age {
        let before = now().saturating_sub_unsigned(age.as_millis() as u64);
        deleted += delete_oldest(transaction, before, MAX_DELETIONS)?;
        // A server lists its tools only when it starts, which may be longer ago than a short limit.
        transaction.execute("DELETE FROM tools WHERE time < ?", [before.min(now() - LEAST_TOOL_AGE)])?;
    }
    let limit = i64::try_from(settings.max_size).unwrap_or(i64::MAX);
    while deleted < MAX_DELETIONS && used()? > limit {
        // A fiftieth of the calls or of the states at a time, whichever there are more of.
        let count = "SELECT max(ifnull((SELECT max(id) FROM calls) - (SELECT min(id) FROM calls), 0),
                                ifnull((SELECT max(id) FROM states) - (SELECT min(id) FROM states), 0))";
        let step = (number(count)?.unwrap_or_default() / 50).clamp(1, MAX_DELETIONS);
        let edge = "SELECT max(time) FROM (SELECT time FROM calls UNION ALL SELECT time FROM states ORDER BY time LIMIT ?)";
        let Some(last) = transaction.query_row(edge, [step], |row| row.get::<_, Option<i64>>(0))? else {
            break;
        };
        deleted += delete_oldest(transaction, last.saturating_add(1), step)?;
    }
    if deleted > 0 {
        // Each step gives one page back to the disk.
        let mut vacuum = transaction.prepare("PRAGMA incremental_vacuum")?;
        let mut steps = vacuum.query([])?;
        while steps.next()?.is_some() {}
    }
    Ok(deleted >= MAX_DELETIONS)
}

/// Deletes up to `most` calls from before a time, and as many states. It gives the larger count.
fn delete_oldest(transaction: &Transaction<'_>, before: i64, most: i64) -> rusqlite::Result<i64> {
    let delete = |table: &str, key: &str, oldest: &str| {
        let oldest = format!("SELECT {oldest} WHERE time < ? ORDER BY time LIMIT ?");
        transaction.execute(&format!("DELETE FROM {table} WHERE {key} IN ({oldest})"), [before, most])
    };
    delete("contents", "call", "id FROM calls")?;
    delete("summaries", "block", &format!("id / {BLOCK} FROM calls"))?;
    Ok(delete("calls", "id", "id FROM calls")?.max(delete("states", "id", "id FROM states")?) as i64)
}
