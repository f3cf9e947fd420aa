//! The `history` keys.

use std::path::Path;
use std::time::Duration;

use crate::config::HistorySettings;
use crate::config::keys::truth;
use crate::config::read::item::Item;
use crate::config::read::section::Section;
use crate::config::read::values;

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_SIZE: usize = 256 << 20;

/// The empty tables take a part of this already.
const SMALLEST_SIZE_LIMIT: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Off,
    Calls,
    Full,
}

/// The `limits` are the home's own, since they delete what every config of it has recorded.
pub(crate) fn read(ours: &Section<'_>, limits: &Section<'_>, home: Option<&Path>) -> Option<HistorySettings> {
    let mode = ours.read("history", mode).unwrap_or(Mode::Calls);
    let max_age = values::off_if_zero(limits.read("history_max_age", age).unwrap_or(MAX_AGE));
    let max_size = limits.read("history_max_size", size).unwrap_or(MAX_SIZE);
    let home = home.filter(|_| mode != Mode::Off)?.into();
    Some(HistorySettings { home, keeps_contents: mode == Mode::Full, max_age, max_size })
}

fn mode(item: &Item<'_>) -> Option<Mode> {
    match item.word().as_deref() {
        Some("calls") => Some(Mode::Calls),
        Some("full") => Some(Mode::Full),
        Some("none" | "disabled") => Some(Mode::Off),
        Some(word) if let Some(is_on) = truth(word) => Some(if is_on { Mode::Calls } else { Mode::Off }),
        _ => item.reject("`calls`, `full` or `off`"),
    }
}

/// Elsewhere a bare number is seconds. Here it would be meant as days, and delete nearly everything.
fn age(item: &Item<'_>) -> Option<Duration> {
    match item.word().and_then(|word| word.parse::<f64>().ok()) {
        Some(number) if number != 0.0 => item.reject("a time with its unit, such as `30d`"),
        _ => item.duration(),
    }
}

/// Likewise, a small bare number would be meant as megabytes.
fn size(item: &Item<'_>) -> Option<usize> {
    let size = values::unlimited_if_zero(item.size()?);
    if size < SMALLEST_SIZE_LIMIT { item.reject("128KiB or more, such as `256MiB`") } else { Some(size) }
}
