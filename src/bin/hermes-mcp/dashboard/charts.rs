//! The shapes of a server's charts. A slot is 1 wide, and a chart is 100 high.

use hermes_mcp::internal::observe::history::activity::{Period, Usage, Window};
use jiff::tz::TimeZone;

use super::text::{self, Badge};

const HEIGHT: f64 = 100.0;

/// So that one call among thousands can be seen.
const LOWEST_BAR: f64 = 7.0;

pub struct Charts {
    pub slots: usize,
    /// When the first slot begins.
    pub start: String,
    pub bars: Vec<Bar>,
    pub most_calls: usize,
    /// SVG paths.
    pub p50: String,
    pub p95: String,
    pub longest: Option<f64>,
    pub stretches: Vec<Stretch>,
    /// The slots that have any, each with a caption.
    pub restarts: Vec<(usize, String)>,
    pub restart_count: usize,
}

pub struct Bar {
    pub slot: usize,
    pub height: f64,
    pub failed_height: f64,
    pub caption: String,
}

/// Slots in a row that have the same state.
pub struct Stretch {
    pub slot: usize,
    pub width: usize,
    pub tone: &'static str,
    pub caption: String,
}

impl Charts {
    pub fn new(window: Window, usage: &[Usage], timeline: &[Period]) -> Self {
        let zone = TimeZone::system();
        let time = |slot| {
            window.start_of(slot).to_zoned_datetime(zone.clone()).strftime("%b %-d, %H:%M").to_string()
        };
        let most_calls = usage.iter().map(|it| it.calls).max().unwrap_or(0);
        let [p50, p95] =
            [50, 95].map(|percent| usage.iter().map(|it| it.percentile(percent)).collect::<Vec<_>>());
        let longest = p95.iter().flatten().copied().reduce(f64::max);

        let height = |count, lowest| (count as f64 / most_calls as f64 * HEIGHT).max(lowest).round();
        let bar = |(slot, it): (usize, &Usage)| Bar {
            slot,
            height: height(it.calls, LOWEST_BAR),
            failed_height: match it.failures {
                0 => 0.0,
                all if all == it.calls => height(all, LOWEST_BAR),
                some => height(some, LOWEST_BAR / 2.0),
            },
            caption: format!(
                "{}: {}, {} failed; p50 {}, p95 {}",
                time(slot),
                text::counted(&it.calls, "call"),
                text::number(&it.failures),
                text::duration(p50[slot]),
                text::duration(p95[slot]),
            ),
        };
        let bars = usage.iter().enumerate().filter(|(_, it)| it.calls > 0).map(bar).collect();

        let (mut stretches, mut slot) = (Vec::new(), 0);
        for run in timeline.chunk_by(|one, next| one.state == next.state) {
            let (Badge { label, tone }, width) = (Badge::of(run[0].state), run.len());
            let label = if run[0].state.is_some() { label } else { "not running, or not recorded" };
            let end = if slot + width == window.slots { "now".into() } else { time(slot + width) };
            stretches.push(Stretch {
                slot,
                width,
                tone,
                caption: format!("{} to {end}: {label}", time(slot)),
            });
            slot += width;
        }
        let counts = || timeline.iter().map(|period| period.restarts as usize);
        let restart = |(slot, count)| (slot, format!("{}: {}", time(slot), text::counted(&count, "restart")));
        Self {
            slots: window.slots,
            start: time(0),
            bars,
            most_calls,
            p50: line(&p50, longest),
            p95: line(&p95, longest),
            longest,
            stretches,
            restarts: counts().enumerate().filter(|(_, count)| *count > 0).map(restart).collect(),
            restart_count: counts().sum(),
        }
    }
}

/// It has gaps where there were no calls, and a value that stands alone is a dot. The scale is that of square
/// roots, so that one slow call does not flatten the rest.
fn line(values: &[Option<f64>], highest: Option<f64>) -> String {
    let point = |(slot, value): (usize, &Option<f64>)| {
        let y = HEIGHT - ((*value)? / highest?).sqrt() * HEIGHT;
        let goes_on = slot > 0 && values[slot - 1].is_some();
        Some(if goes_on { format!("L{slot}.5 {y:.0}") } else { format!("M{slot}.5 {y:.0}h0") })
    };
    values.iter().enumerate().filter_map(point).collect()
}
