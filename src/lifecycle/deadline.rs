//! When a call gives up.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::CallSettings;

/// A call's two clocks. Both stand still while a question waits for a person.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    began: Instant,
    last_received: Instant,
    paused_since: Option<Instant>,
}

/// The limit that ends a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Silence(Duration),
    Ceiling(Duration),
    Question(Duration),
}

impl Deadline {
    pub(crate) fn starting(now: Instant) -> Self {
        Self { began: now, last_received: now, paused_since: None }
    }

    pub(crate) fn due(&self, call_settings: &CallSettings) -> Option<(Instant, Limit)> {
        if let Some(since) = self.paused_since {
            return call_settings.question_timeout.map(|limit| (since + limit, Limit::Question(limit)));
        }
        let silence = call_settings.timeout.map(|limit| (self.last_received + limit, Limit::Silence(limit)));
        let ceiling = call_settings.max_call_time.map(|limit| (self.began + limit, Limit::Ceiling(limit)));
        silence.into_iter().chain(ceiling).min_by_key(|(at, _)| *at)
    }

    /// When the call began, moved on by the time that its clocks stood still.
    pub(crate) fn began(&self) -> Instant {
        self.began
    }

    pub(crate) fn elapsed(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.began)
    }

    pub(crate) fn handle_progress(&mut self, now: Instant) {
        self.last_received = now;
    }

    /// Gives back time in which nothing could run.
    pub(crate) fn postpone(&mut self, lost: Duration, now: Instant) {
        for since in [&mut self.began, &mut self.last_received].into_iter().chain(&mut self.paused_since) {
            *since = now.min(*since + lost);
        }
    }

    pub(crate) fn pause(&mut self, now: Instant) {
        self.paused_since.get_or_insert(now);
    }

    pub(crate) fn resume(&mut self, now: Instant) {
        if let Some(since) = self.paused_since.take() {
            self.began += now.saturating_duration_since(since);
            self.last_received = now;
        }
    }
}
