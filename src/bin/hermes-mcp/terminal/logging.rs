//! The library's log, on stderr.

use std::fmt;

use hermes_mcp::internal::observe::CALL_LOG;
use json_subscriber::JsonLayer;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::cli::{Command, Options};
use crate::terminal::output::{Stderr, Tone};

/// The target of what a gateway says whatever the verbosity.
pub const ALWAYS_SHOWN: &str = "hermes_mcp::news";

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
    targets = targets
        .with_target(ALWAYS_SHOWN, Level::INFO)
        .with_target(CALL_LOG, logs_calls.then_some(Level::INFO));
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(Stderr);
    let lines = if options.json && matches!(command, Command::Run(_)) {
        json_lines(writer).boxed()
    } else {
        tracing_subscriber::fmt::layer().event_format(Plain).with_writer(writer).boxed()
    };
    tracing_subscriber::registry().with(lines).with(targets).init();
    guard
}

fn level_of(event: &Event<'_>) -> (Tone, &'static str) {
    match *event.metadata().level() {
        Level::ERROR => (Tone::Bad, "error"),
        Level::WARN => (Tone::Doubtful, "warning"),
        Level::INFO => (Tone::Aside, "info"),
        _ => (Tone::Aside, "debug"),
    }
}

/// One object on each line.
fn json_lines(writer: NonBlocking) -> JsonLayer<Registry, NonBlocking> {
    let mut layer = JsonLayer::new(writer);
    layer.add_dynamic_field("time", |_, _| Some(jiff::Timestamp::now().to_string()));
    layer.add_dynamic_field("level", |event, _| Some(level_of(event).1));
    layer.with_target("target").with_current_span("span").with_flattened_event();
    layer
}

/// `warning: what happened`, after the span that it happened in.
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
        if event.metadata().target() != ALWAYS_SHOWN {
            let (tone, level) = level_of(event);
            write!(line, "{}: ", tone.on_stderr(level))?;
        }
        if let Some(span) = context.parent_span()
            && let Some(fields) = span.extensions().get::<FormattedFields<N>>()
        {
            write!(line, "{}{{{fields}}}: ", span.name())?;
        }
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
