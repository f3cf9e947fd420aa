//! What observers are told of a call.

use std::sync::Arc;

use super::{CallContext, Target};
use crate::api::caller::Caller;
use crate::api::caller::span::OpenSpan;
use crate::config::Config;
use crate::hub::Hub;
use crate::observe::{Arrival, CallRecord, Contents};
use crate::protocol::json::{Json, Object};

impl Hub {
    pub(super) fn observe(&self, mut call: CallContext) -> CallContext {
        call.observed = self.0.system.observers.start_call(|| self.record_of(&call));
        call
    }

    /// `None` without traces, and then nothing is looked at.
    pub(crate) fn start_span<'a>(&self, arrival: impl FnOnce() -> Arrival<'a>) -> Option<OpenSpan> {
        let observers = &self.0.system.observers;
        if observers.is_empty() || !self.lock_config().has_traces() {
            return None;
        }
        let (arrival, config) = (arrival(), self.lock_config());
        observers.start_span(&config, self.agent_in(&config).map(|agent| &**agent), &arrival)
    }

    /// Starts the span of a host's request, and gives it to `caller`. `tool` is for `params` that have no name yet.
    pub(crate) fn start_host_span(
        &self,
        method: &str,
        tool: Option<&str>,
        params: &Object,
        caller: &mut Caller,
    ) -> Option<OpenSpan> {
        let span = self.start_span(|| {
            let mut params = params.clone();
            caller.options.iter().for_each(|options| options.add_meta(&mut params));
            Arrival {
                method,
                name: tool.map(Into::into).or_else(|| params.text("name")),
                meta: params.object("_meta").unwrap_or_default(),
                client: caller.client.clone(),
                wire: None,
            }
        });
        caller.span = span.as_ref().map(|span| span.0.clone());
        span
    }

    /// The agent or the user that the hub is for.
    fn agent_in<'a>(&'a self, config: &'a Config) -> Option<&'a Arc<str>> {
        config.settings().rules.agent().or(self.0.options.user.as_ref().map(|user| &user.id))
    }

    fn record_of(&self, call: &CallContext) -> CallRecord {
        let (config, arguments) = (self.lock_config(), call.params.get("arguments"));
        let history = config.settings().history.clone();
        let contents = history.as_ref().filter(|it| it.keeps_contents).map(|_| Contents {
            arguments: arguments.cloned().unwrap_or(Json::EMPTY_OBJECT),
            result: None,
            // An agent may pass one server's secret to another.
            redactors: config.servers().map(|server| server.redactor.clone()).collect(),
        });
        CallRecord {
            server: call.server().cloned().unwrap_or_default(),
            tool: call.tool.clone(),
            raw_name: call.route().map(|route| route.definition.name.clone()),
            agent: self.agent_in(&config).cloned(),
            client: call.caller.client.clone().or_else(|| config.wrapped_for().map(Into::into)),
            trace_parent: call.params.object("_meta").and_then(|meta| meta.text("traceparent")),
            history,
            arguments_size: arguments.map_or(0, Json::len),
            contents: contents.map(Box::new),
            ..CallRecord::default()
        }
    }
}

impl CallContext {
    /// For a call whose name had no route when it came.
    pub(super) fn record_route(&mut self) {
        if let (Some(observed), Target::Tool(route)) = (&mut self.observed, &self.target) {
            observed.record.server = route.scoped.server.name.clone();
            observed.record.raw_name = Some(route.definition.name.clone());
        }
    }
}
