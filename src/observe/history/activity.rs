//! Calls and states over time. A view that stays open keeps an [`Activity`], and reads each record once.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;

use super::blocks::{Group, Timing, ids_since, visit_calls};
use super::database::HistoryError;
use super::mark::Mark;
use super::reader::{Reader, timestamp};
use super::stats::entry;
use crate::api::status::ServerState;

/// A stretch of time, cut into equal slots. In milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: i64,
    pub step: i64,
    pub slots: usize,
}

impl Window {
    fn slot(self, time: i64) -> usize {
        usize::try_from(time.saturating_sub(self.start) / self.step).unwrap_or(0).min(self.slots - 1)
    }

    pub fn start_of(self, slot: usize) -> Timestamp {
        timestamp(self.start + self.step * slot as i64)
    }
}

#[derive(Debug)]
pub struct Activity {
    pub window: Window,
    pub total: Usage,
    /// Calls that led to no server are under the empty name.
    pub servers: HashMap<String, ServerActivity>,
    /// When each gateway made its last call. One that is killed does not record its end.
    last_calls: HashMap<u32, i64>,
    calls: Mark,
    states: Mark,
}

#[derive(Debug, Default)]
pub struct ServerActivity {
    pub total: Usage,
    pub tools: HashMap<String, Usage>,
    /// By slot, as far as the last that has any.
    pub usage: Vec<Usage>,
    /// The tokens of each tool that it listed last.
    pub listed: BTreeMap<String, usize>,
    /// Of any age.
    pub last_failure: Option<Failure>,
    past: Vec<Period>,
    /// The state that each gateway recorded last, and when.
    present: HashMap<u32, (ServerState, i64)>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub time: Timestamp,
    pub error: String,
    pub hint: Option<String>,
}

/// One slot of a timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// The gravest that any gateway had.
    pub state: Option<ServerState>,
    pub restarts: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub calls: usize,
    pub failures: usize,
    /// How many calls took each length of time. The index is the exponent and the first bits of that as a float.
    durations: Vec<u32>,
}

/// Leaves five bits of a float's fraction, so that the middle of a class is within 2% of all of it.
const DROPPED_BITS: u32 = f32::MANTISSA_DIGITS - 1 - 5;
const FIRST_CLASS: u32 = 1f32.to_bits() >> DROPPED_BITS;

impl Usage {
    fn add(&mut self, microseconds: i64, has_failed: bool) {
        let class = ((microseconds.max(1) as f32).to_bits() >> DROPPED_BITS) - FIRST_CLASS;
        *grown(&mut self.durations, class as usize) += 1;
        self.calls += 1;
        self.failures += usize::from(has_failed);
    }

    /// In milliseconds, to within 2%.
    pub fn percentile(&self, percent: usize) -> Option<f64> {
        let (rank, mut seen) = ((self.calls * percent).div_ceil(100), 0);
        let class = self.durations.iter().position(|&count| {
            seen += count as usize;
            seen >= rank
        })?;
        let middle = (class as u32 + FIRST_CLASS) << DROPPED_BITS | 1 << (DROPPED_BITS - 1);
        Some(f64::from(f32::from_bits(middle)) / 1000.0)
    }
}

impl Activity {
    pub fn new(window: Window) -> Self {
        let (total, servers, last_calls, calls, states) = Default::default();
        Self { window, total, servers, last_calls, calls, states }
    }

    /// Adds what has been recorded since the last time. After an error it is empty.
    pub fn update(&mut self, reader: &Reader) -> Result<(), HistoryError> {
        let mut next = std::mem::replace(self, Self::new(self.window));
        if !next.calls.is_in(reader, "calls")? || !next.states.is_in(reader, "states")? {
            next = Self::new(self.window);
        }
        next.read_calls(reader)?;
        next.read_states(reader)?;
        next.read_tools(reader)?;
        *self = next;
        Ok(())
    }

    /// A server's states, by slot. They last until `now` in a gateway that `is_running`.
    pub fn timeline(&self, server: &str, now: Timestamp, is_running: impl Fn(u32) -> bool) -> Vec<Period> {
        let server = self.servers.get(server);
        let mut periods = server.map(|server| server.past.clone()).unwrap_or_default();
        for (&gateway, &(state, since)) in server.iter().flat_map(|server| &server.present) {
            let last_seen = self.last_calls.get(&gateway).map_or(since, |&call| call.max(since));
            let until = if is_running(gateway) { now.as_millisecond() } else { last_seen };
            extend(&mut periods, self.window, state, since, until);
        }
        periods.resize(self.window.slots, Period::default());
        periods
    }

    fn read_calls(&mut self, reader: &Reader) -> rusqlite::Result<()> {
        let end = Mark::at_end(reader, "calls")?;
        let first = match self.calls.id {
            0 => *ids_since(&reader.0, self.window.start)?.start(),
            read => read + 1,
        };
        visit_calls(
            &reader.0,
            first..=end.id,
            self.window.start,
            |Group { server, tool, has_failed, timings }| {
                let server = entry(&mut self.servers, server);
                let tool = entry(&mut server.tools, tool);
                for &Timing { time, microseconds, gateway } in timings {
                    let slot = grown(&mut server.usage, self.window.slot(time));
                    for usage in [&mut *tool, slot, &mut server.total, &mut self.total] {
                        usage.add(microseconds, has_failed);
                    }
                    let last_call = self.last_calls.entry(gateway).or_default();
                    *last_call = time.max(*last_call);
                }
            },
        )?;
        self.calls = end;
        Ok(())
    }

    /// Those from before the window too, since a state may have lasted into it.
    fn read_states(&mut self, reader: &Reader) -> rusqlite::Result<()> {
        let end = Mark::at_end(reader, "states")?;
        let query = "SELECT server, gateway, state, time, is_restart, error, hint FROM states WHERE id > ? AND id <= ?";
        let mut statement = reader.0.prepare(query)?;
        let mut rows = statement.query([self.states.id, end.id])?;
        while let Some(row) = rows.next()? {
            let server = entry(&mut self.servers, row.get_ref(0)?.as_str()?);
            let (gateway, time) = (row.get(1)?, row.get(3)?);
            let state = serde_json::from_value(row.get::<_, String>(2)?.into()).ok();
            let before = match state.filter(|&state| state != ServerState::Stopped) {
                Some(state) => server.present.insert(gateway, (state, time)),
                None => server.present.remove(&gateway),
            };
            if let Some((state, since)) = before {
                extend(&mut server.past, self.window, state, since, time);
            }
            if row.get(4)? && time >= self.window.start {
                grown(&mut server.past, self.window.slot(time)).restarts += 1;
            }
            if let Some(error) = row.get(5)? {
                server.last_failure = Some(Failure { time: timestamp(time), error, hint: row.get(6)? });
            }
        }
        self.states = end;
        Ok(())
    }

    fn read_tools(&mut self, reader: &Reader) -> rusqlite::Result<()> {
        self.servers.values_mut().for_each(|server| server.listed.clear());
        let mut statement = reader.0.prepare("SELECT server, tool, tokens FROM tools")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let server = entry(&mut self.servers, row.get_ref(0)?.as_str()?);
            server.listed.insert(row.get(1)?, row.get::<_, u32>(2)? as usize);
        }
        Ok(())
    }
}

fn extend(periods: &mut Vec<Period>, window: Window, state: ServerState, since: i64, until: i64) {
    // Every start passes through `connecting`, which would hide that the server then worked.
    let gravity = |state| match state {
        None => 0,
        Some(ServerState::Parked) => 5,
        Some(ServerState::Backoff) => 4,
        Some(ServerState::Ready) => 3,
        Some(ServerState::Connecting) => 2,
        Some(_) => 1,
    };
    for slot in (window.slot(since)..=window.slot(until)).filter(|_| until >= window.start) {
        let period = grown(periods, slot);
        if gravity(Some(state)) > gravity(period.state) {
            period.state = Some(state);
        }
    }
}

fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

#[cfg(test)]
mod tests {
    use ServerState::*;

    use super::*;

    const WINDOW: Window = Window { start: 1000, step: 100, slots: 5 };

    fn history() -> Reader {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        connection.execute_batch(include_str!("schema.sql")).unwrap();
        Reader(connection)
    }

    fn call(reader: &Reader, gateway: u32, time: i64, outcome: &str) {
        let insert = "INSERT INTO calls VALUES (NULL, ?, 's', 't', ?, 1000, NULL, NULL, ?, 0, 0, NULL)";
        reader.0.execute(insert, (time, outcome, gateway)).unwrap();
    }

    fn state(reader: &Reader, gateway: u32, time: i64, state: &str, is_restart: bool) {
        let insert = "INSERT INTO states VALUES (NULL, ?, 's', NULL, ?, ?, ?, NULL, NULL)";
        reader.0.execute(insert, (time, gateway, state, is_restart)).unwrap();
    }

    #[test]
    fn a_percentile_is_within_two_percent() {
        for microseconds in (0..40).flat_map(|power| [1 << power, (3 << power) - 1, 7 << power]) {
            let mut usage = Usage::default();
            [1, microseconds, i64::MAX].into_iter().for_each(|took| usage.add(took, false));
            let ratio = usage.percentile(50).unwrap() * 1000.0 / microseconds as f64;
            assert!((0.98..1.02).contains(&ratio), "{microseconds}: {ratio}");
        }
        assert_eq!(Usage::default().percentile(50), None);
    }

    #[test]
    fn each_call_counts_once_in_its_slot_until_the_history_is_cleared() {
        let (reader, mut activity) = (history(), Activity::new(WINDOW));
        let mut counts = || {
            activity.update(&reader).unwrap();
            activity.servers["s"].usage.iter().map(|it| (it.calls, it.failures)).collect::<Vec<_>>()
        };
        call(&reader, 1, 999, "ok");
        call(&reader, 1, 1000, "ok");
        assert_eq!(counts(), [(1, 0)]);
        call(&reader, 1, 998, "ok");
        call(&reader, 1, 1250, "timeout");
        assert_eq!(counts(), [(1, 0), (0, 0), (1, 1)]);
        assert_eq!(counts(), [(1, 0), (0, 0), (1, 1)]);

        reader.0.execute_batch("DELETE FROM calls; DELETE FROM sqlite_sequence").unwrap();
        (0..6).for_each(|_| call(&reader, 1, 1100, "ok"));
        assert_eq!(counts(), [(0, 0), (6, 0)]);
    }

    #[test]
    fn a_timeline_has_the_gravest_state_and_ends_with_its_gateways() {
        let (reader, mut activity) = (history(), Activity::new(WINDOW));
        state(&reader, 1, 10, "ready", false);
        state(&reader, 2, 20, "parked", false);
        state(&reader, 2, 30, "stopped", false);
        state(&reader, 3, 1110, "backoff", false);
        state(&reader, 3, 1120, "connecting", true);
        state(&reader, 3, 1130, "stopped", false);
        call(&reader, 1, 1210, "ok");
        activity.update(&reader).unwrap();
        let timeline = |is_running| activity.timeline("s", timestamp(1450), |_| is_running);
        let states = |is_running| timeline(is_running).iter().map(|it| it.state).collect::<Vec<_>>();
        assert_eq!(states(true), [Ready, Backoff, Ready, Ready, Ready].map(Some));
        assert_eq!(states(false), [Some(Ready), Some(Backoff), Some(Ready), None, None]);
        assert_eq!(timeline(true).iter().map(|it| it.restarts).collect::<Vec<_>>(), [0, 1, 0, 0, 0]);
    }
}
