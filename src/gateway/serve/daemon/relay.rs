//! Passes messages between this process's standard streams and the daemon, and outlives the daemon.

use std::cell::RefCell;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::liveness::{Attachment, DaemonProcess, SILENCE};
use crate::gateway::replies;
use crate::gateway::serve::timeouts::{LAST_READ, LAST_WRITE};
use crate::protocol::codec::Line;
use crate::protocol::decode::{Incoming, Unreadable};
use crate::protocol::frame::Frame;
use crate::protocol::outbox::Outbox;
use crate::protocol::reader::LineReader;
use crate::sys::socket::{ReadHalf, Stream};
use crate::sys::stdio;
use crate::util::awake::sleep_awake;
use crate::util::budget::Pool;

/// After this many daemons in a row that did not last [`LASTING`], there is no point in another.
const MAX_LOSSES: u32 = 5;
const LASTING: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(200);

const READ_SIZE: usize = 64 << 10;

/// Returns when the client has left, or soon after `stop`. `attach` finds or starts another daemon.
pub async fn relay(
    first: Attachment,
    attach: impl AsyncFn() -> io::Result<Attachment>,
    max_message_size: usize,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    stdio::with_streams(async |input, mut output| {
        let (relay, mut outcome) = (Relay::default(), Ok(()));
        let work = async {
            let (mut stop, mut is_stopped) = (pin!(stop), false);
            outcome = tokio::select! {
                biased;
                () = relay.read_client(input, max_message_size) => Ok(()),
                outcome = relay.follow_daemons(first, attach) => outcome,
                () = &mut stop => {
                    is_stopped = true;
                    Ok(())
                }
            };
            relay.journal.borrow_mut().give_up(relay.link().outbox.written(), &relay.client);
            relay.client.close();
            if !is_stopped {
                tokio::select! { () = stop => {}, () = relay.client.stalled(LAST_READ) => return }
            }
            sleep(LAST_WRITE).await;
        };
        tokio::select! {
            biased;
            () = work => {}
            _ = relay.client.drain_into(&mut output) => {}
        }
        outcome
    })
    .await?
}

#[derive(Default)]
struct Relay {
    journal: RefCell<Journal>,
    client: Outbox,
    /// Leads to the daemon, or to the one that is yet to be found.
    link: RefCell<Rc<Link>>,
    client_has_sent: Notify,
}

#[derive(Default)]
struct Link {
    outbox: Outbox,
    lost: CancellationToken,
}

impl Relay {
    fn link(&self) -> Rc<Link> {
        self.link.borrow().clone()
    }

    async fn read_client(&self, input: impl AsyncRead + Unpin, limit: usize) {
        // The daemon has the budget, and refuses what does not fit it.
        let mut lines = LineReader::new(input, limit, &Pool::default(), None);
        while let Some((line, _)) = lines.next().await {
            line.decode().await.into_iter().for_each(|incoming| self.handle_client(incoming));
            self.client_has_sent.notify_one();
            let link = self.link();
            if !link.outbox.has_room() {
                link.lost.run_until_cancelled(link.outbox.room()).await;
            }
            self.client.room().await;
        }
        self.journal.borrow_mut().is_leaving = true;
        self.link().outbox.close();
        self.client_has_sent.notify_one();
        // The daemon hangs up after its last reply.
        self.client.stalled(LAST_READ).await;
    }

    fn handle_client(&self, incoming: Incoming) {
        let (mut journal, link) = (self.journal.borrow_mut(), self.link());
        match incoming {
            Incoming::Frame(frame) => journal.handle_client(frame, &link.outbox, &self.client),
            Incoming::Unreadable(Unreadable { id: Some(id), is_request: false, decode_error })
                if journal.awaits_answer(&id) =>
            {
                let refusal = Frame::response(id, Err(replies::unreadable_answer(decode_error)));
                journal.handle_client(refusal, &link.outbox, &self.client);
            }
            Incoming::Unreadable(Unreadable { id, decode_error, .. }) => {
                self.client.push(&Frame::Response { id, outcome: Err(replies::unreadable(decode_error)) });
            }
            Incoming::Junk(_) => {
                self.client.push(&Frame::Response { id: None, outcome: Err(replies::not_a_message()) });
            }
        }
    }

    async fn follow_daemons(
        &self,
        first: Attachment,
        attach: impl AsyncFn() -> io::Result<Attachment>,
    ) -> io::Result<()> {
        let (mut daemon, mut losses) = (Ok(first), 0);
        loop {
            let began = Instant::now();
            let cause = match daemon {
                Ok(Attachment { stream, daemon }) => {
                    tokio::select! {
                        biased;
                        () = self.converse(stream) => {}
                        () = self.watch(&daemon) => {}
                    }
                    self.recover();
                    losses = if began.elapsed() < LASTING { losses } else { 0 };
                    io::Error::other("the shared daemon has gone")
                }
                Err(error) => error,
            };
            if self.journal.borrow().is_finished() {
                return Ok(());
            }
            if losses == MAX_LOSSES {
                return Err(cause);
            }
            tracing::warn!("{cause}; attaching to another");
            sleep(PAUSE * losses).await;
            losses += 1;
            daemon = attach().await;
        }
    }

    /// Returns if the daemon is frozen. It is asked only while a reply or its hang-up is due, and it is silent.
    async fn watch(&self, daemon: &DaemonProcess) {
        loop {
            let heard = self.client.written();
            sleep_awake(SILENCE).await;
            if !self.journal.borrow().awaits_daemon() {
                self.client_has_sent.notified().await;
            } else if self.client.written() == heard && daemon.end_if_frozen().await {
                return;
            }
        }
    }

    /// Returns when the daemon has hung up, and all that it said before has been passed on.
    async fn converse(&self, stream: Stream) {
        let (input, mut output) = stream.into_split();
        let (mut input, link) = (BufReader::with_capacity(READ_SIZE, input), self.link());
        // Alone and first, since what follows is answered in the revision that it agrees on.
        let handshake = self.journal.borrow().handshake();
        if let Some(handshake) = handshake {
            let once = Outbox::default();
            once.push(&handshake);
            once.close();
            if once.drain_into(&mut output).await.is_err() || next(&mut input).await.is_none() {
                return;
            }
        }
        let write = async {
            let _ = link.outbox.drain_into(&mut output).await;
            let _ = output.shutdown().await;
            std::future::pending().await
        };
        let read = async {
            while let Some(line) = next(&mut input).await {
                line.decode().await.into_iter().for_each(|incoming| self.handle_daemon(incoming, &link));
                self.client.room().await;
            }
        };
        tokio::select! {
            biased;
            () = write => {}
            () = read => {}
        }
    }

    fn handle_daemon(&self, incoming: Incoming, link: &Link) {
        let frame = match incoming {
            Incoming::Frame(frame) => frame,
            Incoming::Unreadable(Unreadable { id: Some(id), is_request, decode_error }) => {
                let refusal = Frame::response(id, Err(replies::unreadable(decode_error)));
                if is_request {
                    link.outbox.push(&refusal);
                    return;
                }
                refusal
            }
            Incoming::Unreadable(_) | Incoming::Junk(_) => return,
        };
        self.journal.borrow_mut().handle_daemon(frame, &self.client);
    }

    fn recover(&self) {
        let (old, new) = (self.link.take(), self.link());
        old.lost.cancel();
        self.journal.borrow_mut().recover(old.outbox.written(), &new.outbox, &self.client);
        if self.journal.borrow().is_leaving {
            new.outbox.close();
        }
    }
}

/// A line that the daemon's death cut short is no line.
async fn next(input: &mut BufReader<ReadHalf>) -> Option<Line> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line).await.ok()?;
    (line.pop() == Some(b'\n')).then(|| Line::Whole(line.into()))
}
