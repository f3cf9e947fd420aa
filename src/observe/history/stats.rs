//! What each tool was used for, and what it costs.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;

use super::blocks::{ids_since, visit_calls};
use super::database::HistoryError;
use super::reader::{Reader, milliseconds, timestamp};

#[derive(Clone, Debug, Default)]
pub struct ServerStats {
    /// Starts after each gateway's first.
    pub restarts: u32,
    pub tools: BTreeMap<String, ToolStats>,
}

#[derive(Clone, Debug, Default)]
pub struct ToolStats {
    pub calls: usize,
    pub failures: usize,
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
    pub last_call: Option<Timestamp>,
    /// `None` if the server no longer lists it.
    pub tokens: Option<u32>,
    /// Whether a server of a config lists it, and whether a wrapped one does.
    pub is_configured: bool,
    pub is_wrapped: bool,
}

#[derive(Default)]
struct Tally {
    microseconds: Vec<i64>,
    failures: usize,
    last_call: i64,
}

impl Reader {
    /// By server. It has the tools that were called, and those that were only listed.
    pub fn stats(&self, since: Option<Timestamp>) -> Result<BTreeMap<String, ServerStats>, HistoryError> {
        let (since, mut all) =
            (since.map_or(i64::MIN, |it| it.as_millisecond()), BTreeMap::<_, ServerStats>::new());
        for (server, tallies) in self.tally(since)? {
            all.entry(server)
                .or_default()
                .tools
                .extend(tallies.into_iter().map(|(tool, it)| (tool, it.summary())));
        }
        let mut listed =
            self.0.prepare("SELECT server, tool, tokens, wrapped_for <> '' FROM tools ORDER BY time")?;
        let mut rows = listed.query([])?;
        while let Some(row) = rows.next()? {
            let tool = all.entry(row.get(0)?).or_default().tools.entry(row.get(1)?).or_default();
            tool.tokens = row.get(2)?;
            *(if row.get(3)? { &mut tool.is_wrapped } else { &mut tool.is_configured }) = true;
        }
        let mut restarts =
            self.0.prepare("SELECT server, sum(is_restart) FROM states WHERE time >= ? GROUP BY server")?;
        let mut rows = restarts.query([since])?;
        while let Some(row) = rows.next()? {
            all.entry(row.get(0)?).or_default().restarts = row.get(1)?;
        }
        Ok(all)
    }

    fn tally(&self, since: i64) -> rusqlite::Result<HashMap<String, HashMap<String, Tally>>> {
        let mut all = HashMap::<_, HashMap<_, Tally>>::default();
        visit_calls(&self.0, ids_since(&self.0, since)?, since, |group| {
            let tally = entry(entry(&mut all, group.server), group.tool);
            for timing in group.timings {
                tally.failures += usize::from(group.has_failed);
                tally.microseconds.push(timing.microseconds);
                tally.last_call = tally.last_call.max(timing.time);
            }
        })?;
        all.remove("");
        Ok(all)
    }
}

impl Tally {
    fn summary(mut self) -> ToolStats {
        ToolStats {
            calls: self.microseconds.len(),
            failures: self.failures,
            p50_ms: percentile(&mut self.microseconds, 50),
            p95_ms: percentile(&mut self.microseconds, 95),
            last_call: Some(timestamp(self.last_call)),
            ..ToolStats::default()
        }
    }
}

/// By nearest rank, in milliseconds.
pub(super) fn percentile(microseconds: &mut [i64], percent: usize) -> Option<f64> {
    let rank = (microseconds.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(milliseconds(*microseconds.select_nth_unstable(rank).1))
}

/// Unlike `HashMap::entry`, it copies the key only if that is new.
pub(super) fn entry<'a, T: Default>(map: &'a mut HashMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("it is there by now")
}
