//! The calls that wait for a yes, as `hermes-mcp pending` and the dashboard see and answer them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::api::error::{Error, ErrorKind};
use crate::api::question::Answer;
use crate::config::rules::{Effect, Rules};
use crate::messages::connection::{CallId, Resume};
use crate::messages::registry::{ScopeId, ScopedServer};
use crate::policy::{Approval, CallInfo};
use crate::protocol::json::Json;
use crate::render::arguments::for_approval;
use crate::render::text::one_line;
use crate::util::sync::lock;

/// Far fewer than a server's queue takes, so that they leave room for the calls that can go.
const MAX_WAITING: usize = 256;

/// Larger arguments are shown by their summary alone.
const LARGEST_SHOWN: usize = 128 << 10;

/// A call that waits for a yes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WaitingCall {
    pub id: String,
    pub agent: Option<String>,
    pub server: String,
    pub tool: String,
    /// With the server's secrets masked. If they are large, a string with the summary.
    pub arguments: Json,
    /// The arguments for a person: short, and with nothing hidden in them.
    pub summary: String,
    pub rule: String,
    pub waited_seconds: f64,
}

#[derive(Default)]
pub(crate) struct Pending {
    /// Whether anything shows the list. If not, a call has only its own caller to ask.
    is_shown: AtomicBool,
    entries: Mutex<Vec<Entry>>,
}

#[derive(Clone)]
struct Entry {
    id: String,
    scope: ScopeId,
    call: CallId,
    /// The call has these, so that an entry keeps nothing alive.
    approval: Weak<Approval>,
    scoped: Weak<ScopedServer>,
    agent: Option<Arc<str>>,
    tool: String,
    since: Instant,
}

impl Pending {
    pub(crate) fn start_showing(&self) {
        self.is_shown.store(true, Ordering::Relaxed);
    }

    pub(crate) fn add(
        &self,
        (scope, call): (ScopeId, CallId),
        info: &CallInfo<'_>,
        scoped: &Arc<ScopedServer>,
        approval: &Arc<Approval>,
    ) -> Result<(), Error> {
        let (mut entries, server) = (lock(&self.entries), &info.server.name);
        entries.retain(|entry| entry.undecided().is_some());
        if entries.len() >= MAX_WAITING {
            let why =
                format_args!("was not sent the call: {MAX_WAITING} others wait for the user's yes already");
            return Err(Error::about(ErrorKind::Overloaded, server, why));
        }
        // Random, so that an id of another gateway, or of an earlier call, answers no other.
        let (id, tool) = (format!("{:08x}", fastrand::u32(..)), info.tool.unwrap_or_default());
        if self.is_shown.load(Ordering::Relaxed) {
            let name = one_line(&format!("{server}.{tool:.200}"));
            tracing::warn!("{name} waits for a yes: `hermes-mcp pending allow {id}`");
            approval.mark_listed();
        }
        entries.push(Entry {
            id,
            scope,
            call,
            approval: Arc::downgrade(approval),
            scoped: Arc::downgrade(scoped),
            agent: info.rules.agent().or(info.caller.client.as_ref()).cloned(),
            tool: tool.into(),
            since: Instant::now(),
        });
        Ok(())
    }

    /// The oldest first. Masking may take a while.
    pub(crate) fn list(&self) -> Vec<WaitingCall> {
        let entries = lock(&self.entries).clone();
        // One moment for all, or a call that is slow to mask would seem to have waited longer than an older one.
        let now = Instant::now();
        entries.iter().filter_map(|entry| entry.describe(now)).collect()
    }

    /// Gives the call, if this was its first answer.
    pub(crate) fn answer(&self, id: &str, is_allowed: bool) -> Option<WaitingCall> {
        let entry = lock(&self.entries).iter().find(|entry| entry.id == id)?.clone();
        let described = entry.describe(Instant::now())?;
        entry.settle(|approval| approval.decide(is_allowed)).then_some(described)
    }

    /// Ends the scope's waiting calls that its new rules deny.
    pub(crate) fn judge_again(&self, scope: ScopeId, old: &Rules, new: &Rules) {
        let entries = if old == new { Vec::new() } else { lock(&self.entries).clone() };
        for entry in entries.iter().filter(|entry| entry.scope == scope) {
            let Some(scoped) = entry.scoped.upgrade() else { continue };
            let [was, is] = [old, new].map(|rules| rules.for_tool(&scoped.server.name, &entry.tool));
            let may_no_longer_write = is.denial_of_writes().is_some() && was.denial_of_writes().is_none();
            let is_denied =
                |arguments: &Json| is.judge(arguments).is_some_and(|it| it.effect == Effect::Deny);
            if let Some(approval) = entry.undecided()
                && (may_no_longer_write || is_denied(&approval.arguments))
            {
                entry.settle(Approval::overrule);
            }
        }
    }
}

impl Entry {
    /// Says whether `decide` gave the first answer, of which the connection is then told.
    fn settle(&self, decide: impl FnOnce(&Approval) -> bool) -> bool {
        let (Some(approval), Some(scoped)) = (self.undecided(), self.scoped.upgrade()) else { return false };
        let is_first = decide(&approval);
        if is_first {
            scoped.calls.resume.do_send(Resume { id: self.call, answers: vec![Answer::decided_elsewhere()] });
        }
        is_first
    }

    fn undecided(&self) -> Option<Arc<Approval>> {
        self.approval.upgrade().filter(|approval| !approval.decision.initialized())
    }

    fn describe(&self, now: Instant) -> Option<WaitingCall> {
        let (approval, server) = (self.undecided()?, self.scoped.upgrade()?.server.clone());
        let (arguments, summary) = (&approval.arguments, for_approval(&approval.arguments, &server.redactor));
        let arguments = match arguments.len() {
            ..=LARGEST_SHOWN => server.redactor.mask_json(arguments).unwrap_or_else(|| arguments.clone()),
            _ => Json::string(&summary),
        };
        Some(WaitingCall {
            id: self.id.clone(),
            agent: self.agent.as_deref().map(Into::into),
            server: server.name.to_string(),
            tool: self.tool.clone(),
            arguments,
            summary,
            rule: approval.verdict.rule.as_ref().map(|rule| rule.text.clone()).unwrap_or_default(),
            waited_seconds: (now - self.since).as_secs_f64(),
        })
    }
}
