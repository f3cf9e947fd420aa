//! Which client or tool is at fault, so that the others are not refused for it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::config::ConnectionSettings;

const MAX_REMEMBERED: usize = 256;

/// Who made a call, and to what. Each request of a stateless client on HTTP is a conversation of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Suspect {
    pub conversation: u64,
    /// For a request that is no tool call, its method.
    pub tool: Arc<str>,
}

/// The calls that have failed since the server last answered.
#[derive(Default)]
pub(crate) struct Suspects(VecDeque<Suspect>);

impl Suspects {
    pub(crate) fn add(&mut self, failed: Suspect) {
        self.0.retain(|known| *known != failed);
        self.0.truncate(MAX_REMEMBERED - 1);
        self.0.push_front(failed);
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether its client's calls have failed, or those of several clients to its tool.
    pub(crate) fn include(&self, call: &Suspect) -> bool {
        self.0.iter().any(|failed| failed.conversation == call.conversation)
            || self.0.iter().filter(|failed| failed.tool == call.tool).count() > 1
    }
}

/// The tools that are blamed for the losses of the server.
#[derive(Default)]
pub(crate) struct Crashes(HashMap<Arc<str>, ToolCrashes>);

struct ToolCrashes {
    count: u32,
    /// `None` if they were several clients' calls.
    conversation: Option<u64>,
    latest: Instant,
}

impl Crashes {
    /// Blames one of the calls, which are oldest first: that of the tool with the most crashes, or else the latest.
    pub(crate) fn add(&mut self, running: &[Suspect], now: Instant) {
        let Some(Suspect { conversation, tool }) = running.iter().max_by_key(|call| self.count(call)) else {
            return;
        };
        if self.0.len() == MAX_REMEMBERED && !self.0.contains_key(tool) {
            self.0.clear();
        }
        let first = ToolCrashes { count: 0, conversation: Some(*conversation), latest: now };
        let crashes = self.0.entry(tool.clone()).or_insert(first);
        (crashes.count, crashes.latest) = (crashes.count + 1, now);
        crashes.conversation.take_if(|earlier| earlier != conversation);
    }

    /// Whether sending the call again would most likely cost the other calls their own second try.
    pub(crate) fn is_likely_to_recur(&self, call: &Suspect) -> bool {
        self.count(call) > 2
    }

    fn count(&self, call: &Suspect) -> u32 {
        let is_theirs = |it: &&ToolCrashes| it.conversation.is_none_or(|it| it == call.conversation);
        self.0.get(&call.tool).filter(is_theirs).map_or(0, |crashes| crashes.count)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The call was answered, so neither its tool nor its client brings the server down every time.
    pub(crate) fn acquit(&mut self, call: &Suspect) {
        self.0.retain(|tool, crashes| *tool != call.tool && crashes.conversation != Some(call.conversation));
    }

    /// If the call is to be refused: after how many crashes, and for how much longer.
    pub(crate) fn pause(
        &self,
        call: &Suspect,
        now: Instant,
        settings: &ConnectionSettings,
    ) -> Option<(u32, Duration)> {
        let ToolCrashes { count, conversation, latest } = *self.0.get(&call.tool)?;
        let rest = (latest + settings.breaker_cooldown).saturating_duration_since(now);
        // As many as would park a server that crashed by itself.
        let is_spent = count > settings.retries.reconnect.saturating_add(1);
        (is_spent && !rest.is_zero() && conversation.is_none_or(|it| it == call.conversation))
            .then_some((count, rest))
    }
}
