//! Owns a server's process, and carries frames to and from it.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use super::malware::Check;
use crate::api::failure::Failure;
use crate::protocol::codec::Line;
use crate::protocol::decode::{DecodeError, Incoming};
use crate::protocol::reader::LineReader;
use crate::sys::pipe;
use crate::sys::process::{Pipes, Process};
use crate::transport::TransportEvent;
use crate::util::poll::Poller;
use crate::util::task::spawn_guarded;

/// How long a line may go on after it has passed the size limit.
const OVERFLOW_TIMEOUT: Duration = Duration::from_secs(2);

/// How long output is still read after the server has exited, should a grandchild keep the pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(100);

/// How long the exit status is waited for after a pipe has closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// A burst of replies is passed on in groups, so that the client works on one while we work on the next.
const LINES_PER_GROUP: usize = 16;

/// It runs outside the actor's context, so that a restart cannot cut a teardown short.
#[derive(Clone)]
pub(super) struct Driver {
    pub shared: Rc<Shared>,
    pub events: mpsc::Sender<TransportEvent>,
    pub limit: usize,
    pub dropped: CancellationToken,
}

/// How the server's output ended: with an error if a line had no end.
type EndOfOutput = Result<(), Failure>;

impl Driver {
    /// A server that turns out to be malware after it has started is cut off.
    pub(crate) async fn screen(&self, check: Option<Check>) -> Result<(), Failure> {
        let Some(check) = check else { return Ok(()) };
        let shared = Rc::downgrade(&self.shared);
        // A task of its own, so that the verdict is kept even if this attempt is given up.
        let check =
            actix_rt::spawn(check.run(move |block| shared.upgrade().map_or((), |it| it.abort(block))));
        self.before_start(check).await?.unwrap_or(Ok(()))
    }

    /// Waits for `step`, unless the transport is dropped.
    pub(crate) async fn before_start<T>(&self, step: impl Future<Output = T>) -> Result<T, Failure> {
        let outcome = self.dropped.run_until_cancelled(step).await;
        outcome.ok_or_else(|| Failure::transient("it was stopped before it started"))
    }

    pub(crate) async fn run(self, spawned: Result<(Process, Pipes), Failure>) {
        let log = &self.shared.log;
        let (process, Pipes { stdin, stdout, stderr }) = match spawned {
            Ok(spawned) => spawned,
            Err(failure) => return self.report(log.redact(failure)).await,
        };
        self.shared.pid.set(Some(process.id()));
        self.shared.stdin.replace(pipe::Gauge::of(&stdin).ok());

        let life = async {
            let (is_over, (send_end, end)) = (CancellationToken::new(), oneshot::channel());
            let _reader = self.spawn(self.clone().listen(stdout, is_over.clone(), send_end));
            let serve = async {
                let failure = self.serve(&process, stdin, end, &is_over).await;
                log.note(&failure.message);
                self.report(self.shared.explain(failure)).await;
                std::future::pending::<()>().await;
            };
            self.dropped.run_until_cancelled(serve).await;
            self.shared.stdin.take();
            process.stop().await;
            log.stderr_ended(LAST_OUTPUT).await;
        };
        log.record(stderr, life).await;
    }

    pub(crate) async fn report(&self, failure: Failure) {
        let _ = self.events.send(TransportEvent::Closed(failure)).await;
    }

    /// Writes frames until the server is lost, and says how.
    async fn serve(
        &self,
        process: &Process,
        mut stdin: impl AsyncWrite + Unpin + 'static,
        mut end_of_output: oneshot::Receiver<EndOfOutput>,
        is_over: &CancellationToken,
    ) -> Failure {
        let shared = self.shared.clone();
        let symptom = tokio::select! {
            biased;
            end = &mut end_of_output => Ok(end.unwrap_or(Ok(()))),
            _ = self.spawn(async move { _ = shared.outbox.drain_into(&mut stdin).await }) => Err("it closed its input"),
            never = self.shared.room.run(&self.shared.outbox, &self.events) => match never {},
            _ = process.exit() => Err("it exited"),
            () = self.shared.aborted.cancelled() => Err("it was cut off"),
        };
        if let Ok(Err(abort_cause)) = &symptom {
            self.shared.abort_cause.replace(Some(abort_cause.clone()));
        }
        let abort_cause = self.shared.abort_cause.borrow().clone();
        if abort_cause.is_some() {
            process.cut_off().await;
        }
        // Replies that were written just before the end still count.
        if symptom.is_err() {
            is_over.cancel();
            let _ = timeout(OVERFLOW_TIMEOUT, end_of_output).await;
        }
        let exit = timeout(EXIT_TIMEOUT, process.exit()).await.ok();
        self.shared.log.stderr_ended(LAST_OUTPUT).await;
        let symptom = || symptom.err().unwrap_or("it closed its output").to_owned();
        abort_cause.unwrap_or_else(|| Failure::transient(exit.unwrap_or_else(symptom)))
    }

    async fn listen(
        self,
        mut stdout: impl AsyncRead + Unpin,
        is_over: CancellationToken,
        send_end: oneshot::Sender<EndOfOutput>,
    ) {
        let _ = send_end.send(self.read(&mut stdout, &is_over).await);
        // A server that is blocked on a full pipe could not stop politely.
        let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
    }

    async fn read(&self, stdout: impl AsyncRead + Unpin, is_over: &CancellationToken) -> EndOfOutput {
        let mut lines = LineReader::new(stdout, self.limit, &self.shared.replies, None);
        let (mut poller, mut lines_in_group) = (Poller::default(), 0);
        let mut last_call = pin!(
            async {
                is_over.cancelled().await;
                sleep(LAST_OUTPUT).await;
            }
            .fuse()
        );
        loop {
            let mut line = tokio::select! {
                biased;
                line = poller.wait_for(lines.next()) => line,
                () = &mut last_call => {
                    lines.end_after_pending_input();
                    continue;
                }
            };
            if matches!(line, Some((Line::Overflowing, _))) {
                let decode_error = DecodeError::TooLarge { limit: self.limit };
                let endless = |_| Failure::transient(format!("it wrote an endless message, {decode_error}"));
                line = timeout(OVERFLOW_TIMEOUT, lines.next()).await.map_err(endless)?;
            }
            let Some((line, mut reservation)) = line else { return Ok(()) };
            for incoming in line.decode().await {
                match incoming {
                    Incoming::Junk(text) => {
                        tracing::debug!("wrote a line that is no message, which goes to its log");
                        self.shared.log.stray_output(&text);
                    }
                    // Its call shares the fate of any other that the server was running.
                    Incoming::Unreadable(_) if lines.has_ended() => {}
                    incoming => {
                        let reservation = reservation.split_off(incoming.size_hint());
                        let _ = self
                            .events
                            .send(TransportEvent::Received { incoming, during: None, reservation })
                            .await;
                    }
                }
            }
            lines_in_group = if lines.has_buffered_input() { lines_in_group + 1 } else { 0 };
            if lines_in_group == LINES_PER_GROUP {
                lines_in_group = 0;
                tokio::task::yield_now().await;
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Reading and writing have a task each, so that a frame wakes nothing else.
    fn spawn(&self, work: impl Future<Output = ()> + 'static) -> AbortOnDropHandle<()> {
        let shared = self.shared.clone();
        AbortOnDropHandle::new(spawn_guarded("a stdio transport", work, async move || _ = shared.panicked()))
    }
}
