//! The circuit breaker: stops calls to a server that has let several in a row down.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::ConnectionSettings;

#[derive(Clone, Copy, Debug, Default)]
pub struct Breaker {
    strikes: u32,
    open_until: Option<Instant>,
    probe_is_out: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub strikes: u32,
    pub retry_in: Duration,
}

impl Breaker {
    pub fn state(&self, now: Instant) -> BreakerState {
        match self.open_until {
            None => BreakerState::Closed,
            Some(until) if now < until => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    pub fn refusal(&self, now: Instant) -> Option<Refusal> {
        let until = self.open_until.filter(|until| now < *until || self.probe_is_out)?;
        Some(Refusal { strikes: self.strikes, retry_in: until.saturating_duration_since(now) })
    }

    /// Notes a call that was not refused, and says whether it is the half-open probe.
    pub fn let_through(&mut self) -> bool {
        self.probe_is_out = self.open_until.is_some();
        self.probe_is_out
    }

    /// The probe ended without a verdict, so another call may try.
    pub fn withdraw_probe(&mut self) {
        self.probe_is_out = false;
    }

    pub fn close(&mut self) {
        *self = Self::default();
    }

    pub fn strike(&mut self, now: Instant, connection_settings: &ConnectionSettings) {
        self.strikes = self.strikes.saturating_add(1);
        if self.strikes >= connection_settings.breaker_threshold {
            self.open_until = Some(now + connection_settings.breaker_cooldown);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_on_the_third_strike_in_a_row_and_then_admits_one_probe() {
        let (mut breaker, connection_settings, now) =
            (Breaker::default(), ConnectionSettings::default(), Instant::now());
        for _ in 0..2 {
            breaker.close();
            breaker.strike(now, &connection_settings);
            breaker.strike(now, &connection_settings);
            assert_eq!((breaker.refusal(now), breaker.let_through()), (None, false));
        }
        breaker.strike(now, &connection_settings);
        assert_eq!(
            breaker.refusal(now),
            Some(Refusal { strikes: 3, retry_in: connection_settings.breaker_cooldown })
        );

        let later = now + connection_settings.breaker_cooldown;
        assert_eq!((breaker.state(later), breaker.refusal(later)), (BreakerState::HalfOpen, None));
        assert!(breaker.let_through());
        assert!(breaker.refusal(later).is_some());
        breaker.withdraw_probe();
        assert_eq!(breaker.refusal(later), None);
        breaker.strike(later, &connection_settings);
        assert_eq!(breaker.state(later), BreakerState::Open);
    }
}
