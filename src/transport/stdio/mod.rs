//! A server that is a child process, spoken to over its standard streams.

mod command;
mod driver;
pub mod log;
mod malware;
mod process;
mod watchdog;

use std::cell::{Cell, RefCell};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::driver::Driver;
use self::log::ServerLog;
use self::malware::Check;
pub use self::malware::Verdicts;
use self::process::Process;
pub use self::watchdog::Watchdog;
use super::{Delivery, Teardown, Transport, TransportEvent};
use crate::config::{Endpoint, StdioLaunch};
use crate::host::failure::Failure;
use crate::protocol::frame::Frame;
use crate::protocol::off_thread;
use crate::protocol::outbox::{Outbox, Receipt};
use crate::task::spawn_guarded;

pub fn connect(
    endpoint: &Endpoint,
    launch: &StdioLaunch,
    watchdog: &Arc<Watchdog>,
    verdicts: &Verdicts,
    events: mpsc::Sender<TransportEvent>,
) -> Box<dyn Transport> {
    let shared = Rc::new(Shared {
        outbox: Outbox::default(),
        filled_up: Notify::new(),
        log: ServerLog::new(endpoint),
        pid: Cell::new(None),
        stdin: RefCell::new(None),
        verdict: RefCell::new(None),
        aborted: CancellationToken::new(),
    });
    let (dropped, teardown) = (CancellationToken::new(), Teardown::default());
    let driver =
        Driver { shared: shared.clone(), events, limit: endpoint.max_message_size, dropped: dropped.clone() };
    let check = Check::of(endpoint, launch, verdicts);
    let (mut launch, surroundings, watchdog) =
        (launch.clone(), endpoint.surroundings.clone(), watchdog.clone());
    launch.cwd = launch.cwd.or_else(|| Some(endpoint.server.circle.as_ref()?.directory.clone()));
    let spawn = move || Process::spawn(command::build(&launch, &surroundings)?, watchdog);
    let (running, after_panic) = (teardown.guard(), driver.clone());
    let life = async move {
        match driver.screen(check).await {
            Ok(()) => driver.run(off_thread(spawn).await).await,
            Err(failure) => driver.run(Err(failure)).await,
        }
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
    filled_up: Notify,
    log: ServerLog,
    pid: Cell<Option<u32>>,
    /// A second descriptor for the child's input, to ask the kernel how much of it is unread.
    stdin: RefCell<Option<OwnedFd>>,
    /// Why we are cutting the server off.
    verdict: RefCell<Option<Failure>>,
    aborted: CancellationToken,
}

impl Shared {
    fn abort(&self, why: Failure) {
        self.verdict.borrow_mut().get_or_insert(why);
        self.aborted.cancel();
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
        let receipt = self.shared.outbox.push(&frame);
        if !self.shared.outbox.has_room() {
            self.shared.filled_up.notify_one();
        }
        receipt
    }

    fn has_room(&self) -> bool {
        self.shared.verdict.borrow().is_none() && self.shared.outbox.has_room()
    }

    fn delivery(&self, Receipt(end): Receipt) -> Delivery {
        let stdin = self.shared.stdin.borrow();
        let Some(stdin) = stdin.as_ref() else { return Delivery::Read };
        // In this order: once the readers are gone, the count can no longer change.
        let is_abandoned = has_no_reader(stdin);
        // Where the kernel does not count for a pipe's writing end, all of it is taken as read.
        let unread = rustix::io::ioctl_fionread(stdin).unwrap_or(0);
        match self.shared.outbox.written().saturating_sub(unread) {
            read if read >= end => Delivery::Read,
            _ if is_abandoned => Delivery::Never,
            _ => Delivery::Unread,
        }
    }

    fn abort(&self, why: Failure) {
        self.shared.abort(why);
    }

    fn explain(&self, failure: Failure) -> Failure {
        self.shared.log.explain(failure)
    }

    fn pid(&self) -> Option<u32> {
        self.shared.pid.get()
    }

    fn teardown(&self) -> Teardown {
        self.teardown.clone()
    }
}

fn has_no_reader(pipe: &OwnedFd) -> bool {
    let mut watched = [PollFd::new(pipe, PollFlags::OUT)];
    rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched.iter().any(|pipe| pipe.revents().intersects(PollFlags::ERR | PollFlags::HUP))
}
