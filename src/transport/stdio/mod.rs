//! A server that is a child process, spoken to over its standard streams.

mod command;
pub mod log;
mod malware;
mod process;
mod watchdog;

use std::cell::{Cell, RefCell};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::net::unix::pipe;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};
use tokio_util::codec::FramedRead;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::log::ServerLog;
use self::malware::Check;
pub use self::malware::Verdicts;
use self::process::{Pipes, Process};
pub use self::watchdog::Watchdog;
use super::{Delivery, Endpoint, Teardown, Transport, TransportEvent};
use crate::config::StdioLaunch;
use crate::host::failure::Failure;
use crate::protocol::codec::{Line, Lines};
use crate::protocol::decode::{Flaw, Incoming};
use crate::protocol::frame::Frame;
use crate::protocol::off_thread;
use crate::protocol::outbox::{Outbox, Receipt};

/// How long a line may go on after it has passed the size limit.
const OVERFLOW_PATIENCE: Duration = Duration::from_secs(2);

/// How long output is still read after the server has exited, should a grandchild keep the pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(100);

/// How long the exit status is waited for after a pipe has closed.
const EXIT_PATIENCE: Duration = Duration::from_millis(500);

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
    let running = teardown.guard();
    actix_rt::spawn(async move {
        match driver.screen(check).await {
            Ok(()) => driver.run(off_thread(spawn).await).await,
            Err(failure) => driver.run(Err(failure)).await,
        }
        drop(running);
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

/// Owns the process. It runs outside the actor's context, so that a restart cannot cut a teardown short.
struct Driver {
    shared: Rc<Shared>,
    events: mpsc::Sender<TransportEvent>,
    limit: usize,
    dropped: CancellationToken,
}

impl Driver {
    /// A server that turns out to be malware after it has started is cut off.
    async fn screen(&self, check: Option<Check>) -> Result<(), Failure> {
        let Some(check) = check else { return Ok(()) };
        let shared = Rc::downgrade(&self.shared);
        // A task of its own, so that the verdict is kept even if this attempt is given up.
        let check =
            actix_rt::spawn(check.run(move |block| shared.upgrade().map_or((), |it| it.abort(block))));
        let judgement = self.dropped.run_until_cancelled(check).await;
        judgement.ok_or_else(|| Failure::transient("it was stopped before it started"))?.unwrap_or(Ok(()))
    }

    async fn run(self, spawned: Result<(Process, Pipes), Failure>) {
        let log = &self.shared.log;
        let (process, Pipes { mut stdin, mut stdout, stderr }) = match spawned {
            Ok(spawned) => spawned,
            Err(failure) => return self.report(log.redact(failure)).await,
        };
        self.shared.pid.set(Some(process.id()));
        self.shared.stdin.replace(stdin.as_fd().try_clone_to_owned().ok());

        let life = async {
            let serve = async {
                let failure = self.serve(&process, &mut stdin, &mut stdout).await;
                log.note(&failure.message);
                self.report(log.explain(failure)).await;
                std::future::pending::<()>().await;
            };
            self.dropped.run_until_cancelled(serve).await;
            drop((stdin, self.shared.stdin.take()));
            // A server that is blocked on a full pipe could not stop politely.
            let discard = async {
                let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
                std::future::pending().await
            };
            tokio::select! { () = process.stop() => {}, () = discard => {} }
            log.stderr_ended(LAST_OUTPUT).await;
        };
        log.record(stderr, life).await;
    }

    async fn report(&self, failure: Failure) {
        let _ = self.events.send(TransportEvent::Closed(failure)).await;
    }

    /// Carries frames both ways until the server is lost, and says how.
    async fn serve(
        &self,
        process: &Process,
        stdin: &mut pipe::Sender,
        stdout: &mut pipe::Receiver,
    ) -> Failure {
        let is_over = CancellationToken::new();
        let mut read = pin!(self.read(stdout, &is_over));
        let symptom = tokio::select! {
            biased;
            symptom = &mut read => Ok(symptom),
            _ = self.shared.outbox.drain_into(stdin) => Err("it closed its input"),
            never = self.announce_room() => match never {},
            _ = process.exit() => Err("it exited"),
            () = self.shared.aborted.cancelled() => Err("it was cut off"),
        };
        if let Ok(Err(verdict)) = &symptom {
            self.shared.verdict.replace(Some(verdict.clone()));
        }
        let verdict = self.shared.verdict.borrow().clone();
        if verdict.is_some() {
            process.cut_off().await;
        }
        // Replies that were written just before the end still count.
        if symptom.is_err() {
            is_over.cancel();
            let _ = timeout(OVERFLOW_PATIENCE, read).await;
        }
        let exit = timeout(EXIT_PATIENCE, process.exit()).await.ok();
        self.shared.log.stderr_ended(LAST_OUTPUT).await;
        let symptom = || symptom.err().unwrap_or("it closed its output").to_owned();
        verdict.unwrap_or_else(|| Failure::transient(exit.unwrap_or_else(symptom)))
    }

    /// Ends at the end of the output, or with an error if a line has no end.
    async fn read(&self, stdout: &mut pipe::Receiver, is_over: &CancellationToken) -> Result<(), Failure> {
        let mut lines = FramedRead::new(stdout, Lines::new(self.limit));
        let mut last_call = pin!(async {
            is_over.cancelled().await;
            sleep(LAST_OUTPUT).await;
        });
        loop {
            let mut line =
                tokio::select! { biased; line = lines.next() => line, () = &mut last_call => None };
            if matches!(line, Some(Ok(Line::Overflowing))) {
                let flaw = Flaw::TooLarge { limit: self.limit };
                let endless = |_| Failure::transient(format!("it wrote an endless message, {flaw}"));
                line = timeout(OVERFLOW_PATIENCE, lines.next()).await.map_err(endless)?;
            }
            let Some(Ok(line)) = line else { return Ok(()) };
            for incoming in line.decode().await {
                match incoming {
                    Incoming::Junk(text) => self.shared.log.stray_output(&text),
                    heard => drop(self.events.send(TransportEvent::Heard(heard)).await),
                }
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn announce_room(&self) -> std::convert::Infallible {
        loop {
            self.shared.filled_up.notified().await;
            self.shared.outbox.room().await;
            let _ = self.events.send(TransportEvent::Room).await;
        }
    }
}
