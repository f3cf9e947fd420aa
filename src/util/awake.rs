//! Time during which this process could run. A machine that sleeps, or a paused container, is nobody's failure.
//!
//! Where the clock runs on meanwhile, a timer that fires late gives the sleep away. Where it stops, the wall
//! clock does.

use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};

/// A wait is cut into ticks, so that a sleep shorter than the wait is noticed too.
pub(crate) const TICK: Duration = Duration::from_secs(1);

/// A timer that is later than this was not merely waiting its turn.
const LATE: Duration = Duration::from_millis(500);

/// Sleeps for `duration`, not counting ticks in which the process did not run.
pub(crate) async fn sleep_awake(mut duration: Duration) {
    while !duration.is_zero() {
        let tick = duration.min(TICK);
        let due = Instant::now() + tick;
        sleep(tick).await;
        if due.elapsed() <= LATE {
            duration -= tick;
        }
    }
}

/// `None` if `work` has not ended after [`sleep_awake`].
pub(crate) async fn timeout_awake<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        outcome = work => Some(outcome),
        () = sleep_awake(limit) => None,
    }
}

/// A timer of at most one [`TICK`], and the clocks as they were when it was set.
pub(crate) struct Tick {
    pub due: Instant,
    set_at: Instant,
    /// Not tokio's, which a test may have paused.
    monotonic: std::time::Instant,
    wall: SystemTime,
}

/// A time in which the process did not run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sleep {
    /// It had begun by then.
    pub began_by: Instant,
    /// How far the clock of the timers may have run on.
    pub counted: Duration,
    pub lasted: Duration,
}

impl Tick {
    /// It is due at `when`, if that comes sooner than a whole tick.
    pub(crate) fn towards(when: Option<Instant>) -> Self {
        let set_at = Instant::now();
        let (monotonic, wall) = (std::time::Instant::now(), SystemTime::now());
        Self { due: when.map_or(set_at + TICK, |when| when.min(set_at + TICK)), set_at, monotonic, wall }
    }

    /// The sleep since it was set, if there was one.
    pub(crate) fn sleep(&self) -> Option<Sleep> {
        let late = self.due.elapsed();
        let stopped = self.wall.elapsed().unwrap_or_default().saturating_sub(self.monotonic.elapsed());
        let counted = if late > LATE { self.set_at.elapsed() } else { Duration::ZERO };
        (late.max(stopped) > LATE).then_some(Sleep { began_by: self.due, counted, lasted: late + stopped })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_sleep_of_the_machine_does_not_count() {
        let (began, mut wait) = (Instant::now(), Box::pin(sleep_awake(5 * TICK)));
        assert!((&mut wait).now_or_never().is_none());
        advance(60 * TICK).await;
        wait.await;
        assert_eq!(began.elapsed(), 65 * TICK);
    }

    #[tokio::test(start_paused = true)]
    async fn a_sleep_in_which_the_clock_stopped_is_noticed_and_moves_no_deadline() {
        let mut tick = Tick::towards(None);
        assert!(tick.sleep().is_none());
        tick.wall -= 3600 * TICK;
        let sleep = tick.sleep().unwrap();
        assert!(sleep.counted.is_zero() && sleep.lasted > 3000 * TICK);
    }
}
