//! One home's queue of records, and the thread that writes them. The thread lasts only while there is work, so an idle
//! gateway has no timer and no open database.

use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::database::{self, Database, HistoryError};
use super::dropped::{self, Cause, Counter};
use super::record::Record;
use crate::config::HistorySettings;
use crate::util::sync::lock;

/// A batch is written this long after its first record, or as soon as it is full.
const BATCH_TIME: Duration = Duration::from_millis(250);
const FULL_BATCH: usize = 2048;

/// Records beyond this much memory are dropped.
const MAX_QUEUED_BYTES: usize = 8 << 20;

const LINGER: Duration = Duration::from_secs(2);
const FLUSH_WAIT: Duration = Duration::from_millis(1500);

/// SQLite does not wait for every kind of lock by itself.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Writer {
    first_settings: Arc<HistorySettings>,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// Only the thread uses it, but it outlives the thread.
    losses: Mutex<Losses>,
}

struct Queue {
    records: Vec<Record>,
    /// Of those, and of the ones that the thread has taken and not yet written.
    bytes: usize,
    /// How many found no room.
    refused: u64,
    /// Those that came with the latest record.
    settings: Arc<HistorySettings>,
    has_thread: bool,
    /// Somebody waits for the thread to end.
    is_flushing: bool,
}

#[derive(Default)]
struct Losses {
    counter: Counter,
    /// Why the last attempt failed.
    cause: Option<Cause>,
    /// Why records were last lost for good.
    reported: Option<Cause>,
}

impl Writer {
    pub(super) fn new(settings: Arc<HistorySettings>) -> Arc<Self> {
        let queue = Queue {
            records: Vec::new(),
            bytes: 0,
            refused: 0,
            settings: settings.clone(),
            has_thread: false,
            is_flushing: false,
        };
        let (changed, losses) = Default::default();
        Arc::new(Self { first_settings: settings, queue: queue.into(), changed, losses })
    }

    pub(super) fn home(&self) -> &Path {
        &self.first_settings.home
    }

    pub(super) fn add(self: &Arc<Self>, settings: &Arc<HistorySettings>, record: Record) {
        let (mut queue, size) = (lock(&self.queue), record.size());
        let was_due = (queue.has_work(), queue.is_full());
        if !Arc::ptr_eq(&queue.settings, settings) {
            queue.settings = settings.clone();
        }
        if queue.bytes + size > MAX_QUEUED_BYTES {
            queue.refused += 1;
        } else {
            queue.records.push(record);
            queue.bytes += size;
        }
        if !queue.has_thread {
            let this = self.clone();
            queue.has_thread =
                thread::Builder::new().name("mcp-history".into()).spawn(move || this.run()).is_ok();
        } else if was_due != (queue.has_work(), queue.is_full()) {
            self.changed.notify_all();
        }
    }

    /// Waits until all is written and the database is closed, or for long enough.
    pub(super) fn flush(&self) {
        let mut queue = lock(&self.queue);
        queue.is_flushing = true;
        self.changed.notify_all();
        self.wait(queue, FLUSH_WAIT, |queue| !queue.has_thread).is_flushing = false;
    }

    fn run(&self) {
        self.first_settings.max_age.inspect(|&age| dropped::forget(self.home(), age));
        loop {
            let mut database = None;
            while self.await_batch() {
                self.write_queued(&mut database);
            }
            drop(database);
            let mut queue = lock(&self.queue);
            if !queue.has_work() {
                queue.has_thread = false;
                return self.changed.notify_all();
            }
        }
    }

    /// Says whether there is one.
    fn await_batch(&self) -> bool {
        let queue = self.wait(lock(&self.queue), LINGER, |queue| queue.has_work() || queue.is_flushing);
        queue.has_work()
            && self.wait(queue, BATCH_TIME, |queue| queue.is_full() || queue.is_flushing).has_work()
    }

    /// While the database is locked, the batch is kept and grows.
    fn write_queued(&self, database: &mut Option<Database>) {
        let mut batch = Vec::new();
        loop {
            let mut queue = lock(&self.queue);
            let (mut records, refused) = (take(&mut queue.records), take(&mut queue.refused));
            let (bytes, settings) = (queue.bytes, queue.settings.clone());
            drop(queue);
            records.iter_mut().for_each(Record::mask);
            batch.append(&mut records);

            let outcome = self.write(database, &batch, &settings);
            let is_locked = outcome.as_ref().is_err_and(|error| error.cause() == Cause::Locked);
            let has_excess = matches!(outcome, Ok(true));
            self.count_losses(outcome.err(), batch.len() as u64, refused);
            if !is_locked {
                batch.clear();
                lock(&self.queue).bytes -= bytes;
            }
            if !is_locked && !has_excess {
                return;
            }
            thread::sleep(RETRY_PAUSE);
        }
    }

    /// A database that has failed is opened anew next time.
    fn write(
        &self,
        database: &mut Option<Database>,
        batch: &[Record],
        settings: &HistorySettings,
    ) -> Result<bool, HistoryError> {
        let mut attempt = || {
            // If it has been deleted, what we wrote would reach nobody.
            let open = database.take().filter(|_| database::file(self.home()).exists());
            let mut open = open.map_or_else(|| Database::open(self.home()), Ok)?;
            open.write(batch, settings).inspect(|_| *database = Some(open))
        };
        match attempt() {
            Err(error) if error.cause() == Cause::Damaged => {
                database::replace_damaged(self.home()).and_then(|()| attempt())
            }
            outcome => outcome,
        }
    }

    fn count_losses(&self, error: Option<HistoryError>, batch: u64, refused: u64) {
        let (mut losses, cause) = (lock(&self.losses), error.as_ref().map(HistoryError::cause));
        let (lost, waiting) = match cause {
            None => (refused, 0),
            Some(Cause::Locked) => (refused, batch),
            Some(_) => (refused + batch, 0),
        };
        let cause_before = std::mem::replace(&mut losses.cause, cause);
        if lost + waiting == 0 && cause_before != Some(Cause::Locked) {
            return;
        }
        let cause = cause.or(cause_before).unwrap_or(Cause::Flood);
        if lost > 0 && losses.reported.replace(cause) != Some(cause) {
            let detail = error.map(|error| format!(" ({error})")).unwrap_or_default();
            tracing::warn!("the history is dropping records, because {}{detail}", cause.reason());
        }
        let shown = if waiting > 0 { cause } else { losses.reported.unwrap_or(cause) };
        losses.counter.update(self.home(), lost, waiting, shown);
    }

    fn wait<'a>(
        &self,
        queue: MutexGuard<'a, Queue>,
        limit: Duration,
        is_over: impl Fn(&Queue) -> bool,
    ) -> MutexGuard<'a, Queue> {
        let waited = self.changed.wait_timeout_while(queue, limit, |queue| !is_over(queue));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Queue {
    fn has_work(&self) -> bool {
        !self.records.is_empty() || self.refused > 0
    }

    fn is_full(&self) -> bool {
        self.records.len() >= FULL_BATCH || self.bytes >= MAX_QUEUED_BYTES / 4
    }
}
