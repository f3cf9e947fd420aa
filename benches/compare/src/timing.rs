//! Turns the times of many calls into figures.

use std::time::Duration;

/// A run of at least one call.
pub struct Timing {
    sorted: Vec<Duration>,
    elapsed: Duration,
}

impl Timing {
    pub fn new(mut calls: Vec<Duration>, elapsed: Duration) -> Self {
        calls.sort_unstable();
        Self { sorted: calls, elapsed }
    }

    /// In seconds.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.sorted[self.sorted.len() * percent / 100].as_secs_f64()
    }

    pub fn calls_per_second(&self) -> f64 {
        self.sorted.len() as f64 / self.elapsed.as_secs_f64()
    }
}
