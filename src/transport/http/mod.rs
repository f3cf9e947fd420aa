//! A remote server: Streamable HTTP in both eras, or legacy SSE.
//!
//! Each frame travels in a task of its own. A request that fails costs only its call, unless it shows that
//! the whole link is gone; then the other requests get a moment to finish before the link is reported closed.

mod dialer;
mod events;
mod exchange;
pub mod headers;
mod inbound;
mod opening;
mod quoting;
mod request;
mod sse;
mod streams;
mod verdict;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use reqwest::header::HeaderValue;
use tokio::sync::{Notify, mpsc};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::{Origin, Url};

use self::dialer::Dialer;
use self::headers::Mirrors;
use super::{Delivery, Teardown, Transport, TransportEvent};
use crate::catalog::listing::Listing;
use crate::config::{Endpoint, RemoteLaunch, RemoteTransport};
use crate::host::failure::Failure;
use crate::protocol::era::Revision;
use crate::protocol::frame::{Frame, Id};
use crate::protocol::method;
use crate::protocol::outbox::Receipt;

/// How long other requests may go on once the link is known to be lost.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// How long each step of a teardown may take.
const FAREWELL: Duration = Duration::from_secs(1);

/// How many notifications and responses may be on their way.
const MAX_UNACKNOWLEDGED: usize = 256;

pub fn connect(
    endpoint: &Endpoint,
    launch: &RemoteLaunch,
    speaks_sse: Rc<Cell<bool>>,
    events: mpsc::Sender<TransportEvent>,
) -> Box<dyn Transport> {
    let link = Rc::new(Link {
        endpoint: endpoint.clone(),
        launch: launch.clone(),
        events,
        dialer: OnceCell::new(),
        is_open: CancellationToken::new(),
        greeted: RefCell::new(None),
        speaks_sse,
        sse_endpoint: OnceCell::new(),
        session: RefCell::new(None),
        revision: Cell::new(None),
        has_tried_opening: Cell::new(false),
        listings: Cell::new(0),
        mirrors: RefCell::default(),
        requests: RefCell::default(),
        unacknowledged: Cell::new(0),
        changed: Notify::new(),
        bounced: RefCell::default(),
        pauses: Cell::new(0),
        loss: RefCell::new(None),
        is_lost: CancellationToken::new(),
        is_over: CancellationToken::new(),
    });
    let (dropped, teardown) = (CancellationToken::new(), Teardown::default());
    let (running, driver, stop) = (teardown.guard(), link.clone(), dropped.clone());
    actix_rt::spawn(async move {
        stop.run_until_cancelled(driver.serve()).await;
        stop.cancelled().await;
        driver.say_farewell().await;
        drop(running);
    });
    Box::new(Remote { link, teardown, _on_drop: dropped.drop_guard() })
}

/// What the handle and all its tasks share.
struct Link {
    endpoint: Endpoint,
    launch: RemoteLaunch,
    events: mpsc::Sender<TransportEvent>,
    dialer: OnceCell<Dialer>,
    /// Frames may leave.
    is_open: CancellationToken,
    /// Fires when `notifications/initialized` has arrived, which no later request may overtake.
    greeted: RefCell<Option<CancellationToken>>,

    /// Outlives this link, so that the next one need not find out again.
    speaks_sse: Rc<Cell<bool>>,
    /// Where a legacy SSE server takes messages.
    sse_endpoint: OnceCell<Url>,
    /// The session's id, and the one origin that may see it.
    session: RefCell<Option<(Origin, HeaderValue)>>,
    /// What the handshake agreed on. Stateless requests name their own.
    revision: Cell<Option<Revision>>,
    has_tried_opening: Cell<bool>,
    /// How many times the tools have been listed. Until the first, the link is still connecting.
    listings: Cell<u64>,
    mirrors: RefCell<Mirrors>,

    /// Requests whose exchange is still going on, by id.
    requests: RefCell<HashMap<u64, AbortHandle>>,
    unacknowledged: Cell<usize>,
    /// Wakes [`Link::until`].
    changed: Notify,
    /// Requests that the server provably did not run.
    bounced: RefCell<HashSet<u64>>,
    /// How many `Retry-After` waits are running.
    pauses: Cell<usize>,

    loss: RefCell<Option<Failure>>,
    is_lost: CancellationToken,
    /// Ends every task.
    is_over: CancellationToken,
}

struct Remote {
    link: Rc<Link>,
    teardown: Teardown,
    _on_drop: DropGuard,
}

impl Transport for Remote {
    fn send(&self, frame: Frame) -> Receipt {
        let link = self.link.clone();
        match &frame {
            Frame::Request { id, .. } => {
                let id = id.as_ours().unwrap_or_default();
                let task = self.link.spawn(async move { link.exchange(id, frame).await });
                self.link.requests.borrow_mut().insert(id, task);
                return Receipt(id);
            }
            Frame::Notification { method, params } if *method == method::CANCELLED => {
                let id = params.get("requestId").and_then(Id::read).and_then(|id| id.as_ours());
                id.and_then(|id| link.forget(id)).inspect(AbortHandle::abort);
                // In the stateless era, closing the stream is the cancellation.
                if link.revision.get().is_some() {
                    link.post_later(frame);
                }
            }
            _ => link.post_later(frame),
        }
        Receipt(0)
    }

    fn has_room(&self) -> bool {
        !self.link.is_lost.is_cancelled() && self.link.pauses.get() == 0 && self.takes_responses()
    }

    fn takes_responses(&self) -> bool {
        self.link.unacknowledged.get() < MAX_UNACKNOWLEDGED
    }

    fn delivery(&self, Receipt(id): Receipt) -> Delivery {
        if self.link.bounced.borrow().contains(&id) { Delivery::Never } else { Delivery::Read }
    }

    fn abort(&self, why: Failure) {
        self.link.drop_requests();
        self.link.lose(why);
    }

    fn explain(&self, failure: Failure) -> Failure {
        self.link.masked(failure)
    }

    fn vet(&self, listing: &mut Listing) {
        self.link.listings.update(|count| count + 1);
        self.link.changed.notify_waiters();
        if listing.greeting.revision.is_stateless() {
            self.link.mirrors.replace(Mirrors::vet(listing));
        }
    }

    fn teardown(&self) -> Teardown {
        self.teardown.clone()
    }
}

impl Link {
    fn has_listed(&self) -> bool {
        self.listings.get() > 0
    }

    fn is_sse(&self) -> bool {
        self.sse_endpoint.get().is_some()
    }

    async fn serve(self: &Rc<Self>) {
        match self.open().await {
            Ok(()) => self.is_open.cancel(),
            Err(failure) => {
                self.drop_requests();
                self.lose(failure);
            }
        }
        self.is_lost.cancelled().await;
        // While connecting there is no call to wait for.
        let patience = if self.has_listed() { LAST_REPLIES } else { Duration::ZERO };
        let _ = timeout(patience, self.until(|| self.requests.borrow().is_empty())).await;
        if let Some(failure) = self.loss.take() {
            self.report(TransportEvent::Closed(self.masked(failure))).await;
        }
    }

    async fn open(self: &Rc<Self>) -> Result<(), Failure> {
        let dialer = Dialer::new(&self.endpoint, &self.launch).await?;
        self.dialer.get_or_init(|| dialer);
        if self.launch.transport == RemoteTransport::Sse || self.speaks_sse.take() {
            self.open_sse().await.map_err(|trouble| trouble.failure)?;
        }
        Ok(())
    }

    async fn say_farewell(&self) {
        self.drop_requests();
        let _ = timeout(FAREWELL, self.until(|| self.unacknowledged.get() == 0)).await;
        self.is_over.cancel();
        if self.session.borrow().is_some() && !self.is_lost.is_cancelled() {
            let _ = timeout(FAREWELL, self.end_session()).await;
        }
        if let Some(dialer) = self.dialer.get() {
            dialer.authorizer.settled().await;
        }
    }

    /// Runs a task that ends with the link.
    fn spawn(&self, task: impl Future<Output = ()> + 'static) -> AbortHandle {
        let is_over = self.is_over.clone();
        actix_rt::spawn(async move { is_over.run_until_cancelled(task).await }).abort_handle()
    }

    fn post_later(self: Rc<Self>, frame: Frame) {
        let is_greeting =
            matches!(&frame, Frame::Notification { method, .. } if *method == method::INITIALIZED);
        let greeted = is_greeting.then(|| self.greeted.borrow_mut().insert(CancellationToken::new()).clone());
        self.unacknowledged.update(|count| count + 1);
        self.clone().spawn(async move {
            self.post(&frame).await;
            if let Some(greeted) = greeted {
                self.listen_in_background().await;
                greeted.cancel();
            }
            if self.unacknowledged.replace(self.unacknowledged.get() - 1) == MAX_UNACKNOWLEDGED {
                self.report(TransportEvent::Room).await;
            }
            self.changed.notify_waiters();
        });
    }

    /// Holds calls back for as long as the server asked.
    fn pause(self: &Rc<Self>, wait: Duration) {
        self.pauses.update(|count| count + 1);
        let link = self.clone();
        self.spawn(async move {
            sleep(wait).await;
            link.pauses.update(|count| count - 1);
            link.report(TransportEvent::Room).await;
        });
    }

    fn forget(&self, id: u64) -> Option<AbortHandle> {
        self.changed.notify_waiters();
        self.requests.borrow_mut().remove(&id)
    }

    fn drop_requests(&self) {
        self.requests.take().values().for_each(AbortHandle::abort);
        self.changed.notify_waiters();
    }

    /// Stops new calls, and has the link reported as closed.
    fn lose(&self, failure: Failure) {
        if !self.is_lost.is_cancelled() {
            self.loss.replace(Some(failure));
            self.is_lost.cancel();
        }
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.changed.notified().await;
        }
    }

    async fn report(&self, event: TransportEvent) {
        let _ = self.events.send(event).await;
    }
}
