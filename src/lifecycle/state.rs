//! One server's state, and how each event changes it.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::ConnectionSettings;

const COOLDOWN_INITIAL: Duration = Duration::from_secs(30);
const COOLDOWN_MAX: Duration = Duration::from_secs(600);

/// An attempt that starts late in the first ladder still gets this long.
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(1);

/// How long after a failure a call may cause an attempt ahead of the timer. Providers lock out a client that keeps
/// sending a refused login, so that waits longer.
const REVIVAL_PAUSE: Duration = Duration::from_secs(3);
const LOGIN_REVIVAL_PAUSE: Duration = Duration::from_secs(60);

/// A client cannot call tools that were withdrawn. So a server that has worked is tried again after half the time
/// that it has been parked, and after this at least.
const FIRST_PARKED_RETRY: Duration = Duration::from_secs(10);

/// How long calls wait for a parked server that one of them has woken.
const REVIVAL_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Dormant,
    Connecting,
    Ready,
    Draining {
        then: Afterwards,
        until: Option<Instant>,
    },
    Backoff {
        until: Instant,
    },
    Parked {
        until: Option<Instant>,
    },
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Afterwards {
    Sleep,
    Stop,
}

impl State {
    /// When [`Event::Timer`] is due.
    pub(crate) fn timer(self) -> Option<Instant> {
        match self {
            Self::Backoff { until } => Some(until),
            Self::Parked { until } | Self::Draining { until, .. } => until,
            Self::Dormant | Self::Connecting | Self::Ready | Self::Stopped => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// A call is waiting, or the server is not lazy.
    Demand,
    /// The handshake and the listing succeeded.
    Connected,
    /// A call or a keepalive probe was answered.
    Proven,
    /// The loss that follows came during a call, which takes the blame.
    Excused,
    /// The attempt failed, or the transport was lost.
    Failed(Fault),
    /// The idle or lifetime limit has passed.
    Recycle,
    /// The last call in flight has ended.
    Drained,
    /// Somebody asked for a new connection.
    Reconnect {
        aborts_calls: bool,
    },
    /// A discovery pass is looking for servers to revive.
    Discover,
    /// The server is no longer wanted. Calls in flight may finish, within `grace` if there is one.
    Retire {
        grace: Option<Duration>,
    },
    Timer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Trying again may help, though not sooner than the server asked.
    Transient {
        retry_after: Option<Duration>,
    },
    Permanent,
    Auth,
}

impl Fault {
    pub const TRANSIENT: Self = Self::Transient { retry_after: None };

    fn revival_pause(self) -> Duration {
        match self {
            Self::Transient { retry_after } => REVIVAL_PAUSE.max(retry_after.unwrap_or_default()),
            Self::Permanent => REVIVAL_PAUSE,
            Self::Auth => LOGIN_REVIVAL_PAUSE,
        }
    }
}

/// What the actor must do about an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Nothing,
    /// Enter the new state with the transport that it has.
    Enter,
    /// Restart, which drops the transport and the timers, and enter the new state.
    Restart,
}

/// The moment of an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub now: Instant,
    /// A uniform sample from 0 to 1.
    pub chance: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Lifecycle {
    state: State,
    ever_connected: bool,
    /// The latest connection has answered something. A handshake alone proves nothing.
    proven: bool,
    /// Failures since the last proof. The backoff derives from it, so the two reset together.
    failures: u32,
    /// Woken from parking: the next failure parks again.
    on_probation: bool,
    /// Our own teardown aborted calls, which may well bring down the next connection too.
    raced: bool,
    auth_grace_used: bool,
    /// All attempts of the first ladder share one `connect_timeout`.
    ladder_ends: Option<Instant>,
    failed_starts: u32,
    cooldown_ends: Option<Instant>,
    ever_proven: bool,
    excused: bool,
    /// Since when it has been parked or on probation.
    parked_since: Option<Instant>,
    /// From when a call may cause an attempt, while the server is down.
    revives_from: Option<Instant>,
    /// The state that a call has caused the current attempt from, and when.
    revived: Option<(State, Instant)>,
}

impl Lifecycle {
    pub(crate) fn state(&self) -> State {
        self.state
    }

    pub(crate) fn has_ever_connected(&self) -> bool {
        self.ever_connected
    }

    pub(crate) fn is_proven(&self) -> bool {
        self.proven
    }

    pub(crate) fn is_on_probation(&self) -> bool {
        self.on_probation
    }

    /// When a queued call cuts the backoff short.
    pub(crate) fn revives_from(&self) -> Option<Instant> {
        self.revives_from.filter(|from| matches!(self.state, State::Backoff { until } if *from < until))
    }

    /// When calls stop waiting for the attempt that one of them has caused.
    pub(crate) fn revival_wait_ends(&self) -> Option<Instant> {
        match (self.state, self.revived) {
            (State::Connecting, Some((State::Parked { .. }, at))) => Some(at + REVIVAL_WAIT),
            _ => None,
        }
    }

    /// How long the attempt that starts now may take.
    pub(crate) fn begin_attempt(
        &mut self,
        now: Instant,
        connection_settings: &ConnectionSettings,
    ) -> Option<Duration> {
        let timeout = connection_settings.connect_timeout?;
        if self.ever_connected {
            return Some(timeout);
        }
        let left = self.ladder_ends.get_or_insert(now + timeout).saturating_duration_since(now);
        Some(left.max(SHORTEST_ATTEMPT).min(timeout))
    }

    pub(crate) fn step(
        &mut self,
        event: Event,
        at: Moment,
        connection_settings: &ConnectionSettings,
    ) -> Effect {
        use {Effect::*, Event::*, State::*};
        let (next, effect) = match (self.state, event) {
            (Stopped, _) => return Nothing,

            (Ready | Draining { .. }, Retire { grace }) => {
                let until =
                    [self.state.timer(), grace.map(|grace| at.now + grace)].into_iter().flatten().min();
                (Draining { then: Afterwards::Stop, until }, Enter)
            }
            (_, Retire { .. }) => (Stopped, Restart),
            (Draining { then: Afterwards::Stop, .. }, Drained | Failed(_) | Timer) => (Stopped, Restart),
            (Draining { then: Afterwards::Stop, .. }, _) => return Nothing,
            (Draining { .. }, Drained | Failed(_) | Timer) => (Dormant, Restart),
            (Ready, Recycle) => (Draining { then: Afterwards::Sleep, until: None }, Enter),

            (Dormant, Demand) | (Backoff { .. }, Timer) => (Connecting, Restart),
            (Backoff { .. } | Parked { until: Some(_) }, Demand)
                if self.revives_from.is_some_and(|from| from <= at.now) =>
            {
                self.on_probation |= matches!(self.state, Parked { .. });
                self.revived = Some((self.state, at.now));
                (Connecting, Restart)
            }
            (Parked { .. }, Discover) if self.cooldown_ends.is_some_and(|end| at.now < end) => {
                return Nothing;
            }
            (Parked { .. }, Timer | Discover) => {
                self.on_probation = true;
                (Connecting, Restart)
            }
            (_, Reconnect { aborts_calls }) => {
                (self.failures, self.on_probation, self.ladder_ends) = (0, false, None);
                (self.proven, self.raced, self.revived) = (false, aborts_calls, None);
                (Connecting, Restart)
            }

            (Connecting, Connected) => {
                if !self.ever_connected {
                    (self.failures, self.on_probation) = (0, false);
                }
                (self.ever_connected, self.proven) = (true, false);
                (self.failed_starts, self.cooldown_ends, self.revived) = (0, None, None);
                (Ready, Enter)
            }
            (Ready | Draining { .. }, Proven) => {
                self.ever_proven = true;
                (self.proven, self.failures) = (true, 0);
                (self.on_probation, self.raced, self.auth_grace_used) = (false, false, false);
                return Nothing;
            }
            (Ready, Excused) => {
                self.excused = true;
                return Nothing;
            }
            (Connecting | Ready, Failed(fault)) => {
                (self.after_failure(fault, at, connection_settings), Restart)
            }

            (_, Demand | Connected | Proven | Excused | Failed(_) | Recycle | Drained | Discover | Timer) => {
                return Nothing;
            }
        };
        self.state = next;
        effect
    }

    fn after_failure(&mut self, fault: Fault, at: Moment, connection_settings: &ConnectionSettings) -> State {
        let retries = &connection_settings.retries;
        let was_ready = self.state == State::Ready;
        let backoff =
            |failures| at.now + at.jitter(doubled(retries.backoff_initial, failures, retries.backoff_max));
        let (is_excused, revived) = (std::mem::take(&mut self.excused), self.revived.take());
        self.revives_from = Some(at.now + fault.revival_pause());
        let retry_after = match fault {
            Fault::Auth if self.proven && !self.auth_grace_used => {
                (self.auth_grace_used, self.failures) = (true, 0);
                return State::Backoff { until: backoff(1) };
            }
            Fault::Auth | Fault::Permanent => return self.park(fault, at, connection_settings),
            Fault::Transient { retry_after: None } if was_ready && (self.proven || is_excused) => {
                return State::Connecting;
            }
            Fault::Transient { retry_after } => at.now + retry_after.unwrap_or_default(),
        };
        // An attempt ahead of the timer uses up no retry, or calls would park the server sooner.
        if let Some((State::Backoff { until }, _)) = revived
            && at.now < until
        {
            return State::Backoff { until: until.max(retry_after) };
        }
        if was_ready && std::mem::take(&mut self.raced) {
            return State::Backoff { until: backoff(1).max(retry_after) };
        }
        self.failures = self.failures.saturating_add(1);
        let until = backoff(self.failures).max(retry_after);
        let is_spent = if self.ever_connected {
            self.failures > retries.reconnect
        } else {
            self.failures > retries.initial || self.ladder_ends.is_some_and(|end| until >= end)
        };
        if is_spent || self.on_probation {
            self.park(fault, at, connection_settings)
        } else {
            State::Backoff { until }
        }
    }

    fn park(&mut self, fault: Fault, at: Moment, connection_settings: &ConnectionSettings) -> State {
        if !self.ever_connected || self.on_probation {
            self.failed_starts = self.failed_starts.saturating_add(1);
            self.cooldown_ends = Some(at.now + doubled(COOLDOWN_INITIAL, self.failed_starts, COOLDOWN_MAX));
        }
        (self.ladder_ends, self.proven) = (None, false);
        let since =
            *self.parked_since.insert(self.parked_since.filter(|_| self.on_probation).unwrap_or(at.now));
        let longest = match fault {
            Fault::TRANSIENT if self.ever_proven => FIRST_PARKED_RETRY.max((at.now - since) / 2),
            _ => Duration::MAX,
        };
        let wait = connection_settings.retries.parked_retry.map(|wait| wait.min(longest));
        State::Parked { until: wait.map(|wait| at.now + at.jitter(wait)) }
    }
}

impl Moment {
    /// From 0.8 to 1.2 times the wait, so that servers which failed together do not retry together.
    fn jitter(self, wait: Duration) -> Duration {
        wait.mul_f64(1.0 + (self.chance - 0.5) * 0.4)
    }
}

/// The `nth` wait of a series that doubles.
fn doubled(first: Duration, nth: u32, cap: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(nth.saturating_sub(1))).min(cap)
}

#[cfg(test)]
mod tests;
