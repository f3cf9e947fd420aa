//! Keeps the thread from sleeping between messages that follow each other closely.
//!
//! To be woken takes a tenth of so short a wait, or more. Slower traffic, such as any agent's, never starts it.

use std::time::{Duration, Instant};

/// As long as KVM lets an idle processor poll.
const SHORT_WAIT: Duration = Duration::from_micros(200);

/// How many short waits in a row show that the next will be one. A reply soon after a notification shows nothing.
const IN_A_ROW: u8 = 4;

/// A busy program that is offered our core keeps it for longer than this, and would do so each time.
const LOST_CORE: Duration = Duration::from_millis(1);
const PAUSE_AFTER_LOST_CORE: Duration = Duration::from_millis(50);

/// For one source of messages.
#[derive(Default)]
pub(crate) struct Poller {
    short_waits: u8,
    paused_until: Option<Instant>,
}

impl Poller {
    pub(crate) async fn wait_for<T>(&mut self, message: impl Future<Output = T>) -> T {
        // Not tokio's clock, which a test may have paused.
        let began = Instant::now();
        let is_worth_it = self.short_waits >= IN_A_ROW && self.paused_until < Some(began);
        let stay_awake = async {
            while began.elapsed() < SHORT_WAIT {
                // Tokio now looks for I/O without sleeping.
                tokio::task::yield_now().await;
                // The process that we wait for may need this very core.
                let offered = Instant::now();
                std::thread::yield_now();
                if offered.elapsed() > LOST_CORE {
                    self.paused_until = Some(offered + PAUSE_AFTER_LOST_CORE);
                }
            }
            std::future::pending().await
        };
        let message = tokio::select! {
            biased;
            message = message => message,
            never = stay_awake, if is_worth_it => never,
        };
        self.short_waits = if began.elapsed() < SHORT_WAIT { self.short_waits.saturating_add(1) } else { 0 };
        message
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::pin::pin;

    use super::*;

    #[tokio::test]
    async fn a_long_wait_is_slept_through_and_ends_the_polling() {
        let mut poller = Poller { short_waits: u8::MAX, paused_until: None };
        let mut count_polls = async || {
            let (mut polls, mut sleep) =
                (0, pin!(async { tokio::time::sleep(Duration::from_millis(50)).await }));
            let message = poll_fn(|task| {
                polls += 1;
                sleep.as_mut().poll(task)
            });
            poller.wait_for(message).await;
            polls
        };
        // A poll takes more than 50 ns, so the limit allows no more.
        assert!((2..4000).contains(&count_polls().await));
        assert_eq!(count_polls().await, 2);
    }
}
