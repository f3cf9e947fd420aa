//! What observers are told of a call.

use super::{CallContext, Target};
use crate::hub::Hub;
use crate::observe::{CallRecord, Contents};
use crate::protocol::json::Json;

impl Hub {
    pub(super) fn observe(&self, mut call: CallContext) -> CallContext {
        call.observed = self.0.system.observers.start_call(|| self.record_of(&call));
        call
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
            agent: config
                .settings()
                .rules
                .agent()
                .or(self.0.options.user.as_ref().map(|user| &user.id))
                .cloned(),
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
