//! The library's log, on stderr.

use std::fmt;

use hermes_mcp::gateway::metrics::CALL_LOG;
use serde_json::{Value, json};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::cli::{Command, Options};
use crate::terminal::output::{Stderr, Tone};

/// The target of what a gateway says whatever the verbosity.
pub const NEWS: &str = "hermes_mcp::news";

/// Lines beyond this are dropped, so that a client which never reads our stderr cannot stall the gateway.
pub const BACKLOG: usize = 1024;

/// The guard writes out what is left when it is dropped.
pub fn start(options: &Options, command: &Command) -> WorkerGuard {
    let verbosity = options.verbose;
    let level = [LevelFilter::WARN, LevelFilter::INFO].get(usize::from(verbosity)).copied();
    let mut targets = Targets::new().with_target("hermes_mcp", level.unwrap_or(LevelFilter::DEBUG));
    if !matches!(command, Command::Run(_)) && verbosity == 0 {
        // These commands report a server's failure themselves, and in full.
        targets = targets.with_target("hermes_mcp::actors::connection", LevelFilter::ERROR);
    }
    if matches!(command, Command::Test(_) | Command::Approve(_)) {
        // What they show has the notes on each server's tools.
        targets = targets.with_target("hermes_mcp::actors::registry", LevelFilter::ERROR);
    }
    if matches!(command, Command::Add(_) | Command::Configure(_) | Command::Doctor(_) | Command::Wrap(_))
        && verbosity == 0
    {
        // They say all that the library would warn of, each in its place.
        targets = Targets::new().with_target("hermes_mcp", LevelFilter::ERROR);
    }
    let logs_calls = matches!(command, Command::Run(arguments) if arguments.log_calls);
    targets = targets.with_target(NEWS, Level::INFO).with_target(CALL_LOG, logs_calls.then_some(Level::INFO));
    let format =
        if options.json && matches!(command, Command::Run(_)) { Format::Json } else { Format::Plain };
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(Stderr);
    let lines = tracing_subscriber::fmt::layer().event_format(format).with_writer(writer);
    tracing_subscriber::registry().with(lines).with(targets).init();
    guard
}

enum Format {
    /// `warning: what happened`.
    Plain,
    /// One object on each line.
    Json,
}

impl<S, N> FormatEvent<S, N> for Format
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
        let (tone, level) = match *event.metadata().level() {
            Level::ERROR => (Tone::Bad, "error"),
            Level::WARN => (Tone::Doubtful, "warning"),
            Level::INFO => (Tone::Aside, "info"),
            _ => (Tone::Aside, "debug"),
        };
        let target = event.metadata().target();
        if let Self::Json = self {
            let mut record =
                Record(json!({"time": jiff::Timestamp::now().to_string(), "level": level, "target": target}));
            event.record(&mut record);
            return writeln!(line, "{}", record.0);
        }
        if target != NEWS {
            write!(line, "{}: ", tone.on_stderr(level))?;
        }
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

struct Record(Value);

impl Visit for Record {
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0[field.name()] = value.into();
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = value.into();
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0[field.name()] = format!("{value:?}").into();
    }
}
