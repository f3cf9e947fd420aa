//! The three kinds of load.

use compare::timing::Timing;

use crate::bench::Bench;
use crate::table::Unit;

#[derive(Clone, Copy)]
pub struct Load {
    pub calls: usize,
    /// How many calls are in flight.
    pub width: usize,
    /// The size of the text that each call sends and gets back.
    pub bytes: usize,
}

impl Load {
    pub fn one_at_a_time(bench: &Bench, calls: usize) -> Self {
        Self { calls: bench.calls(calls), width: 1, bytes: 100 }
    }

    pub fn concurrent(bench: &Bench, calls: usize) -> Self {
        Self { width: 32, ..Self::one_at_a_time(bench, calls) }
    }

    pub fn large(bench: &Bench, calls: usize) -> Self {
        Self { bytes: 1_000_000, ..Self::one_at_a_time(bench, calls) }
    }

    pub fn label(self) -> String {
        match self {
            Self { width: 2.., .. } => format!("{} in flight", self.width),
            Self { bytes: 1_000_000.., .. } => format!("{} MB each way, p50", self.bytes / 1_000_000),
            _ => "one at a time, p50".to_owned(),
        }
    }

    /// Calls that overlap are judged by their rate, and others by their time.
    pub fn unit(self) -> Unit {
        if self.width > 1 { Unit::CallsPerSecond } else { Unit::Seconds }
    }

    pub fn figure(self, timing: &Timing) -> f64 {
        if self.width > 1 { timing.calls_per_second() } else { timing.percentile(50) }
    }
}
