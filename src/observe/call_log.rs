//! `--log-calls`: a log line for each tool call.

use std::time::Duration;

use super::{CallRecord, Observer};
use crate::render::text::{one_line, shorten};

/// The target of the log lines about calls.
pub const CALL_LOG: &str = "hermes_mcp::calls";

pub struct CallLog;

impl Observer for CallLog {
    fn call_ended(&self, call: &CallRecord, outcome: &'static str, took: Duration) {
        tracing::info!(
            target: CALL_LOG,
            server = &*call.server,
            tool = one_line(&shorten(&call.tool, 200)),
            outcome,
            duration_ms = took.as_micros() as f64 / 1000.0,
            traceparent = call.trace_parent.as_ref().map(|trace| one_line(&shorten(trace, 100))),
            "call"
        );
    }
}
