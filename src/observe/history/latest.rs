//! The last calls that match a filter. A view that stays open keeps a [`Latest`], and searches each record once.

use super::database::HistoryError;
use super::mark::Mark;
use super::reader::{Call, Filter, Reader};

#[derive(Debug, Default)]
pub struct Latest {
    /// The newest first.
    calls: Vec<Call>,
    searched: Mark,
}

impl Latest {
    /// Each time, `count` and `filter` must be the same, but that `since` may move on.
    pub fn update(
        &mut self,
        reader: &Reader,
        filter: &Filter,
        count: usize,
    ) -> Result<&[Call], HistoryError> {
        if !self.searched.is_in(reader, "calls")? {
            *self = Self::default();
        }
        let end = Mark::at_end(reader, "calls")?;
        let before = Some(filter.before.unwrap_or(i64::MAX).min(end.id + 1));
        let unsearched = match self.searched.id {
            0 => Filter { before, ..filter.clone() },
            // To find where a time begins would take longer than to read the few that are new.
            id => Filter { before, after: Some(id), since: None, ..filter.clone() },
        };
        let first: i64 = reader.0.query_row("SELECT ifnull(min(id), 0) FROM calls", [], |row| row.get(0))?;
        self.calls.splice(..0, reader.calls(&unsearched, count)?.into_iter().rev());
        self.calls.retain(|call| call.id >= first && Some(call.time) >= filter.since);
        self.calls.truncate(count);
        self.searched = end;
        Ok(&self.calls)
    }
}
