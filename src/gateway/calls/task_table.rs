//! The tasks of one service, and so of one agent. No other can name them.

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::task::Task;
use crate::util::sync::lock;

pub(crate) const MAX_TASKS: usize = 4096;
const MAX_RESULT_BYTES: usize = 256 << 20;

/// The oldest first.
#[derive(Default)]
pub(crate) struct TaskTable(Mutex<IndexMap<String, Entry>>);

struct Entry {
    task: Arc<Task>,
    is_looked_at: bool,
    _kept: DropGuard,
}

impl TaskTable {
    /// Only a task that has ended makes room for another.
    pub(crate) fn has_room(&self) -> bool {
        let entries = lock(&self.0);
        entries.len() < MAX_TASKS || entries.values().any(|entry| entry.task.has_ended())
    }

    /// `forgotten` is cancelled when the task leaves the table.
    pub(crate) fn add(&self, task: Arc<Task>, forgotten: CancellationToken) {
        let id = task.id.clone();
        lock(&self.0).insert(id.clone(), Entry { task, is_looked_at: false, _kept: forgotten.drop_guard() });
        self.trim(&id);
    }

    /// Forgets the oldest tasks that have ended, other than this one, until the rest are within the limits.
    pub(crate) fn trim(&self, spared: &str) {
        let mut entries = lock(&self.0);
        let (mut count, mut bytes) =
            (entries.len(), entries.values().map(|entry| entry.task.size()).sum::<usize>());
        entries.retain(|id, Entry { task, .. }| {
            let goes = (count > MAX_TASKS || bytes > MAX_RESULT_BYTES) && task.has_ended() && id != spared;
            if goes {
                (count, bytes) = (count - 1, bytes.saturating_sub(task.size()));
            }
            !goes
        });
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<Task>> {
        let mut entries = lock(&self.0);
        let entry = entries.get_mut(id)?;
        entry.is_looked_at = true;
        Some(entry.task.clone())
    }

    /// Whether a client has named the task since this was last asked.
    pub(crate) fn take_looked_at(&self, id: &str) -> bool {
        lock(&self.0).get_mut(id).is_some_and(|entry| std::mem::take(&mut entry.is_looked_at))
    }

    pub(crate) fn of_conversation(&self, conversation: u64) -> Vec<Arc<Task>> {
        let entries = lock(&self.0);
        entries
            .values()
            .map(|entry| &entry.task)
            .filter(|task| task.conversation == conversation)
            .cloned()
            .collect()
    }

    pub(crate) fn remove(&self, id: &str) {
        lock(&self.0).shift_remove(id);
    }
}
