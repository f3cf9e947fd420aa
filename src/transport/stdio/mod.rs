//! A server that is a child process, spoken to over its standard streams.

mod command;
mod driver;
pub mod log;
mod malware;
#[cfg_attr(
    not(all(
        feature = "sandbox",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_sandbox.rs"
)]
mod sandbox;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::driver::Driver;
use self::log::ServerLog;
use self::malware::Check;
pub(crate) use self::malware::Verdicts;
use self::sandbox::Confinement;
use super::room::RoomAnnouncer;
use super::{Delivery, Teardown, Transport, TransportEvent};
use crate::api::failure::Failure;
use crate::auth::Secrets;
use crate::config::{Endpoint, StdioLaunch};
use crate::protocol::frame::Frame;
use crate::protocol::outbox::{Outbox, Receipt};
use crate::sys::pipe::Gauge;
pub(crate) use crate::sys::watchdog::Watchdog;
use crate::util::budget::{MemoryBudget, Pool};
use crate::util::offload::off_thread;
use crate::util::task::spawn_guarded;

pub(crate) fn connect(
    endpoint: &Endpoint,
    launch: &StdioLaunch,
    watchdog: &Arc<Watchdog>,
    verdicts: &Verdicts,
    budget: &MemoryBudget,
    events: mpsc::Sender<TransportEvent>,
) -> Box<dyn Transport> {
    let shared = Rc::new_cyclic(|shared: &Weak<Shared>| Shared {
        outbox: Outbox::default(),
        replies: budget.replies.for_new_peer(),
        room: RoomAnnouncer::default(),
        log: ServerLog::new(endpoint),
        confinement: launch.sandbox.clone().map(|sandbox| {
            let shared = shared.clone();
            Confinement::new(endpoint, sandbox, move |line| {
                shared.upgrade().map_or((), |it| it.log.note(line))
            })
        }),
        pid: Cell::new(None),
        stdin: RefCell::new(None),
        abort_cause: RefCell::new(None),
        aborted: CancellationToken::new(),
    });
    let (dropped, teardown) = (CancellationToken::new(), Teardown::default());
    let driver =
        Driver { shared: shared.clone(), events, limit: endpoint.max_message_size, dropped: dropped.clone() };
    let (mut launch, child_environment, watchdog) =
        (launch.clone(), endpoint.child_environment.clone(), watchdog.clone());
    launch.cwd = launch.cwd.or_else(|| Some(endpoint.server.share_group.as_ref()?.directory.clone()));
    let (running, after_panic) = (teardown.guard(), driver.clone());
    let (endpoint, verdicts) = (endpoint.clone(), verdicts.clone());
    let life = async move {
        let spawned = async {
            let launch = driver.before_start(Secrets::of(&endpoint)).await??.local(launch);
            driver.screen(Check::of(&endpoint, &launch, &verdicts)).await?;
            if let Some(confinement) = &driver.shared.confinement {
                return driver.before_start(confinement.start(launch, watchdog)).await?;
            }
            off_thread(move || command::spawn(command::build(&launch, &child_environment)?, watchdog)).await
        };
        let spawned = spawned.await;
        driver.run(spawned).await;
        drop(running);
    };
    spawn_guarded("a stdio transport", life, async move || {
        after_panic.report(after_panic.shared.panicked()).await
    });
    Box::new(Stdio { shared, teardown, _on_drop: dropped.drop_guard() })
}

/// What the handle and the driver both see.
struct Shared {
    outbox: Outbox,
    replies: Pool,
    room: RoomAnnouncer,
    log: ServerLog,
    confinement: Option<Confinement>,
    pid: Cell<Option<u32>>,
    stdin: RefCell<Option<Gauge>>,
    /// Why we are cutting the server off.
    abort_cause: RefCell<Option<Failure>>,
    aborted: CancellationToken,
}

impl Shared {
    fn abort(&self, why: Failure) {
        self.abort_cause.borrow_mut().get_or_insert(why);
        self.aborted.cancel();
    }

    fn explain(&self, failure: Failure) -> Failure {
        self.log.explain(self.confinement.iter().fold(failure, |failure, it| it.explain(failure)))
    }

    /// The count of written bytes may be off now, so every frame counts as read.
    fn panicked(&self) -> Failure {
        self.stdin.take();
        self.abort(Failure::after_panic());
        Failure::after_panic()
    }
}

struct Stdio {
    shared: Rc<Shared>,
    teardown: Teardown,
    _on_drop: DropGuard,
}

impl Transport for Stdio {
    fn send(&self, frame: Frame) -> Receipt {
        self.shared.room.push(&self.shared.outbox, &frame)
    }

    fn has_room(&self) -> bool {
        self.shared.abort_cause.borrow().is_none() && self.shared.outbox.has_room()
    }

    fn lacks_memory(&self) -> bool {
        self.shared.replies.holds_up_peer()
    }

    fn delivery(&self, Receipt(end): Receipt) -> Delivery {
        let Some(unread) = self.shared.stdin.borrow().as_ref().map(Gauge::unread) else {
            return Delivery::Read;
        };
        match self.shared.outbox.written().saturating_sub(unread.bytes) {
            read if read >= end => Delivery::Read,
            _ if unread.is_final => Delivery::Never,
            _ => Delivery::Unread,
        }
    }

    fn abort(&self, why: Failure) {
        self.shared.abort(why);
    }

    fn explain(&self, failure: Failure) -> Failure {
        self.shared.explain(failure)
    }

    fn pid(&self) -> Option<u32> {
        self.shared.pid.get()
    }

    fn teardown(&self) -> Teardown {
        self.teardown.clone()
    }
}
