//! Reads calls a block at a time: from its summary if it has one, which is many times faster.

use std::ops::RangeInclusive;

use rusqlite::Connection;

use super::summary::{BLOCK, summarise};

/// Calls of one tool, in no order.
pub(super) struct Group<'a> {
    pub server: &'a str,
    pub tool: &'a str,
    pub has_failed: bool,
    pub timings: &'a [Timing],
}

pub(super) struct Timing {
    pub time: i64,
    pub microseconds: i64,
    pub gateway: u32,
}

/// The ids that calls from `since` on may have.
pub(super) fn ids_since(history: &Connection, since: i64) -> rusqlite::Result<RangeInclusive<i64>> {
    let query = "SELECT iif(?1 <= (SELECT min(time) FROM calls), (SELECT min(id) FROM calls),
                                (SELECT min(id) FROM calls INDEXED BY calls_by_time WHERE time >= ?1)),
                            (SELECT ifnull(max(id), 0) FROM calls)";
    let (first, last): (Option<i64>, i64) = history.query_row(query, [since], |row| row.try_into())?;
    Ok(first.unwrap_or(last + 1)..=last)
}

/// Shows `visit` each call with one of `ids` from `since` on.
pub(super) fn visit_calls(
    history: &Connection,
    ids: RangeInclusive<i64>,
    since: i64,
    mut visit: impl FnMut(Group<'_>),
) -> rusqlite::Result<()> {
    let mut stored =
        history.prepare("SELECT server, tool, outcome, timings FROM summaries WHERE block = ?")?;
    let mut timings = Vec::new();
    let mut visit_summary = |[server, tool, outcome, text]: [&str; 4]| {
        timings.clear();
        timings.extend(read_timings(text).filter(|timing| timing.time >= since));
        if !timings.is_empty() {
            visit(Group { server, tool, has_failed: outcome != "ok", timings: &timings });
        }
    };
    for (block, [first, last]) in blocks(ids) {
        let mut is_stored = false;
        if last - first + 1 == BLOCK {
            let mut rows = stored.query([block])?;
            while let Some(row) = rows.next()? {
                let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str()?);
                visit_summary([text(0)?, text(1)?, text(2)?, text(3)?]);
                is_stored = true;
            }
        }
        if !is_stored {
            for ([server, tool, outcome, ..], text) in summarise(history, [first, last], || {})? {
                let [server, tool, outcome] = [server, tool, outcome].map(Option::unwrap_or_default);
                visit_summary([&server, &tool, &outcome, &text]);
            }
        }
    }
    Ok(())
}

/// Each block that has some of `ids`, with the first and the last of those.
pub(super) fn blocks(ids: RangeInclusive<i64>) -> impl DoubleEndedIterator<Item = (i64, [i64; 2])> {
    let (first, last) = ids.into_inner();
    let part = move |block| (block, [first.max(block * BLOCK), last.min(block * BLOCK + (BLOCK - 1))]);
    (first / BLOCK..=last / BLOCK).map(part)
}

fn read_timings(text: &str) -> impl Iterator<Item = Timing> {
    let mut numbers = text.split_ascii_whitespace().map_while(|number| number.parse::<i64>().ok());
    std::iter::from_fn(move || {
        Some(Timing { time: numbers.next()?, microseconds: numbers.next()?, gateway: numbers.next()? as u32 })
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::database::Database;
    use super::super::reader::{Filter, Reader, timestamp};
    use super::super::record::{Call, Record, now};
    use super::*;
    use crate::config::HistorySettings;

    const HOUR: i64 = 3_600_000;

    /// Three and a half blocks, in which one call of the second is a day old, and one is rare in every way.
    fn record(number: i64, start: i64) -> Record {
        let is_rare = number == 9000;
        Record::Call(Call {
            time: if number == 5000 { start - 24 * HOUR } else { start + number - number % 7 * 100 },
            microseconds: number * 31 % 1000,
            agent: is_rare.then(|| "rare".into()),
            client: (number % 2 == 0).then(|| "client".into()),
            server: if is_rare { "rare" } else { "s" }.into(),
            tool: format!("t{}", if is_rare { 9 } else { number % 3 }).into(),
            outcome: if is_rare { "timeout" } else { "ok" },
            arguments_size: 0,
            result_size: 0,
            error: None,
            contents: None,
        })
    }

    fn answers(reader: &Reader, start: i64) -> String {
        let mut answers = String::new();
        for since in [None, Some(timestamp(start + 6000)), Some(timestamp(start + HOUR))] {
            let all = || Filter { since, ..Filter::default() };
            for filter in [
                Filter { server: Some("ra*".into()), ..all() },
                Filter { tool: Some("rare.t9".into()), ..all() },
                Filter { agent: Some("rare".into()), ..all() },
                Filter { only_failed: true, ..all() },
                Filter { agent: Some("client".into()), before: Some(BLOCK + 10), after: Some(7), ..all() },
            ] {
                answers += &format!("{:?}\n", reader.calls(&filter, 20).unwrap());
            }
            answers += &format!("{:?}\n", reader.stats(since).unwrap());
        }
        answers
    }

    #[test]
    fn each_row_has_the_values_of_its_own_call() {
        let (home, start) = (tempfile::tempdir().unwrap(), now());
        let settings = HistorySettings {
            home: home.path().into(),
            keeps_contents: false,
            max_age: None,
            max_size: usize::MAX,
        };
        let call = |number: i64| {
            // Every seventh differs from the others in one text.
            let text = |column| if number % 7 == 0 && number / 7 % 6 == column { "other" } else { "usual" };
            let [server, tool, outcome, agent, client, error] = [0, 1, 2, 3, 4, 5].map(text);
            let row =
                format!("{number} {number} {number} {server} {tool} {outcome} {agent} {client} {error}");
            let call = Call {
                time: start,
                microseconds: number,
                agent: Some(agent.into()),
                client: Some(client.into()),
                server: server.into(),
                tool: tool.into(),
                outcome,
                arguments_size: number as u32,
                result_size: number as u32,
                error: Some(error.into()),
                contents: None,
            };
            (Record::Call(call), row)
        };
        let (records, wanted): (Vec<_>, Vec<_>) = (0..300).map(call).unzip();
        Database::open(home.path()).unwrap().write(&records, &settings).unwrap();
        let query =
            "SELECT concat_ws(' ', microseconds, arguments_bytes, result_bytes, server, tool, outcome, agent,
                                      client, error) FROM calls ORDER BY id";
        let reader = Reader::open(home.path()).unwrap().unwrap();
        let mut query = reader.0.prepare(query).unwrap();
        let rows: Vec<String> = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(rows, wanted);
    }

    #[test]
    fn summaries_change_no_answer_and_go_with_their_calls() {
        let (home, start) = (tempfile::tempdir().unwrap(), now() - HOUR);
        let settings = |max_age| HistorySettings {
            home: home.path().into(),
            keeps_contents: false,
            max_age,
            max_size: usize::MAX,
        };
        let (mut database, count) = (Database::open(home.path()).unwrap(), BLOCK * 7 / 2);
        let records: Vec<_> = (1..=count).map(|number| record(number, start)).collect();
        // The first batch ends with the last id of a block.
        for batch in records.chunks(BLOCK as usize - 1) {
            database.write(batch, &settings(None)).unwrap();
        }
        let reader = Reader::open(home.path()).unwrap().unwrap();
        let summarised = || -> String {
            reader
                .0
                .query_row("SELECT group_concat(DISTINCT block) FROM summaries", [], |row| row.get(0))
                .unwrap()
        };
        let calls = || reader.stats(None).unwrap()["s"].tools.values().map(|it| it.calls as i64).sum::<i64>();
        assert_eq!((&*summarised(), calls()), ("0,1,2", count - 1));

        database.write(&[], &settings(Some(Duration::from_hours(12)))).unwrap();
        assert_eq!((&*summarised(), calls()), ("0,2", count - 2));
        let with_summaries = answers(&reader, start);
        assert_eq!(with_summaries.matches("id: 9000,").count(), 8);
        reader.0.execute_batch("DELETE FROM summaries").unwrap();
        assert_eq!(with_summaries, answers(&reader, start));
    }
}
