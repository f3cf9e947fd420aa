//! The approval of a call that meets an `ask` rule, or writes on an untrusted server. It is asked like any other
//! question, and fails closed.

use actix::prelude::*;
use serde_json::json;
use tokio::time::Instant;

use crate::actors::connection::Connection;
use crate::actors::connection::call_table::{PendingCall, Phase};
use crate::api::question::{APPROVAL_KEY, Answer, CHOICE, Origin, Question, YES};
use crate::messages::connection::{Call, CallId};
use crate::protocol::json::Json;
use crate::protocol::method;
use crate::render::arguments::for_approval;
use crate::render::text::{one_line, shorten};

impl Connection {
    pub(super) fn seek_approval(&mut self, id: CallId, context: &mut Context<Self>) {
        let Some(PendingCall { call, .. }) = self.calls.get(id) else { return };
        let approval = call.permit.approval.as_deref();
        // A call that another connection has handed on may have its answer already.
        let is_decided = approval.is_some_and(|approval| approval.decision.initialized());
        let question = (call.caller.can("elicitation") && !is_decided).then(|| self.approval_question(call));
        if question.is_none() && !is_decided && !approval.is_some_and(|approval| approval.is_listed()) {
            return self.finish(id, Err(call.unapproved(self.name(), "there is nobody to approve it")));
        }
        self.calls.set_phase(id, Phase::Approving);
        if let Some(question) = question {
            return self.ask(id, vec![question], None, context);
        }
        self.calls.get_mut(id).into_iter().for_each(|pending| pending.deadline.pause(Instant::now()));
        self.arm_deadline(id, context);
        self.handle_approval(id, &[], context);
    }

    pub(super) fn handle_approval(&mut self, id: CallId, answers: &[Answer], context: &mut Context<Self>) {
        // A late answer to a question of a server that has since been lost is not about this.
        if !answers.is_empty() && !answers.iter().any(Answer::is_approval) {
            return;
        }
        let name = self.name().clone();
        let Some(pending) = self.calls.get_mut(id) else { return };
        let given = answers.iter().find_map(|answer| answer.approves(needs_choice(&pending.call)));
        let decision = match &pending.call.permit.approval {
            Some(approval) => {
                // A client that fails or dismisses the question has not answered it, and somebody else still can.
                given
                    .or((!approval.is_listed()).then_some(false))
                    .inspect(|&given| _ = approval.decide(given));
                approval.decision.get().copied()
            }
            None => given.or(Some(false)),
        };
        match decision {
            Some(true) => {
                pending.is_approved = true;
                self.resume(id, context);
            }
            Some(false) => {
                let why = match pending.call.permit.approval.as_ref().is_some_and(|it| it.is_overruled()) {
                    true => "the rules have changed since, and deny it",
                    false => "the user did not approve it",
                };
                let error = pending.call.unapproved(&name, why);
                self.finish(id, Err(error));
            }
            None => {}
        }
    }

    fn approval_question(&self, call: &Call) -> Question {
        let (tool, server) = (one_line(call.tool.as_deref().unwrap_or_default()), self.name());
        let tool = shorten(&tool, 200);
        let opening = match &call.permit.approval {
            Some(approval) => {
                format!(
                    "Run the tool '{tool}' of the MCP server '{server}'? You are asked because {}.",
                    approval.verdict.reason
                )
            }
            None => format!(
                "Run the tool '{tool}' of the untrusted MCP server '{server}'? It may change external state."
            ),
        };
        let arguments = call.params.get("arguments").cloned().unwrap_or(Json::EMPTY_OBJECT);
        let message =
            format!("{opening}\nArguments: {}", for_approval(&arguments, &self.endpoint.server.redactor));
        let choice = json!({"type": "string", "title": "Decision", "enum": ["Deny", YES]});
        let schema = match needs_choice(call) {
            true => json!({"type": "object", "properties": {CHOICE: choice}, "required": [CHOICE]}),
            false => json!({"type": "object", "properties": {}}),
        };
        let params = json!({"message": message, "requestedSchema": schema});
        Question {
            key: APPROVAL_KEY.into(),
            method: method::ELICIT.into(),
            params: params.into(),
            origin: Origin::Approval,
            tool: call.tool.clone(),
        }
    }
}

/// Only for a rule, since then somebody else can answer if such a client will not ask.
fn needs_choice(call: &Call) -> bool {
    call.caller.answers_by_itself && call.permit.approval.is_some()
}
