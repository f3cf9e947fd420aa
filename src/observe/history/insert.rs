//! Writes records as rows, and summarises each block of calls that they fill.

use std::process;

use rusqlite::{ToSql, Transaction, params, params_from_iter};

use super::record::{Call, Record, State, Tools, now};

/// How many ids a block has.
pub(super) const BLOCK: i64 = 4096;

/// The columns of `summaries` after its first, for the calls from one id to another.
pub(super) const SUMMARY: &str = "server, tool, outcome, agent, client,
    group_concat(format('%d %d %d', time, microseconds, gateway), ' ')
    FROM calls WHERE id BETWEEN ?1 AND ?2 GROUP BY server, tool, outcome, agent, client";

/// To run a statement costs as much as to write a row.
const CALLS_PER_STATEMENT: usize = 32;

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

fn insert_calls(transaction: &Transaction<'_>, calls: &[&Call], at_once: usize) -> rusqlite::Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    let rows = vec![format!("(NULL, ?, ?, ?, ?, ?, ?, ?, {}, ?, ?, ?)", process::id()); at_once].join(", ");
    let mut statement = transaction.prepare(&format!("INSERT INTO calls VALUES {rows}"))?;
    for calls in calls.chunks(at_once) {
        statement.execute(params_from_iter(calls.iter().copied().flat_map(columns)))?;
    }

    let last = transaction.last_insert_rowid();
    let before = last - calls.len() as i64;
    let mut contents = transaction.prepare("INSERT INTO contents VALUES (?, ?, ?)")?;
    for (id, call) in (before + 1..).zip(calls) {
        if let Some((arguments, result)) = call.contents.as_ref().map(|contents| contents.texts()) {
            contents.execute(params![id, arguments, result])?;
        }
    }
    (before / BLOCK..last / BLOCK).try_for_each(|block| {
        let summarise = format!("INSERT INTO summaries SELECT {block}, {SUMMARY}");
        transaction.execute(&summarise, [block * BLOCK, (block + 1) * BLOCK - 1]).map(drop)
    })
}

fn columns(call: &Call) -> [&dyn ToSql; 10] {
    let Call {
        time, server, tool, outcome, microseconds, agent, client, arguments_size, result_size, ..
    } = call;
    [time, server, tool, outcome, microseconds, agent, client, arguments_size, result_size, &call.error]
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
