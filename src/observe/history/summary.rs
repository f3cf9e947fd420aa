//! A run of calls, grouped by all that they are searched for.

use indexmap::IndexMap;
use rusqlite::{Connection, Row, Transaction, params};

/// How many ids a block has.
pub(super) const BLOCK: i64 = 4096;

/// The server, tool, outcome, agent and client.
type Key = [Option<String>; 5];

/// For each key, the time, microseconds and gateway of its calls, with spaces between all.
///
/// SQLite's `GROUP BY` sorts first, and takes twice as long.
pub(super) fn summarise(
    history: &Connection,
    ids: [i64; 2],
    mut after_row: impl FnMut(),
) -> rusqlite::Result<IndexMap<Key, String>> {
    let mut calls = history.prepare(
        "SELECT server, tool, outcome, agent, client, time, microseconds, gateway FROM calls WHERE id BETWEEN ? AND ?",
    )?;
    let columns = calls.column_count();
    let (mut rows, mut groups, mut latest) = (calls.query(ids)?, IndexMap::<Key, String>::new(), 0);
    while let Some(row) = rows.next()? {
        let key = key_of(row)?;
        // A call often has the key of the one before, which then need not be copied.
        if groups.get_index(latest).is_none_or(|(known, _)| known.each_ref().map(Option::as_deref) != key) {
            let entry = groups.entry(key.map(|text| text.map(String::from)));
            latest = entry.index();
            entry.or_default();
        }
        let timings = &mut groups[latest];
        for column in key.len()..columns {
            if !timings.is_empty() {
                timings.push(' ');
            }
            timings.push_str(itoa::Buffer::new().format(row.get::<_, i64>(column)?));
        }
        after_row();
    }
    Ok(groups)
}

pub(super) fn store(
    transaction: &Transaction<'_>,
    block: i64,
    after_row: impl FnMut(),
) -> rusqlite::Result<()> {
    let mut insert = transaction.prepare("INSERT INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for (key, timings) in summarise(transaction, [block * BLOCK, (block + 1) * BLOCK - 1], after_row)? {
        let [server, tool, outcome, agent, client] = key;
        insert.execute(params![block, server, tool, outcome, agent, client, timings])?;
    }
    Ok(())
}

fn key_of<'a>(row: &'a Row<'_>) -> rusqlite::Result<[Option<&'a str>; 5]> {
    let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str_or_null()?);
    Ok([text(0)?, text(1)?, text(2)?, text(3)?, text(4)?])
}
