//! When a server that has announced a change is asked for its tools again.

use std::time::Duration;

use tokio::time::Instant;

/// The pause between two refreshes. It doubles while they find nothing new.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Lets a burst of notifications arrive before the first refresh.
const DEBOUNCE: Duration = Duration::from_millis(20);

/// At most one refresh runs, and at most one more is owed.
pub(crate) struct Refresh {
    pub is_owed: bool,
    is_running: bool,
    not_before: Instant,
    pause: Duration,
}

impl Refresh {
    pub(crate) fn new(now: Instant) -> Self {
        Self { is_owed: false, is_running: false, not_before: now, pause: SHORTEST_PAUSE }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.is_running
    }

    /// When to list, if a refresh is owed and none is running. It then counts as running.
    pub(crate) fn begin(&mut self, now: Instant) -> Option<Instant> {
        (self.is_owed && !std::mem::replace(&mut self.is_running, true))
            .then(|| self.not_before.max(now + DEBOUNCE))
    }

    pub(crate) fn end(&mut self, found_change: bool, now: Instant) {
        let is_repeated = !found_change && now < self.not_before + LONGEST_PAUSE;
        self.pause = if is_repeated { (self.pause * 2).min(LONGEST_PAUSE) } else { SHORTEST_PAUSE };
        (self.is_running, self.not_before) = (false, now + self.pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_until_a_refresh_finds_a_change() {
        let mut now = Instant::now();
        let mut refresh = Refresh { is_owed: true, ..Refresh::new(now) };
        let waits = [false, false, true, false].map(|found_change| {
            let wait = refresh.begin(now).unwrap() - now;
            assert_eq!(refresh.begin(now), None);
            now += wait;
            refresh.end(found_change, now);
            wait.as_millis()
        });
        assert_eq!(waits, [20, 200, 400, 100]);
    }
}
