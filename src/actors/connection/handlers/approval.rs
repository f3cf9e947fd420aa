//! The approval of a write on an untrusted server. It is asked like any other question, and fails closed.

use actix::prelude::*;
use serde_json::json;

use crate::actors::connection::Connection;
use crate::actors::connection::call_table::{PendingCall, Phase};
use crate::api::error::Error;
use crate::api::question::{Answer, Origin, Question};
use crate::messages::connection::CallId;
use crate::protocol::json::Json;
use crate::protocol::method;
use crate::render::arguments::for_approval;
use crate::render::text::{one_line, shorten};

const KEY: &str = "hermes-mcp/approval";

impl Connection {
    pub(super) fn seek_approval(&mut self, id: CallId, context: &mut Context<Self>) {
        let Some(PendingCall { call, .. }) = self.calls.get(id) else { return };
        if !call.caller.can("elicitation") {
            return self.finish(id, Err(Error::not_approved(self.name(), "there is nobody to approve it")));
        }
        let arguments = call.params.get("arguments").cloned().unwrap_or(Json::EMPTY_OBJECT);
        let message = format!(
            "Run the tool '{}' of the untrusted MCP server '{}'? It may change external state.\nArguments: {}",
            shorten(&one_line(call.tool.as_deref().unwrap_or_default()), 200),
            self.name(),
            for_approval(&arguments, &self.endpoint.server.redactor),
        );
        let params = json!({"message": message, "requestedSchema": {"type": "object", "properties": {}}});
        let question = Question {
            key: KEY.into(),
            method: method::ELICIT.into(),
            params: params.into(),
            origin: Origin::Approval,
            tool: call.tool.clone(),
        };
        self.calls.set_phase(id, Phase::Approving);
        self.ask(id, vec![question], None, context);
    }

    pub(super) fn handle_approval(&mut self, id: CallId, answers: &[Answer], context: &mut Context<Self>) {
        // A late answer to a question of a server that has since been lost is not about this.
        if !answers.is_empty() && answers.iter().all(|answer| answer.key != KEY) {
            return;
        }
        let action = |answer: &Answer| answer.outcome.as_ref().ok()?.to_object()?.text("action");
        let is_accepted =
            answers.iter().any(|answer| answer.key == KEY && action(answer).is_some_and(|it| it == "accept"));
        match self.calls.get_mut(id) {
            Some(pending) if is_accepted => {
                pending.is_approved = true;
                self.resume(id, context);
            }
            _ => self.finish(id, Err(Error::not_approved(self.name(), "the user did not approve it"))),
        }
    }
}
