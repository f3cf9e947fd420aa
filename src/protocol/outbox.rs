//! A bounded queue of frames on their way to a byte stream.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::frame::Frame;
use super::json::{Json, Sink};
use crate::util::awake::sleep_awake;
use crate::util::budget::{Pool, Reservation};
use crate::util::offload::charge;
use crate::util::sync::lock;

/// Senders are asked to wait once this many bytes are unwritten. One frame may take the queue past it.
const HIGH_WATER: u64 = 8 << 20;

/// A value this large is queued by reference.
const SHARED_VALUE: usize = 32 << 10;

/// A socket with a quick reader would take any amount in one system call.
const LARGEST_WRITE: usize = 128 << 10;

/// How many bytes had been queued in all when a frame's last byte was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt(pub u64);

/// Frames that are queued together leave in one write.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
}

#[derive(Default)]
struct Queue {
    chunks: VecDeque<Bytes>,
    tail: BytesMut,
    queued: u64,
    written: u64,
    closed: bool,
    #[cfg(feature = "cli")]
    is_abandoned: bool,
    is_event_stream: bool,
    /// How much of the first chunk has left. Its memory is freed only with the rest.
    sent_of_first: usize,
    reservation: Reservation,
}

impl Outbox {
    /// Writes each frame as a server-sent event, in place of a line.
    pub(crate) fn of_events() -> Self {
        Self { queue: Mutex::new(Queue { is_event_stream: true, ..Queue::default() }), ..Self::default() }
    }

    /// What is queued counts in `pool`.
    pub(crate) fn counted_in(self, pool: &Pool) -> Self {
        lock(&self.queue).reservation = pool.reserve(0);
        self
    }

    /// Queues a frame. It is the sender's duty to mind [`Outbox::has_room`].
    pub(crate) fn push(&self, frame: &Frame) -> Receipt {
        let mut queue = lock(&self.queue);
        if queue.is_event_stream {
            queue.put("event: message\ndata: ");
        }
        frame.write(&mut *queue);
        let (receipt, end) = (Receipt(queue.queued), if queue.is_event_stream { "\n\n" } else { "\n" });
        queue.put(end);
        queue.reserve();
        drop(queue);
        self.filled.notify_one();
        receipt
    }

    /// Queues a frame unless the reader has left or is behind, and says whether it did.
    pub(crate) fn offer(&self, frame: &Frame) -> bool {
        let is_taken = !lock(&self.queue).closed && self.has_room();
        if is_taken {
            self.push(frame);
        }
        is_taken
    }

    pub(crate) fn is_empty(&self) -> bool {
        let queue = lock(&self.queue);
        queue.queued == queue.written
    }

    /// Whether it is closed, and all of it has been taken.
    #[cfg(feature = "cli")]
    pub(crate) fn is_finished(&self) -> bool {
        let queue = lock(&self.queue);
        queue.closed && queue.queued == queue.written
    }

    pub(crate) fn has_room(&self) -> bool {
        let queue = lock(&self.queue);
        queue.queued - queue.written < HIGH_WATER
    }

    pub(crate) async fn room(&self) {
        while !self.has_room() {
            let drained = self.drained.notified();
            if !self.has_room() {
                drained.await;
            }
        }
    }

    /// How many bytes the stream has taken.
    pub(crate) fn written(&self) -> u64 {
        lock(&self.queue).written
    }

    /// Waits for `time`, and says whether the stream was offered bytes all along and took none.
    pub(crate) async fn is_stalled_for(&self, time: Duration) -> bool {
        let before = (!self.is_empty()).then(|| self.written());
        sleep_awake(time).await;
        before == Some(self.written())
    }

    pub(crate) async fn stalled(&self, time: Duration) {
        while !self.is_stalled_for(time).await {}
    }

    /// Ends [`Outbox::drain_into`] once the queue is empty.
    pub(crate) fn close(&self) {
        lock(&self.queue).closed = true;
        self.filled.notify_one();
    }

    /// Closes it for a reader that has left for good.
    #[cfg(feature = "cli")]
    pub(crate) fn abandon(&self) {
        let mut queue = lock(&self.queue);
        (queue.closed, queue.is_abandoned) = (true, true);
        self.drained.notify_waiters();
    }

    /// Completes if some of what is queued by now will never be read.
    #[cfg(feature = "cli")]
    pub(crate) fn lost(&self) -> impl Future<Output = ()> {
        let end = lock(&self.queue).queued;
        async move {
            loop {
                let drained = self.drained.notified();
                if matches!(*lock(&self.queue), Queue { is_abandoned: true, written, .. } if written < end) {
                    return;
                }
                drained.await;
            }
        }
    }

    /// For a reader that pulls: the next bytes, which then count as written. `None` once closed and empty.
    pub(crate) async fn take(&self) -> Option<Bytes> {
        let chunk = self.next_chunk().await?;
        self.count_written(chunk.len() as u64);
        Some(chunk)
    }

    async fn next_chunk(&self) -> Option<Bytes> {
        loop {
            let (next, closed) = {
                let mut queue = lock(&self.queue);
                (queue.pop(), queue.closed)
            };
            if next.is_some() || closed {
                return next;
            }
            self.filled.notified().await;
        }
    }

    pub(crate) async fn drain_into(&self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        while let Some(mut chunk) = self.next_chunk().await {
            while !chunk.is_empty() {
                match stream.write_buf(&mut chunk).await? {
                    0 => return Err(io::ErrorKind::WriteZero.into()),
                    count => {
                        charge(count);
                        self.count_written(count as u64);
                    }
                }
            }
            stream.flush().await?;
        }
        Ok(())
    }

    fn count_written(&self, count: u64) {
        let mut queue = lock(&self.queue);
        let was_full = queue.queued - queue.written >= HIGH_WATER;
        queue.written += count;
        queue.reserve();
        if was_full {
            self.drained.notify_waiters();
        }
    }
}

impl Queue {
    fn reserve(&mut self) {
        self.reservation.set((self.queued - self.written) as usize + self.sent_of_first);
    }

    fn pop(&mut self) -> Option<Bytes> {
        match self.chunks.front_mut() {
            Some(large) if large.len() > LARGEST_WRITE => {
                self.sent_of_first += LARGEST_WRITE;
                Some(large.split_to(LARGEST_WRITE))
            }
            Some(_) => {
                self.sent_of_first = 0;
                self.chunks.pop_front()
            }
            // A buffer that a burst has grown is not kept.
            None if self.tail.len() > LARGEST_WRITE => Some(std::mem::take(&mut self.tail).freeze()),
            None => (!self.tail.is_empty()).then(|| self.tail.split().freeze()),
        }
    }
}

impl Sink for Queue {
    fn put(&mut self, text: &str) {
        self.tail.extend_from_slice(text.as_bytes());
        self.queued += text.len() as u64;
    }

    fn put_json(&mut self, json: &Json) {
        if json.len() < SHARED_VALUE {
            return self.put(json.as_str());
        }
        self.chunks
            .extend([self.tail.split().freeze(), json.to_bytes()].into_iter().filter(|it| !it.is_empty()));
        self.queued += json.len() as u64;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::protocol::frame::Id;

    #[tokio::test]
    async fn frames_leave_in_order_and_a_full_queue_says_so() {
        let (outbox, large) = (Outbox::default(), "x".repeat(HIGH_WATER as usize));
        let first = outbox.push(&Frame::response(Id::Number(1), Ok(Json::string(&large))));
        outbox.push(&Frame::response(Id::Number(2), Ok(Json::EMPTY_OBJECT)));
        assert!(outbox.room().now_or_never().is_none());

        let mut stream = Vec::new();
        outbox.close();
        let ((), drained) = tokio::join!(outbox.room(), outbox.drain_into(&mut stream));
        drained.unwrap();

        let one = format!(r#"{{"jsonrpc":"2.0","id":1,"result":"{large}"}}"#);
        assert_eq!(first, Receipt(one.len() as u64));
        assert!(stream == format!("{one}\n{{\"jsonrpc\":\"2.0\",\"id\":2,\"result\":{{}}}}\n").as_bytes());
    }
}
