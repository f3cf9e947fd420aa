//! What has been read of the history, kept so that a page which refreshes reads only what is new.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use hermes_mcp::internal::observe::history::activity::{Activity, Window};
use hermes_mcp::internal::observe::history::latest::Latest;
use hermes_mcp::internal::observe::history::reader::{Call, Filter};
use hermes_mcp::internal::util::lock;
use indexmap::IndexMap;
use jiff::ZonedDateTime;

use crate::exit::Exit;
use crate::support::history;

const KEPT_SEARCHES: usize = 16;

/// How far back the charts and counts go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub id: &'static str,
    pub label: &'static str,
    minutes_per_slot: i64,
    slots: usize,
}

impl Range {
    pub const USUAL: Self = Self::ALL[1];
    pub const ALL: [Self; 4] = [
        Self { id: "1h", label: "hour", minutes_per_slot: 1, slots: 60 },
        Self { id: "24h", label: "24 hours", minutes_per_slot: 30, slots: 48 },
        Self { id: "7d", label: "7 days", minutes_per_slot: 3 * 60, slots: 56 },
        Self { id: "30d", label: "30 days", minutes_per_slot: 12 * 60, slots: 60 },
    ];

    /// Its slots begin at round local times, and the last has the present.
    fn window(self) -> Window {
        let (now, step) = (ZonedDateTime::now(), self.minutes_per_slot * 60_000);
        let (time, offset) = (now.timestamp().as_millisecond(), i64::from(now.offset().seconds()) * 1000);
        let last = time - (time + offset).rem_euclid(step);
        Window { start: last - step * (self.slots as i64 - 1), step, slots: self.slots }
    }
}

/// All of it blocks.
pub struct Records {
    home: PathBuf,
    activities: [Mutex<Activity>; Range::ALL.len()],
    /// The one used last is at the end.
    searches: Mutex<IndexMap<String, Latest>>,
}

impl Records {
    pub fn new(home: &Path) -> Self {
        let activities = Range::ALL.map(|range| Mutex::new(Activity::new(range.window())));
        Self { home: home.into(), activities, searches: Mutex::default() }
    }

    /// It is empty if the history cannot be read, and comes with the reason.
    pub fn activity(&self, range: Range) -> (MutexGuard<'_, Activity>, Option<Exit>) {
        let place = Range::ALL.iter().position(|it| *it == range).unwrap_or_default();
        let (mut activity, window) = (lock(&self.activities[place]), range.window());
        if activity.window != window {
            *activity = Activity::new(window);
        }
        let outcome = history::read(&self.home, |reader| activity.update(reader));
        if !matches!(outcome, Ok(Some(()))) {
            *activity = Activity::new(window);
        }
        (activity, outcome.err())
    }

    /// The newest first. `since` is that of the filter as it was typed, which stays the same while the time moves.
    pub fn calls(&self, filter: &Filter, since: &str, count: usize) -> Result<Vec<Call>, Exit> {
        let key = format!("{:?}", (Filter { since: None, ..filter.clone() }, since, count));
        let mut latest = lock(&self.searches).shift_remove(&key).unwrap_or_default();
        let calls = history::read(&self.home, |reader| Ok(latest.update(reader, filter, count)?.to_vec()))?;
        let mut searches = lock(&self.searches);
        searches.insert(key, latest);
        if searches.len() > KEPT_SEARCHES {
            searches.shift_remove_index(0);
        }
        Ok(calls.unwrap_or_default())
    }
}
