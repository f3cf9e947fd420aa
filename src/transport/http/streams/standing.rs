//! The optional stream on which a server of the handshake era speaks unasked.

use std::cell::Cell;
use std::future::pending;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::{SHORTEST_PAUSE, Streams, is_final};
use crate::protocol::decode::Incoming;
use crate::protocol::frame::Frame;
use crate::protocol::json::Object;
use crate::protocol::method;
use crate::transport::TransportEvent;
use crate::transport::http::Parts;
use crate::transport::http::events::ResumePoint;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A stream that lasted this long was cut for being idle, and is opened again without delay.
const STEADY: Duration = Duration::from_secs(10);

/// How long requests wait for the stream, on which the server may want to answer them.
const HEAD_START: Duration = Duration::from_millis(100);

/// By then the request for the stream has reached the server, even one that sends no headers yet.
const ARRIVAL: Duration = Duration::from_secs(1);

/// A server may send the headers first and take its lock afterwards, so that a prompt request still gets by.
const SETTLING: Duration = Duration::from_millis(500);

const PING_WAIT: Duration = Duration::from_millis(1500);

/// A slow server makes each trial end with no result, and the listing that follows one would set off the next.
const MOST_TRIALS: usize = 2;

#[derive(Default)]
pub(crate) struct Standing {
    /// It is open, or will be opened again.
    is_kept: watch::Sender<bool>,
    open_since: Cell<Option<Instant>>,
    evidence: Cell<Evidence>,
    tried: Notify,
}

/// What shows that the stream holds up no request, the weakest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    #[default]
    None,
    /// An answer to a request that was sent within [`SETTLING`] of the stream's opening, or a trial with no result.
    Doubtful,
    Answer,
}

impl Standing {
    /// For a request that is sent now: what to call once the server has answered it.
    pub(crate) fn on_answer(&self) -> impl FnOnce() {
        let found = self.evidence_if_answered();
        move || self.evidence.update(|known| known.max(found))
    }

    fn evidence_if_answered(&self) -> Evidence {
        match self.open_since.get().map(|since| since.elapsed()) {
            Some(time) if time >= SETTLING => Evidence::Answer,
            Some(_) => Evidence::Doubtful,
            None => Evidence::None,
        }
    }

    /// Completes when nothing more can come on it.
    pub(crate) async fn ended(&self) {
        let _ = self.is_kept.subscribe().wait_for(|is_kept| !is_kept).await;
    }
}

impl Streams {
    pub(crate) async fn listen_in_background(&self) {
        let Parts { session, tasks, .. } = self.parts();
        if session.is_sse() || session.quirks.is_blocked_by_stream.get() {
            return;
        }
        let (streams, tried) = (self.clone(), self.standing.tried.notified());
        self.standing.is_kept.send_replace(true);
        tasks.spawn(async move {
            streams.listen_unless_it_blocks().await;
            streams.standing.is_kept.send_replace(false);
        });
        let _ = timeout(HEAD_START, tried).await;
    }

    /// A server that takes one request at a time answers nothing while the stream is open. One that is only busy
    /// looks the same, so the stream is closed, and tried again when the server has nothing else to do.
    async fn listen_unless_it_blocks(&self) {
        let Parts { session, in_flight, tasks, .. } = self.parts();
        for _ in 0..MOST_TRIALS {
            tokio::select! { () = self.listen() => return, () = self.seems_to_block() => {} }
            self.standing.open_since.set(None);
            session.listed().await;
            in_flight.requests_ended().await;

            in_flight.pause();
            let evidence = self.trial().await;
            self.standing.open_since.set(None);
            self.standing.evidence.set(evidence);
            in_flight.resume();
            tasks.report(TransportEvent::Room).await;

            if evidence == Evidence::None {
                return session.quirks.is_blocked_by_stream.set(true);
            }
            // Word of a change may have been missed meanwhile.
            let changed = Frame::notification(method::TOOLS_CHANGED, Object::new());
            tasks.report(Incoming::Frame(changed).into()).await;
        }
        self.listen().await;
    }

    /// Completes only if it does.
    async fn seems_to_block(&self) {
        let in_flight = &self.parts().in_flight;
        sleep(ARRIVAL).await;
        // Such a server gets no ping until a request has waited for long.
        while self.standing.evidence.get() == Evidence::Doubtful {
            in_flight.request_begun().await;
            if timeout(ARRIVAL, in_flight.requests_ended()).await.is_err() {
                break;
            }
        }
        let is_harmless = || self.standing.evidence.get() == Evidence::Answer;
        if is_harmless() || self.answers_ping().await || is_harmless() {
            pending().await
        }
    }

    /// Pings the server without the stream, and then with it. [`Evidence::None`] means that it blocks.
    async fn trial(&self) -> Evidence {
        if !self.answers_ping().await {
            return Evidence::Doubtful;
        }
        let beside_stream = async {
            if timeout(ARRIVAL, self.standing.tried.notified()).await.is_ok() {
                sleep(SETTLING).await;
            }
            let found = self.standing.evidence_if_answered().max(Evidence::Doubtful);
            if self.answers_ping().await { found } else { Evidence::None }
        };
        tokio::select! { biased; evidence = beside_stream => evidence, () = self.listen() => Evidence::Doubtful }
    }

    async fn answers_ping(&self) -> bool {
        let (parts, ping) = (self.parts(), self.parts().own_request(method::PING));
        timeout(PING_WAIT, Box::pin(parts.sender.send_once(&ping, Some(&parts.session)))).await.is_ok()
    }

    /// Keeps the stream open, for as long as the server has one.
    async fn listen(&self) {
        let (mut resume_point, mut pause) = (ResumePoint::default(), SHORTEST_PAUSE);
        loop {
            // Boxed, like the ping, so that a task which mostly waits stays small.
            let (began, opened) = (Instant::now(), Box::pin(self.open_stream(&resume_point, None)).await);
            self.standing.open_since.set(opened.is_ok().then(Instant::now));
            self.standing.tried.notify_waiters();
            match opened {
                Ok(response) => {
                    let mut stream = self.events_of(response, resume_point);
                    self.read_stream(&mut stream, None).await;
                    self.standing.open_since.set(None);
                    resume_point = stream.parser.resume_point;
                }
                // It may only have forgotten that event.
                Err(failed) if is_final(&failed) && resume_point.last_id.take().is_none() => return,
                Err(failed) => sleep(failed.retry_after()).await,
            }
            pause = if began.elapsed() > STEADY { SHORTEST_PAUSE } else { (pause * 4).min(LONGEST_PAUSE) };
            sleep(pause.max(resume_point.retry.unwrap_or_default())).await;
        }
    }
}
