//! The yes that an `ask` rule waits for. The client and a person elsewhere may both give it, and the first counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::SetOnce;

use crate::config::rules::Verdict;
use crate::protocol::json::Json;

/// It lasts as long as its call does, and is a no once that has ended.
#[derive(Debug)]
pub struct Approval {
    pub verdict: Verdict,
    pub arguments: Json,
    pub decision: Arc<SetOnce<bool>>,
    is_listed: AtomicBool,
    is_overruled: AtomicBool,
}

impl Approval {
    pub fn new(verdict: Verdict, arguments: Json) -> Self {
        Self {
            verdict,
            arguments,
            decision: Arc::default(),
            is_listed: false.into(),
            is_overruled: false.into(),
        }
    }

    /// Says whether this was the first answer.
    pub fn decide(&self, is_allowed: bool) -> bool {
        self.decision.set(is_allowed).is_ok()
    }

    /// A no, because a reload has made the call one that is denied.
    pub fn overrule(&self) -> bool {
        self.is_overruled.store(true, Ordering::Relaxed);
        self.decide(false)
    }

    pub fn is_overruled(&self) -> bool {
        self.is_overruled.load(Ordering::Relaxed)
    }

    /// Whether `hermes-mcp pending` shows it, so that its caller is not the only one who can answer.
    pub fn is_listed(&self) -> bool {
        self.is_listed.load(Ordering::Relaxed)
    }

    pub fn mark_listed(&self) {
        self.is_listed.store(true, Ordering::Relaxed);
    }
}

impl Drop for Approval {
    fn drop(&mut self) {
        self.decide(false);
    }
}
