//! A home's record of calls, of servers' states and of their tools, which all its gateways write.
//!
//! A call only adds a record to a queue. `writer` has the thread that empties it, and `reader` the queries.

#[cfg(feature = "cli")]
pub mod activity;
#[cfg(feature = "cli")]
mod blocks;
mod contents;
mod database;
mod dropped;
mod insert;
#[cfg(feature = "cli")]
pub mod latest;
#[cfg(feature = "cli")]
mod mark;
#[cfg(feature = "cli")]
pub mod reader;
mod record;
#[cfg(feature = "cli")]
pub mod stats;
mod summary;
mod writer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use self::database::{HistoryError, clear, file};
pub use self::dropped::{Cause, Dropped, dropped};
use self::record::Record;
use self::writer::Writer;
use super::{CallRecord, Observer, StateChange};
use crate::catalog::listing::Listing;
use crate::config::{Endpoint, HistorySettings};
use crate::util::sync::lock;

/// Has a writer for each home, since the scopes of a hub may be of several profiles.
pub(crate) struct Recorder {
    writers: Mutex<Vec<Arc<Writer>>>,
    records_states: bool,
}

impl Recorder {
    pub(crate) fn new(records_states: bool) -> Self {
        Self { writers: Mutex::default(), records_states }
    }

    fn add(&self, settings: Option<&Arc<HistorySettings>>, record: impl FnOnce() -> Record) {
        let Some(settings) = settings else { return };
        let (record, mut writers) = (record(), lock(&self.writers));
        let writer = match writers.iter().position(|it| it.home().as_os_str() == settings.home.as_os_str()) {
            Some(known) => &writers[known],
            None => writers.push_mut(Writer::new(settings.clone())),
        };
        writer.add(settings, record);
    }
}

impl Observer for Recorder {
    fn call_ended(&self, call: &CallRecord, outcome: &'static str, took: Duration) {
        // Such a call is made anew, and is recorded then.
        if outcome != "input_required" {
            self.add(call.history.as_ref(), || Record::of_call(call, outcome, took));
        }
    }

    fn server_changed(&self, change: &StateChange<'_>) {
        self.add(change.endpoint.history.as_ref().filter(|_| self.records_states), || {
            Record::of_state(change)
        });
    }

    fn tools_listed(&self, endpoint: &Endpoint, listing: &Arc<Listing>) {
        self.add(endpoint.history.as_ref(), || Record::of_tools(endpoint, listing));
    }

    fn flush(&self) {
        let writers = lock(&self.writers).clone();
        writers.iter().for_each(|writer| writer.flush());
    }
}
