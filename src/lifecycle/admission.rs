//! Which requests may be in flight together.

use std::time::Duration;

use crate::catalog::definition::Hints;
use crate::config::Concurrency;

/// How long a read waits for writes, so that it usually sees those that came before it.
pub(crate) const READ_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    /// A tool call that overlaps with others of its kind.
    Shared,
    /// A tool call that runs with no other.
    Alone,
    /// A shared call that has waited long enough. It overlaps with any other, and holds up none.
    Late,
    /// Not a tool call, so it waits for none.
    Aside,
    /// A call that has become a task. It is only polled, and holds up none.
    Task,
}

impl Turn {
    pub(crate) fn of_tool(concurrency: Concurrency, hints: Hints) -> Self {
        match concurrency {
            Concurrency::All => Self::Shared,
            Concurrency::ReadsOnly if hints.read_only => Self::Shared,
            Concurrency::ReadsOnly | Concurrency::OneAtATime => Self::Alone,
        }
    }
}

/// The turns that are taken.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Turns {
    shared: usize,
    alone: usize,
    late: usize,
    aside: usize,
    tasks: usize,
}

impl Turns {
    pub(crate) fn admits(&self, turn: Turn, max_in_flight: usize) -> bool {
        let has_room = self.shared + self.alone + self.late < max_in_flight;
        match turn {
            Turn::Shared => has_room && self.alone == 0,
            Turn::Alone => has_room && self.alone == 0 && self.shared == 0,
            Turn::Late => has_room,
            Turn::Aside => self.aside < max_in_flight,
            Turn::Task => true,
        }
    }

    pub(crate) fn take(&mut self, turn: Turn) {
        *self.count(turn) += 1;
    }

    pub(crate) fn release(&mut self, turn: Turn) {
        *self.count(turn) = self.count(turn).saturating_sub(1);
    }

    pub(crate) fn taken(&self) -> usize {
        self.shared + self.alone + self.late + self.aside + self.tasks
    }

    fn count(&mut self, turn: Turn) -> &mut usize {
        match turn {
            Turn::Shared => &mut self.shared,
            Turn::Alone => &mut self.alone,
            Turn::Late => &mut self.late,
            Turn::Aside => &mut self.aside,
            Turn::Task => &mut self.tasks,
        }
    }
}
