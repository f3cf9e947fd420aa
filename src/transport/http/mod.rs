//! A remote server: Streamable HTTP in both eras, or legacy SSE.
//!
//! Each frame travels in a task of its own. A request that fails costs only its call, unless it shows that
//! the whole transport is lost; then the other requests get a moment to finish before it is reported closed.
//!
//! [`HttpSession`], [`InFlight`], [`Tasks`] and [`Sender`] hold the state, and know nothing of the rest.
//! [`Inbound`] uses them to pass on what arrives, [`Streams`] reads event streams into that, and [`Outbound`]
//! sends frames.

mod dialer;
mod events;
mod failure;
pub(crate) mod headers;
mod in_flight;
mod inbound;
mod outbound;
mod quirks;
mod quoting;
mod sender;
mod session;
mod session_check;
mod streams;
mod tasks;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::in_flight::InFlight;
use self::inbound::Inbound;
use self::outbound::Outbound;
pub(crate) use self::quirks::Quirks;
use self::sender::Sender;
use self::session::HttpSession;
use self::streams::Streams;
use self::tasks::Tasks;
use super::{Delivery, Teardown, Transport, TransportEvent};
use crate::api::failure::Failure;
use crate::catalog::listing::Listing;
use crate::config::{Endpoint, RemoteLaunch};
use crate::protocol::frame::Frame;
use crate::protocol::outbox::Receipt;
use crate::util::budget::MemoryBudget;
use crate::util::task::spawn_guarded;

/// How long other requests may go on once the transport is known to be lost.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// How long each step of a teardown may take.
const CLOSING_STEP: Duration = Duration::from_secs(1);

pub(crate) fn connect(
    endpoint: &Endpoint,
    launch: &Arc<RemoteLaunch>,
    quirks: Rc<Quirks>,
    budget: &MemoryBudget,
    events: mpsc::Sender<TransportEvent>,
) -> Box<dyn Transport> {
    let parts = Rc::new(Parts {
        sender: Sender::new(endpoint, launch, budget),
        session: HttpSession::new(quirks),
        in_flight: InFlight::default(),
        tasks: Tasks::new(events),
    });
    let outbound = Rc::new(Outbound::new(parts.clone(), Streams::new(Inbound::new(parts.clone()))));
    let (dropped, teardown) = (CancellationToken::new(), Teardown::default());
    let transport = HttpTransport {
        parts: parts.clone(),
        outbound: outbound.clone(),
        teardown: teardown.clone(),
        _on_drop: dropped.clone().drop_guard(),
    };
    let (running, after_panic) = (teardown.guard(), parts.clone());
    let life = async move {
        dropped.run_until_cancelled(parts.serve(&outbound)).await;
        dropped.cancelled().await;
        Box::pin(parts.close()).await;
        drop(running);
    };
    spawn_guarded("an HTTP transport", life, async move || {
        after_panic.tasks.end();
        after_panic.tasks.report(TransportEvent::Closed(Failure::after_panic())).await;
    });
    Box::new(transport)
}

/// What the handle and all its tasks share.
struct Parts {
    sender: Sender,
    session: HttpSession,
    in_flight: InFlight,
    tasks: Tasks,
}

impl Parts {
    async fn serve(&self, outbound: &Outbound) {
        if let Err(failure) = Box::pin(outbound.open()).await {
            self.abort(failure);
        }
        let failure = self.tasks.loss().await;
        // While connecting there is no call to wait for.
        let limit = if self.session.has_listed() { LAST_REPLIES } else { Duration::ZERO };
        let _ = timeout(limit, self.in_flight.requests_ended()).await;
        self.tasks.report(TransportEvent::Closed(self.sender.masked(failure))).await;
    }

    fn abort(&self, why: Failure) {
        self.in_flight.abort_requests();
        self.tasks.lose(why);
    }

    async fn close(&self) {
        self.in_flight.abort_requests();
        let _ = timeout(CLOSING_STEP, self.in_flight.messages_ended()).await;
        self.tasks.end();
        if self.session.has_id() && !self.tasks.is_lost() {
            let _ = timeout(CLOSING_STEP, self.sender.end_session(&self.session)).await;
        }
        self.sender.login_saved().await;
    }
}

struct HttpTransport {
    parts: Rc<Parts>,
    outbound: Rc<Outbound>,
    teardown: Teardown,
    _on_drop: DropGuard,
}

impl Transport for HttpTransport {
    fn send(&self, frame: Frame) -> Receipt {
        self.outbound.send(frame, None)
    }

    fn send_with_headers(&self, frame: Frame, headers: Arc<HeaderMap>) -> Receipt {
        self.outbound.send(frame, Some(headers))
    }

    fn has_room(&self) -> bool {
        !self.parts.tasks.is_lost() && !self.parts.in_flight.is_paused() && self.takes_responses()
    }

    fn takes_responses(&self) -> bool {
        self.parts.in_flight.takes_messages()
    }

    fn lacks_memory(&self) -> bool {
        self.parts.sender.budget.replies.holds_up_peer()
    }

    fn delivery(&self, Receipt(id): Receipt) -> Delivery {
        self.parts.in_flight.delivery(id)
    }

    fn abort(&self, why: Failure) {
        self.parts.abort(why);
    }

    fn explain(&self, failure: Failure) -> Failure {
        self.parts.sender.masked(failure)
    }

    fn filter_listing(&self, listing: &mut Listing) {
        self.parts.session.adopt(listing);
    }

    fn teardown(&self) -> Teardown {
        self.teardown.clone()
    }
}
