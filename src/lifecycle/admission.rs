//! Which requests may be in flight together.

use crate::catalog::definition::Hints;
use crate::config::Concurrency;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    /// A tool call that overlaps with others of its kind.
    Shared,
    /// A tool call that runs with no other.
    Alone,
    /// Not a tool call, so it waits for none.
    Aside,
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
    aside: usize,
}

impl Turns {
    pub(crate) fn admits(&self, turn: Turn, max_in_flight: usize) -> bool {
        match turn {
            Turn::Shared => self.alone == 0 && self.shared < max_in_flight,
            Turn::Alone => self.alone == 0 && self.shared == 0,
            Turn::Aside => self.aside < max_in_flight,
        }
    }

    pub(crate) fn take(&mut self, turn: Turn) {
        *self.count(turn) += 1;
    }

    pub(crate) fn release(&mut self, turn: Turn) {
        *self.count(turn) = self.count(turn).saturating_sub(1);
    }

    pub(crate) fn taken(&self) -> usize {
        self.shared + self.alone + self.aside
    }

    fn count(&mut self, turn: Turn) -> &mut usize {
        match turn {
            Turn::Shared => &mut self.shared,
            Turn::Alone => &mut self.alone,
            Turn::Aside => &mut self.aside,
        }
    }
}
