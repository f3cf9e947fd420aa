//! Times, as people type and read them.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

/// A time ago, a date, a time of today, or a date with a time. Without an offset it is local.
pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    let (text, now) = (text.trim(), ZonedDateTime::now());
    let local = |time: DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok();
    let time = match text {
        "today" => now.start_of_day().ok(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()).ok(),
        _ if let Ok(time) = text.parse::<Timestamp>() => return Ok(time),
        _ if let Ok(span) = text.parse::<Span>() => now.checked_sub(span.abs()).ok(),
        _ if let Ok(time) = text.parse::<DateTime>() => local(time),
        _ => Time::strptime("%H:%M", text).ok().and_then(|time| local(now.date().to_datetime(time))),
    };
    time.map(|time| time.timestamp()).ok_or("not a time such as 30m, 2d, 14:00, today or 2026-03-01")
}

/// To the second.
pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// With about three digits.
pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.2} ms"),
        ..999.5 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1000.0),
    }
}

/// The two largest units of a time.
pub fn span(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}
