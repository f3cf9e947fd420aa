//! Decides whether a request may go to its server, and on what terms.

mod approval;
mod rules;
mod tool_filter;
mod trust;

use std::sync::Arc;

pub use self::approval::Approval;
use self::rules::RulesPolicy;
use self::tool_filter::FilterPolicy;
use self::trust::TrustPolicy;
use crate::api::caller::Caller;
use crate::api::error::Error;
use crate::config::rules::ToolRules;
use crate::config::{CallSettings, Server};
use crate::protocol::json::Object;

/// A request whose route is known.
pub struct CallInfo<'a> {
    pub caller: &'a Caller,
    pub server: &'a Server,
    pub method: &'a str,
    /// The server's own name for it, in a `tools/call`.
    pub tool: Option<&'a str>,
    /// Those that concern the tool.
    pub rules: &'a ToolRules,
    pub params: &'a Object,
}

/// It runs on the caller's thread, before every request, and must not block.
pub trait Policy: Send + Sync {
    /// Refuses the request, or lets it go on the terms that it leaves in `permit`.
    fn check(&self, call: &CallInfo<'_>, permit: &mut Permit) -> Result<(), Error>;
}

/// The terms of a request that every policy has passed. A connection takes no call without one.
#[derive(Debug)]
pub struct Permit {
    settings: Arc<CallSettings>,
    /// The connection asks for it, since only the live listing says which tools write.
    pub writes_need_approval: bool,
    /// Likewise.
    pub refusal_of_write: Option<Error>,
    /// The call waits for this, whatever its tool does.
    pub approval: Option<Arc<Approval>>,
}

/// In the order in which they are asked.
#[derive(Clone)]
pub struct Policies(Vec<Arc<dyn Policy>>);

impl Default for Policies {
    fn default() -> Self {
        Self(vec![Arc::new(FilterPolicy), Arc::new(RulesPolicy), Arc::new(TrustPolicy)])
    }
}

impl Policies {
    pub fn add(&mut self, policy: Arc<dyn Policy>) {
        self.0.push(policy);
    }

    pub fn check(&self, call: &CallInfo<'_>) -> Result<Permit, Error> {
        let (usual, timeout) =
            (&call.server.call_settings, call.caller.options.as_ref().and_then(|it| it.timeout));
        let mut permit =
            Permit::new(timeout.map_or_else(|| usual.clone(), |timeout| usual.with_timeout(timeout).into()));
        self.0.iter().try_for_each(|policy| policy.check(call, &mut permit))?;
        Ok(permit)
    }
}

impl Permit {
    fn new(settings: Arc<CallSettings>) -> Self {
        Self { settings, writes_need_approval: false, refusal_of_write: None, approval: None }
    }

    pub fn settings(&self) -> &CallSettings {
        &self.settings
    }

    #[cfg(test)]
    pub fn with_timeout(timeout: std::time::Duration) -> Self {
        Self::new(Arc::new(CallSettings {
            timeout: Some(timeout),
            max_call_time: None,
            question_timeout: None,
            concurrency: crate::config::Concurrency::All,
            trust: crate::config::Trust::Full,
        }))
    }
}
