//! One home's queue of records, and the thread that writes them. The thread lasts only while there is work, so an idle
//! gateway has no timer and no open database.

use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::database::{self, Database, HistoryError, Prepared};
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
    /// Counts of all records so far, by which a flush knows when it is done.
    added: u64,
    settled: u64,
    awaited: u64,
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
            added: 0,
            settled: 0,
            awaited: 0,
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
            (queue.bytes, queue.added) = (queue.bytes + size, queue.added + 1);
        }
        if !queue.has_thread {
            let this = self.clone();
            queue.has_thread =
                thread::Builder::new().name("mcp-history".into()).spawn(move || this.run()).is_ok();
        } else if was_due != (queue.has_work(), queue.is_full()) {
            self.changed.notify_all();
        }
    }

    /// Waits for what has been added so far to be written, or to be given up.
    pub(super) fn flush(&self) {
        let mut queue = lock(&self.queue);
        let awaited = queue.added;
        queue.awaited = awaited;
        self.changed.notify_all();
        drop(self.wait(queue, FLUSH_WAIT, |queue| queue.settled >= awaited));
    }

    fn run(&self) {
        let (mut database, mut batch, mut has_excess) = (None, Vec::<Prepared>::new(), false);
        self.first_settings.max_age.inspect(|&age| dropped::forget(self.home(), age));
        loop {
            let mut queue = lock(&self.queue);
            if batch.is_empty() && !has_excess {
                queue = self.wait(queue, LINGER, Queue::has_work);
                if !queue.has_work() {
                    return queue.has_thread = false;
                }
                queue =
                    self.wait(queue, BATCH_TIME, |queue| queue.is_full() || queue.awaited > queue.settled);
            }
            let (records, refused, settings) =
                (take(&mut queue.records), take(&mut queue.refused), queue.settings.clone());
            drop(queue);

            batch.extend(records.into_iter().map(prepare));
            let outcome = self.write(&mut database, &batch, &settings);
            has_excess = matches!(outcome, Ok(true));
            let is_locked = outcome.as_ref().is_err_and(|error| error.cause() == Cause::Locked);
            self.count_losses(outcome.err(), batch.len() as u64, refused);
            if !is_locked {
                self.settle(take(&mut batch));
            }
            if is_locked || has_excess {
                thread::sleep(RETRY_PAUSE);
            }
        }
    }

    /// A database that has failed is opened anew next time.
    fn write(
        &self,
        database: &mut Option<Database>,
        batch: &[Prepared],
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

    fn settle(&self, batch: Vec<Prepared>) {
        let (count, bytes) =
            (batch.len() as u64, batch.into_iter().map(|(record, _)| record.size()).sum::<usize>());
        let mut queue = lock(&self.queue);
        (queue.bytes, queue.settled) = (queue.bytes - bytes, queue.settled + count);
        self.changed.notify_all();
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

/// Masking is slow, and is done before the database is locked.
fn prepare(record: Record) -> Prepared {
    let masked = match &record {
        Record::Call(call) => call.contents.as_ref().map(|contents| Box::new(contents.masked())),
        _ => None,
    };
    (record, masked)
}
