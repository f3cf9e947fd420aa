//! The library's log, on stderr.

use std::fmt;

use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::cli::Command;

/// Lines beyond this are dropped, so that a client which never reads our stderr cannot stall the gateway.
pub const BACKLOG: usize = 1024;

/// The guard writes out what is left when it is dropped.
pub fn start(verbosity: u8, command: &Command) -> WorkerGuard {
    let level = [LevelFilter::WARN, LevelFilter::INFO].get(usize::from(verbosity)).copied();
    let mut targets = Targets::new().with_target("hermes_mcp", level.unwrap_or(LevelFilter::DEBUG));
    if !matches!(command, Command::Run(_)) && verbosity == 0 {
        // These commands report a server's failure themselves, and in full.
        targets = targets.with_target("hermes_mcp::actors::connection", LevelFilter::ERROR);
    }
    if matches!(command, Command::Test(_)) {
        // Its report has the notes on each server's tools.
        targets = targets.with_target("hermes_mcp::actors::registry", LevelFilter::ERROR);
    }
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().event_format(Plain).with_writer(writer);
    tracing_subscriber::registry().with(lines).with(targets).init();
    guard
}

/// `warning: what happened`.
struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            Level::INFO => "info",
            _ => "debug",
        };
        write!(line, "{level}: ")?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
