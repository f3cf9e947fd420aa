//! Which instance of each server a client has used, and whether that one has been lost.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::util::sync::lock;

/// One process of a server, or one session with a remote one.
#[derive(Clone, Default)]
pub(crate) struct Instance(Arc<AtomicBool>);

impl Instance {
    /// It has ended by a failure, and not because anybody wanted it to.
    pub(crate) fn mark_lost(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// One client's record, by server name.
#[derive(Default)]
pub(crate) struct Usage(Mutex<HashMap<Arc<str>, Record>>);

struct Record {
    instance: Instance,
    changes: UsageChanges,
}

/// What has not been taken from a record yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct UsageChanges {
    pub is_first_use: bool,
    /// An instance that the client had used was lost, and the client has since reached another.
    pub has_lost_state: bool,
}

impl Usage {
    pub(crate) fn record(&self, server: &Arc<str>, instance: &Instance) {
        let mut records = lock(&self.0);
        match records.get_mut(server) {
            Some(record) if Arc::ptr_eq(&record.instance.0, &instance.0) => {}
            Some(record) => {
                let before = std::mem::replace(&mut record.instance, instance.clone());
                record.changes.has_lost_state |= before.0.load(Ordering::Relaxed);
            }
            None => {
                let changes = UsageChanges { is_first_use: true, has_lost_state: false };
                records.insert(server.clone(), Record { instance: instance.clone(), changes });
            }
        }
    }

    /// The client had used an instance that was lost with another process of ours.
    pub(crate) fn record_lost(&self, server: Arc<str>) {
        let instance = Instance::default();
        instance.mark_lost();
        lock(&self.0).entry(server).or_insert(Record { instance, changes: UsageChanges::default() });
    }

    /// A loss stays in the record unless the gateway `can_report` it to the client now.
    pub(crate) fn take_changes(&self, server: &str, can_report: bool) -> UsageChanges {
        let mut records = lock(&self.0);
        let Some(Record { changes, .. }) = records.get_mut(server) else { return UsageChanges::default() };
        UsageChanges {
            is_first_use: std::mem::take(&mut changes.is_first_use),
            has_lost_state: can_report && std::mem::take(&mut changes.has_lost_state),
        }
    }
}
