//! `hermes_mcp.rules` and the agent's own keys.

use std::sync::Arc;

use super::{Approval, CallInfo, Permit, Policy};
use crate::api::error::Error;
use crate::config::rules::{Effect, Verdict};
use crate::protocol::json::Json;

pub(crate) struct RulesPolicy;

impl Policy for RulesPolicy {
    fn check(&self, call: &CallInfo<'_>, permit: &mut Permit) -> Result<(), Error> {
        let Some(tool) = call.tool else { return Ok(()) };
        let denied = |verdict: &Verdict| Error::denied(&call.server.name, tool, &verdict.reason);
        let no_arguments = Json::EMPTY_OBJECT;
        let arguments = call.params.get("arguments").unwrap_or(&no_arguments);
        match call.rules.judge(arguments) {
            Some(verdict @ Verdict { effect: Effect::Deny, .. }) => return Err(denied(&verdict)),
            Some(verdict) => {
                permit.approval = Some(Arc::new(Approval::new(verdict, arguments.clone())));
                if let Some(limit) = call.rules.wrapped_timeout() {
                    Arc::make_mut(&mut permit.settings).question_timeout = Some(limit);
                }
            }
            None => {}
        }
        permit.refusal_of_write = call.rules.denial_of_writes().as_ref().map(denied);
        Ok(())
    }
}
