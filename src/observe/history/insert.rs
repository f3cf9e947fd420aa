//! Writes records as rows, and summarises each block of calls that they fill.

use std::{process, thread};

use rusqlite::{ToSql, Transaction, params};

use super::record::{Call, Record, State, Tools, now};
use super::summary::{self, BLOCK};

/// To run a statement costs as much as to write a row.
const CALLS_PER_STATEMENT: usize = 32;

/// About a quarter of a millisecond's work.
const ROWS_BETWEEN_YIELDS: usize = 256;

/// The first [`NUMBER_COLUMNS`] are numbers, and the rest texts.
const COLUMNS: &str =
    "time, microseconds, arguments_bytes, result_bytes, server, tool, outcome, agent, client, error";
const NUMBER_COLUMNS: usize = 4;

pub(super) fn insert(transaction: &Transaction<'_>, records: &[Record]) -> rusqlite::Result<()> {
    let mut calls = Vec::new();
    for record in records {
        match record {
            Record::Call(call) => calls.push(call),
            Record::State(state) => insert_state(transaction, state)?,
            Record::Tools(tools) => replace_tools(transaction, tools)?,
        }
    }
    let (many, rest) = calls.split_at(calls.len() - calls.len() % CALLS_PER_STATEMENT);
    insert_calls(transaction, many, CALLS_PER_STATEMENT)?;
    insert_calls(transaction, rest, rest.len())
}

/// There must be a multiple of `at_once` of them.
fn insert_calls(transaction: &Transaction<'_>, calls: &[&Call], at_once: usize) -> rusqlite::Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    let mut after_row = yield_now_and_then();
    let rows = vec![format!("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {})", process::id()); at_once].join(", ");
    let mut statement =
        transaction.prepare(&format!("INSERT INTO calls ({COLUMNS}, gateway) VALUES {rows}"))?;
    for (at, call) in calls.iter().enumerate() {
        let (row, columns) = (at % at_once, columns(call));
        // A parameter keeps its value, and to bind a text is to copy it.
        let has_same_texts = at >= at_once && texts(calls[at - at_once]) == texts(call);
        let changed = if has_same_texts { &columns[..NUMBER_COLUMNS] } else { &columns };
        for (parameter, value) in (row * columns.len() + 1..).zip(changed) {
            statement.raw_bind_parameter(parameter, value)?;
        }
        if row + 1 == at_once {
            statement.raw_execute()?;
        }
        after_row();
    }

    let last = transaction.last_insert_rowid();
    let before = last - calls.len() as i64;
    let mut contents = transaction.prepare("INSERT INTO contents VALUES (?, ?, ?)")?;
    for (id, call) in (before + 1..).zip(calls) {
        if let Some((arguments, result)) = call.contents.as_ref().map(|contents| contents.texts()) {
            contents.execute(params![id, arguments, result])?;
        }
    }
    (before / BLOCK..last / BLOCK).try_for_each(|block| summary::store(transaction, block, &mut after_row))
}

/// Left alone, this thread would keep its core for a whole time slice, while a client or a server waits for it.
fn yield_now_and_then() -> impl FnMut() {
    let mut rows = 0;
    move || {
        rows += 1;
        if rows % ROWS_BETWEEN_YIELDS == 0 {
            thread::yield_now();
        }
    }
}

/// The values of [`COLUMNS`].
fn columns(call: &Call) -> [&dyn ToSql; 10] {
    let Call {
        time, microseconds, arguments_size, result_size, server, tool, outcome, agent, client, ..
    } = call;
    [time, microseconds, arguments_size, result_size, server, tool, outcome, agent, client, &call.error]
}

/// It must have each of the [`columns`] that is no number.
fn texts(call: &Call) -> impl PartialEq {
    (&call.server, &call.tool, call.outcome, &call.agent, &call.client, &call.error)
}

fn insert_state(transaction: &Transaction<'_>, state: &State) -> rusqlite::Result<()> {
    let State { time, server, wrapped_for, state, is_restart, error, hint } = state;
    let row = params![time, server, wrapped_for, process::id(), state.to_string(), is_restart, error, hint];
    transaction.execute("INSERT INTO states VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop)
}

fn replace_tools(transaction: &Transaction<'_>, tools: &Tools) -> rusqlite::Result<()> {
    let (server, client, time) = (&tools.server, tools.wrapped_for.as_deref().unwrap_or_default(), now());
    transaction.execute("DELETE FROM tools WHERE server = ? AND wrapped_for = ?", params![server, client])?;
    let mut insert = transaction.prepare("INSERT OR REPLACE INTO tools VALUES (?, ?, ?, ?, ?)")?;
    for tool in &tools.listing.tools {
        insert.execute(params![server, client, tool.name, tool.tokens() as i64, time])?;
    }
    Ok(())
}
