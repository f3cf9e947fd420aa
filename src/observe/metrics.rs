//! Counts and times for `/metrics`, in Prometheus' text format.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};

use super::{CallRecord, Observer};
use crate::api::status::{ServerState, ServerStatus};
use crate::lifecycle::breaker::BreakerState;

/// The upper bounds of the latency histogram, in seconds.
const BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 10.0, 60.0, 300.0];

#[rustfmt::skip]
const STATES: [ServerState; 9] = {
    use ServerState::*;
    [Dormant, Connecting, Ready, Draining, Backoff, Parked, Stopped, Disabled, Blocked]
};

/// Tools are no label, since clients can invent their names.
pub struct Metrics {
    calls: IntCounterVec,
    durations: HistogramVec,
    breaker_transitions: IntCounterVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let counter = |name, help, label| IntCounterVec::new(Opts::new(name, help), &["server", label]);
        let durations =
            HistogramOpts::new("call_duration_seconds", "How long tool calls took.").buckets(BUCKETS.into());
        let make = || {
            prometheus::Result::Ok(Self {
                calls: counter("calls_total", "Tool calls, by how they ended.", "outcome")?,
                durations: HistogramVec::new(durations, &["server"])?,
                breaker_transitions: counter(
                    "breaker_transitions_total",
                    "Changes of a breaker, by its new state.",
                    "state",
                )?,
            })
        };
        make().expect("the names are valid")
    }
}

impl Observer for Metrics {
    fn call_ended(&self, call: &CallRecord, outcome: &'static str, took: Duration) {
        self.calls.with_label_values(&[&*call.server, outcome]).inc();
        self.durations.with_label_values(&[&*call.server]).observe(took.as_secs_f64());
    }

    fn breaker_changed(&self, server: &str, state: BreakerState) {
        self.breaker_transitions.with_label_values(&[server, label(state)]).inc();
    }
}

impl Metrics {
    /// The gauges are made anew for each report, so that a server which has left the config leaves them too.
    pub fn report(
        &self,
        servers: &[ServerStatus],
        connections: usize,
        sessions: usize,
    ) -> prometheus::Result<String> {
        let registry = Registry::new_custom(Some("hermes_mcp".into()), None)?;
        let gauge =
            |name, help, labels| register(&registry, &IntGaugeVec::new(Opts::new(name, help), labels)?);
        let states = gauge("server_state", "1 for the state that a server is in.", &["server", "state"])?;
        let breakers = gauge(
            "breaker_state",
            "1 for the state that a server's circuit breaker is in.",
            &["server", "state"],
        )?;
        let tools = gauge("server_tools", "Tools on offer.", &["server"])?;
        let restarts = Opts::new("server_restarts_total", "Connections to a server after its first.");
        let restarts = register(&registry, &IntCounterVec::new(restarts, &["server"])?)?;
        for server in servers {
            let name = &*server.name;
            for state in STATES {
                states.with_label_values(&[name, &state.to_string()]).set((server.state == state).into());
            }
            for state in [BreakerState::Closed, BreakerState::Open, BreakerState::HalfOpen] {
                breakers.with_label_values(&[name, label(state)]).set((server.breaker == state).into());
            }
            tools.with_label_values(&[name]).set(server.tools_offered as i64);
            restarts.with_label_values(&[name]).inc_by(server.restarts);
        }
        for (name, help, count) in [
            ("http_connections", "Open HTTP connections.", connections),
            ("http_sessions", "Sessions of handshake-era clients.", sessions),
        ] {
            gauge(name, help, &[])?.with_label_values::<&str>(&[]).set(count as i64);
        }
        register(&registry, &self.calls)?;
        register(&registry, &self.durations)?;
        register(&registry, &self.breaker_transitions)?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}

fn register<T: Collector + Clone + 'static>(registry: &Registry, family: &T) -> prometheus::Result<T> {
    registry.register(Box::new(family.clone())).map(|()| family.clone())
}

fn label(state: BreakerState) -> &'static str {
    match state {
        BreakerState::Closed => "closed",
        BreakerState::Open => "open",
        BreakerState::HalfOpen => "half_open",
    }
}
