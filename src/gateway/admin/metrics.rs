//! What operators are told of calls: counts and times in Prometheus' text format, and a log line for each.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytestring::ByteString;
use tracing::Level;

use crate::api::status::{ServerState, ServerStatus};
use crate::gateway::session::Session;
use crate::lifecycle::breaker::BreakerState;
use crate::protocol::json::Object;
use crate::render::text::{one_line, shorten};
use crate::util::sync::lock;

/// The target of the log lines about calls.
pub const CALL_LOG: &str = "hermes_mcp::calls";

/// The upper bounds of the latency histogram, in seconds.
const BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 10.0, 60.0, 300.0];

#[rustfmt::skip]
const STATES: [ServerState; 9] = {
    use ServerState::*;
    [Dormant, Connecting, Ready, Draining, Backoff, Parked, Stopped, Disabled, Blocked]
};

const BREAKER_STATES: [(BreakerState, &str); 3] =
    [(BreakerState::Closed, "closed"), (BreakerState::Open, "open"), (BreakerState::HalfOpen, "half_open")];

/// Tool calls by server. Tools are no label, since clients can invent their names.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<Arc<str>, Tally>>);

#[derive(Default)]
struct Tally {
    outcomes: BTreeMap<&'static str, u64>,
    /// How many calls took no longer than each of [`BUCKETS`].
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

impl Metrics {
    fn record(&self, server: Arc<str>, outcome: &'static str, took: Duration) {
        let (mut servers, seconds) = (lock(&self.0), took.as_secs_f64());
        let tally = servers.entry(server).or_default();
        *tally.outcomes.entry(outcome).or_default() += 1;
        tally.seconds += seconds;
        for (count, bound) in tally.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }

    pub(crate) fn report(
        &self,
        servers: &[ServerStatus],
        connections: usize,
        sessions: usize,
    ) -> Result<String, fmt::Error> {
        let (mut page, tallies) = (Page::default(), lock(&self.0));
        page.begin("calls_total", "counter", "Tool calls, by how they ended.")?;
        for (server, tally) in tallies.iter() {
            for (outcome, count) in &tally.outcomes {
                page.sample("", &[("server", server), ("outcome", outcome)], count)?;
            }
        }
        page.begin("call_duration_seconds", "histogram", "How long tool calls took.")?;
        for (server, tally) in tallies.iter() {
            let total: u64 = tally.outcomes.values().sum();
            for (bound, count) in BUCKETS.iter().zip(tally.within) {
                page.sample("_bucket", &[("server", server), ("le", &bound.to_string())], count)?;
            }
            page.sample("_bucket", &[("server", server), ("le", "+Inf")], total)?;
            page.sample("_sum", &[("server", server)], tally.seconds)?;
            page.sample("_count", &[("server", server)], total)?;
        }
        page.begin("server_state", "gauge", "1 for the state that a server is in.")?;
        for (server, state) in servers.iter().flat_map(|server| STATES.map(|state| (server, state))) {
            page.sample(
                "",
                &[("server", &server.name), ("state", &state.to_string())],
                u8::from(server.state == state),
            )?;
        }
        page.begin("breaker_state", "gauge", "1 for the state that a server's circuit breaker is in.")?;
        for (server, (state, name)) in
            servers.iter().flat_map(|server| BREAKER_STATES.map(|state| (server, state)))
        {
            page.sample("", &[("server", &server.name), ("state", name)], u8::from(server.breaker == state))?;
        }
        page.begin("server_restarts_total", "counter", "Connections to a server after its first.")?;
        servers
            .iter()
            .try_for_each(|server| page.sample("", &[("server", &server.name)], server.restarts))?;
        page.begin("server_tools", "gauge", "Tools on offer.")?;
        servers
            .iter()
            .try_for_each(|server| page.sample("", &[("server", &server.name)], server.tools_offered))?;
        page.begin("http_connections", "gauge", "Open HTTP connections.")?;
        page.sample("", &[], connections)?;
        page.begin("http_sessions", "gauge", "Sessions of handshake-era clients.")?;
        page.sample("", &[], sessions)?;
        Ok(page.text)
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn begin(&mut self, family: &'static str, kind: &str, help: &str) -> fmt::Result {
        self.family = family;
        writeln!(self.text, "# HELP hermes_mcp_{family} {help}\n# TYPE hermes_mcp_{family} {kind}")
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl fmt::Display) -> fmt::Result {
        let escape = |value: &str| value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels: Vec<_> =
            labels.iter().map(|(name, value)| format!(r#"{name}="{}""#, escape(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        writeln!(self.text, "hermes_mcp_{}{suffix}{labels} {value}", self.family)
    }
}

/// Times one tool call, and reports it when dropped. It never sees the arguments.
pub(crate) struct Meter {
    session: Arc<Session>,
    /// Its public name.
    pub tool: ByteString,
    trace: Option<ByteString>,
    began: Instant,
    outcome: &'static str,
}

impl Meter {
    /// `None` if nobody would hear of it.
    pub fn start(session: &Arc<Session>, tool: &ByteString, meta: &Object) -> Option<Self> {
        (session.service.metrics.is_some() || tracing::enabled!(target: CALL_LOG, Level::INFO)).then(|| {
            Self {
                session: session.clone(),
                tool: tool.clone(),
                trace: meta.text("traceparent"),
                began: Instant::now(),
                outcome: "cancelled",
            }
        })
    }

    pub fn note(&mut self, outcome: &'static str) {
        self.outcome = outcome;
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let (service, took) = (&self.session.service, self.began.elapsed());
        let route =
            service.hub.snapshot().routes.get(&*self.tool).map(|route| route.scoped.server.name.clone());
        let server = route.unwrap_or_default();
        tracing::info!(
            target: CALL_LOG,
            server = &*server,
            tool = one_line(&shorten(&self.tool, 200)),
            outcome = self.outcome,
            duration_ms = took.as_micros() as f64 / 1000.0,
            traceparent = self.trace.as_ref().map(|trace| one_line(&shorten(trace, 100))),
            "call"
        );
        if let Some(metrics) = &service.metrics {
            metrics.record(server, self.outcome, took);
        }
    }
}
