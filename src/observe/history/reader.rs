//! Reading the history. All of it blocks.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, OptionalExtension as _, Row, ToSql, named_params};
use serde::{Serialize, Serializer};

use super::blocks::{blocks, ids_since};
use super::database::{self, HistoryError};
use super::dropped::Cause;
use crate::protocol::json::Json;

const READ_WAIT: Duration = Duration::from_secs(3);

const CALL_COLUMNS: &str = "id, time, agent, server, tool, outcome, microseconds, client, gateway, arguments_bytes, result_bytes, error";

pub struct Reader(pub(super) Connection);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Each is a name or a glob.
    pub server: Option<String>,
    /// The server's own name for it, or `SERVER.TOOL`.
    pub tool: Option<String>,
    /// An agent's name, or its client's.
    pub agent: Option<String>,
    pub only_failed: bool,
    pub since: Option<Timestamp>,
    /// Only ids above this.
    pub after: Option<i64>,
    /// Only ids below this.
    pub before: Option<i64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub id: i64,
    /// When it began.
    #[serde(serialize_with = "as_text")]
    pub time: Timestamp,
    pub agent: Option<String>,
    /// `None` if the name led to none.
    pub server: Option<String>,
    pub tool: String,
    pub outcome: String,
    pub duration_ms: f64,
    pub client: Option<String>,
    pub gateway: u32,
    pub arguments_bytes: u32,
    pub result_bytes: u32,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CallDetails {
    #[serde(flatten)]
    pub call: Call,
    /// Only with `history: full`. A string, if they were cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
}

impl Reader {
    /// `None` if nothing has been recorded.
    pub fn open(home: &Path) -> Result<Option<Self>, HistoryError> {
        if !database::file(home).exists() {
            return Ok(None);
        }
        let check =
            |connection: Connection| Ok(database::has_schema(&connection)?.then_some(Self(connection)));
        match database::connect(home, READ_WAIT).and_then(check) {
            // Joining the writers takes room for their shared index. On a full disk there are none to join.
            Err(error) if error.cause() == Cause::Disk => check(open_unshared(home).ok_or(error)?),
            outcome => outcome,
        }
    }

    /// The last `count` that match, in the order in which they were recorded.
    pub fn calls(&self, filter: &Filter, count: usize) -> Result<Vec<Call>, HistoryError> {
        let since = filter.since.map_or(i64::MIN, |it| it.as_millisecond());
        let (first, last) = ids_since(&self.0, since)?.into_inner();
        let first = filter.after.map_or(first, |after| first.max(after.saturating_add(1)));
        let last = filter.before.map_or(last, |before| last.min(before.max(1) - 1));

        let (matches, values) = filter.condition();
        let mut summary = self.0.prepare(&format!(
            "SELECT count(*) = 0 OR total({matches}) > 0 FROM summaries WHERE block = :block"
        ))?;
        let mut search = self.0.prepare(&format!(
            "SELECT {CALL_COLUMNS} FROM calls
             WHERE id BETWEEN :first AND :last AND +time >= :since AND {matches} ORDER BY id DESC"
        ))?;
        let mut calls = Vec::new();
        for (block, [first, last]) in blocks(first..=last).rev() {
            if calls.len() == count {
                break;
            }
            if summary
                .query_row(&*[&values[..], named_params! {":block": block}].concat(), |row| row.get(0))?
            {
                let bounds = named_params! {":first": first, ":last": last, ":since": since};
                let found = search.query_map(&*[&values[..], bounds].concat(), read_call)?;
                calls.extend(found.take(count - calls.len()).collect::<Result<Vec<_>, _>>()?);
            }
        }
        calls.reverse();
        Ok(calls)
    }

    pub fn details(&self, id: i64) -> Result<Option<CallDetails>, HistoryError> {
        let query = format!(
            "SELECT {CALL_COLUMNS}, arguments, result FROM calls LEFT JOIN contents ON call = id WHERE id = ?"
        );
        let read = |row: &Row<'_>| {
            let json = |column| row.get::<_, Option<String>>(column).map(|text| Json::parse(&text?).ok());
            Ok(CallDetails { call: read_call(row)?, arguments: json("arguments")?, result: json("result")? })
        };
        Ok(self.0.query_row(&query, [id], read).optional()?)
    }

    /// The id of the call that was recorded last, or 0. The ids begin anew if the database does.
    pub fn last_id(&self) -> Result<i64, HistoryError> {
        Ok(self.0.query_row("SELECT ifnull(max(id), 0) FROM calls", [], |row| row.get(0))?)
    }

    /// When the oldest record is from.
    pub fn start(&self) -> Result<Option<Timestamp>, HistoryError> {
        let query =
            "SELECT min(it) FROM (SELECT min(time) AS it FROM calls UNION ALL SELECT min(time) FROM states)";
        Ok(self.0.query_row(query, [], |row| row.get::<_, Option<i64>>(0))?.map(timestamp))
    }
}

fn open_unshared(home: &Path) -> Option<Connection> {
    let mut address = url::Url::from_file_path(database::file(home)).ok()?;
    address.set_query(Some("immutable=1"));
    Connection::open_with_flags(
        address.as_str(),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
    .ok()
}

impl Filter {
    /// What it asks of the columns that `calls` and `summaries` share, and the values of its parameters.
    fn condition(&self) -> (String, Vec<(&str, &dyn ToSql)>) {
        let has_server = self.tool.as_ref().is_some_and(|tool| tool.contains('.'));
        let tool_columns: &[_] = if has_server { &["tool", "server || '.' || tool"] } else { &["tool"] };
        let mut condition = String::from(if self.only_failed { "outcome <> 'ok'" } else { "1" });
        let mut values = Vec::new();
        for (parameter, name, columns) in [
            (":server", &self.server, &["server"][..]),
            (":tool", &self.tool, tool_columns),
            (":agent", &self.agent, &["agent", "client"]),
        ] {
            if let Some(name) = name {
                condition += &format!(" AND {}", matching(parameter, columns));
                values.push((parameter, name as _));
            }
        }
        (condition, values)
    }
}

/// A name with brackets in it is found as it is, too.
fn matching(parameter: &str, columns: &[&str]) -> String {
    let each = columns.iter().map(|column| format!("{column} = {parameter} OR {column} GLOB {parameter}"));
    format!("({})", each.collect::<Vec<_>>().join(" OR "))
}

fn read_call(row: &Row<'_>) -> rusqlite::Result<Call> {
    Ok(Call {
        id: row.get(0)?,
        time: timestamp(row.get(1)?),
        agent: row.get(2)?,
        server: Some(row.get::<_, String>(3)?).filter(|server| !server.is_empty()),
        tool: row.get(4)?,
        outcome: row.get(5)?,
        duration_ms: milliseconds(row.get(6)?),
        client: row.get(7)?,
        gateway: row.get(8)?,
        arguments_bytes: row.get(9)?,
        result_bytes: row.get(10)?,
        error: row.get(11)?,
    })
}

pub(super) fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

pub(super) fn milliseconds(microseconds: i64) -> f64 {
    microseconds as f64 / 1000.0
}

fn as_text<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}
