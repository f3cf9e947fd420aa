//! How far a table has been read.

use rusqlite::OptionalExtension as _;

use super::reader::Reader;

/// The default is before the first row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    pub id: i64,
    /// Ids begin anew if the database does, so one alone does not name a row.
    time: i64,
}

impl Mark {
    pub(super) fn at_end(reader: &Reader, table: &str) -> rusqlite::Result<Self> {
        let query = format!("SELECT id, time FROM {table} ORDER BY id DESC LIMIT 1");
        let last = reader.0.query_row(&query, [], |row| Ok(Self { id: row.get(0)?, time: row.get(1)? }));
        Ok(last.optional()?.unwrap_or_default())
    }

    /// Whether reading can go on from here.
    pub(super) fn is_in(self, reader: &Reader, table: &str) -> rusqlite::Result<bool> {
        let query = format!("SELECT EXISTS (SELECT 1 FROM {table} WHERE id = ? AND time = ?)");
        Ok(self.id == 0 || reader.0.query_row(&query, [self.id, self.time], |row| row.get(0))?)
    }
}
