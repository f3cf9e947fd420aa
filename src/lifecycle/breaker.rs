//! The circuit breaker: stops calls to a server that has failed several in a row.

use tokio::time::Instant;

use crate::config::ConnectionSettings;

/// Each state counts the calls that have failed since the server last answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Breaker {
    Closed { failures: u32 },
    Open { failures: u32, until: Instant },
    HalfOpen { failures: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BreakerEvent {
    CallFailed,
    /// It has answered a call, in whatever way, or a new transport has listed.
    ServerAnswered,
    CooldownEnded,
}

/// Whether a server's circuit breaker lets calls through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakerState {
    /// Calls are served.
    Closed,
    /// Calls are refused until the cooldown ends.
    Open,
    /// One call may try the server.
    HalfOpen,
}

impl Default for Breaker {
    fn default() -> Self {
        Self::Closed { failures: 0 }
    }
}

impl Breaker {
    pub(crate) fn state(self) -> BreakerState {
        match self {
            Self::Closed { .. } => BreakerState::Closed,
            Self::Open { .. } => BreakerState::Open,
            Self::HalfOpen { .. } => BreakerState::HalfOpen,
        }
    }

    /// Gives the new state, if it is another.
    pub(crate) fn step(
        &mut self,
        event: BreakerEvent,
        now: Instant,
        settings: &ConnectionSettings,
    ) -> Option<BreakerState> {
        use {Breaker::*, BreakerEvent::*};
        let before = self.state();
        *self = match (*self, event) {
            (_, ServerAnswered) => Self::default(),
            (Closed { failures }, CallFailed) if failures + 1 < settings.breaker_threshold => {
                Closed { failures: failures + 1 }
            }
            (Closed { failures } | Open { failures, .. } | HalfOpen { failures }, CallFailed) => {
                Open { failures: failures.saturating_add(1), until: now + settings.breaker_cooldown }
            }
            (Open { failures, until }, CooldownEnded) if until <= now => HalfOpen { failures },
            (unchanged, CooldownEnded) => unchanged,
        };
        Some(self.state()).filter(|after| *after != before)
    }
}

#[cfg(test)]
mod tests {
    use super::BreakerEvent::*;
    use super::BreakerState::*;
    use super::*;

    #[test]
    fn each_event_leads_to_its_state() {
        let (mut breaker, settings, start) =
            (Breaker::default(), ConnectionSettings::default(), Instant::now());
        for (cooldowns, event, transition) in [
            (0, CallFailed, None),
            (0, CallFailed, None),
            (0, ServerAnswered, None),
            (0, CallFailed, None),
            (0, CallFailed, None),
            (0, CallFailed, Some(Open)),
            (1, CallFailed, None),
            (1, CooldownEnded, None),
            (2, CooldownEnded, Some(HalfOpen)),
            (2, CallFailed, Some(Open)),
            (3, CooldownEnded, Some(HalfOpen)),
            (3, ServerAnswered, Some(Closed)),
            (4, CooldownEnded, None),
        ] {
            let now = start + settings.breaker_cooldown * cooldowns;
            assert_eq!(breaker.step(event, now, &settings), transition, "{event:?} after {cooldowns}");
        }
    }
}
