//! Spans of requests, for an OpenTelemetry collector.
//!
//! `settings` reads the variables, `span` has the conventions for MCP, and `queue` holds what has ended until the
//! thread of `exporter` sends it to the `collector`.

mod collector;
mod exporter;
mod queue;
mod settings;
mod span;

use std::sync::{Arc, Mutex};

use opentelemetry::InstrumentationScope;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanLimits};

use self::queue::{Flush, Queue};
use self::settings::Settings;
use self::span::Tracer;
use super::{Arrival, Observer};
use crate::api::caller::span::OpenSpan;
use crate::config::Config;
use crate::config::load::traces::TraceVariables;
use crate::util::sync::lock;

/// Has a pipeline for each set of variables, since each client of the daemon has its own.
#[derive(Default)]
pub(crate) struct Traces(Mutex<Vec<(Arc<TraceVariables>, Option<Pipeline>)>>);

struct Pipeline {
    tracer: Tracer,
    queue: Queue,
}

impl Traces {
    fn tracer(&self, config: &Config) -> Option<Tracer> {
        let (variables, mut pipelines) = (config.trace_variables()?, lock(&self.0));
        let (_, pipeline) = match pipelines.iter().position(|(known, _)| known == variables) {
            Some(known) => &pipelines[known],
            None => {
                // Those of configs that are gone send what they have, and end.
                pipelines.retain(|(known, _)| Arc::strong_count(known) > 1);
                pipelines.push_mut((variables.clone(), settings_of(variables).and_then(Pipeline::start)))
            }
        };
        pipeline.as_ref().map(|pipeline| pipeline.tracer.clone())
    }
}

impl Observer for Traces {
    fn hub_opened(&self, config: &Config) {
        // A bad variable is reported now, and not at the first call.
        self.tracer(config);
    }

    fn start_span(&self, config: &Config, agent: Option<&str>, arrival: &Arrival<'_>) -> Option<OpenSpan> {
        self.tracer(config)?.start(arrival, agent, arrival.client.as_deref().or(config.wrapped_for()))
    }

    fn flush(&self) {
        let flushes: Vec<_> =
            lock(&self.0).iter().filter_map(|(_, pipeline)| pipeline.as_ref()?.queue.flush()).collect();
        flushes.into_iter().for_each(Flush::wait);
    }
}

impl Pipeline {
    fn start(settings: Settings) -> Option<Self> {
        let Settings { sampler, resource, propagates, batching, collector } = settings;
        let queue = Queue::new(batching, collector.url.origin().ascii_serialization());
        let started = exporter::spawn(queue.clone(), collector, (&resource).into());
        started.inspect_err(|error| tracing::warn!("no traces are exported: {error}")).ok()?;
        // All is given, or the SDK would take it from this process's environment.
        let provider = SdkTracerProvider::builder()
            .with_sampler(sampler)
            .with_span_limits(SpanLimits::default())
            .with_resource(resource)
            .with_span_processor(queue.clone())
            .build();
        let scope = InstrumentationScope::builder("hermes-mcp").with_version(env!("CARGO_PKG_VERSION"));
        Some(Self { tracer: Tracer { sdk: provider.tracer_with_scope(scope.build()), propagates }, queue })
    }
}

fn settings_of(variables: &TraceVariables) -> Option<Settings> {
    let (settings, warnings) = Settings::read(variables);
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    settings
}

/// Warns of the config's bad variables, for a process that leaves its traces to the daemon.
#[cfg(feature = "cli")]
pub fn check_trace_variables(config: &Config) {
    config.trace_variables().and_then(|variables| settings_of(variables));
}
