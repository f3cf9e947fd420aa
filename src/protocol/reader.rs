//! Reads lines from a byte stream, within the memory budget.

use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::coop::{consume_budget, unconstrained};
use tokio::time::Instant;
use tokio_util::codec::Decoder;

use super::codec::{Line, Lines, READ_SIZE};
use super::decode::DecodeError;
use crate::util::awake::timeout_awake;
use crate::util::budget::{Pool, Reservation};
use crate::util::buffer::LARGEST_KEPT;

pub(crate) struct LineReader<R> {
    input: R,
    lines: Lines,
    buffer: BytesMut,
    pool: Pool,
    /// For the line that is being read.
    partial: Reservation,
    /// For the buffer of an earlier line, which the next one reuses.
    kept: Reservation,
    /// How long a line waits for room before it is skipped.
    wait_limit: Option<Duration>,
    /// A line that comes soon after does not wait at all, so that the waits of a burst do not add up.
    last_refusal: Option<Instant>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Reading,
    /// Only what has arrived is read, with room for it or without.
    Ending,
    Ended,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub(crate) fn new(input: R, max_line: usize, pool: &Pool, wait_limit: Option<Duration>) -> Self {
        let (lines, buffer, partial, kept) =
            (Lines::new(max_line), BytesMut::new(), pool.reserve(0), pool.reserve(0));
        Self {
            input,
            lines,
            buffer,
            pool: pool.clone(),
            partial,
            kept,
            wait_limit,
            last_refusal: None,
            stage: Stage::Reading,
        }
    }

    /// The writer has gone, though others may hold its end of the stream.
    pub(crate) fn end_after_pending_input(&mut self) {
        if self.stage == Stage::Reading {
            self.stage = Stage::Ending;
        }
    }

    /// Whether the input has ended, so that the last line may have been cut short.
    pub(crate) fn has_ended(&self) -> bool {
        self.stage == Stage::Ended
    }

    pub(crate) fn has_buffered_input(&self) -> bool {
        !self.buffer.is_empty()
    }

    /// `None` at the end of the input. A last line needs no newline. Nothing is lost if the future is dropped.
    pub(crate) async fn next(&mut self) -> Option<(Line, Reservation)> {
        loop {
            let line = match self.stage {
                Stage::Ended => Some(self.lines.decode_eof(&mut self.buffer).ok()??),
                Stage::Reading | Stage::Ending => self.lines.decode(&mut self.buffer).ok()?,
            };
            if let Some(line) = line {
                let reservation = self.reserve_for(&line);
                return Some((line, reservation));
            }
            if !self.read().await {
                self.stage = Stage::Ended;
            }
        }
    }

    /// Says whether there may be more.
    async fn read(&mut self) -> bool {
        if self.stage == Stage::Ending {
            consume_budget().await;
            return matches!(
                unconstrained(self.input.read_buf(&mut self.buffer)).now_or_never(),
                Some(Ok(1..))
            );
        }
        // Boxed, since it is rare and would make each read's future large.
        if !self.partial.has_room_after(self.buffer.len()) && !Box::pin(self.wait_for_room()).await {
            self.lines.skip(&self.buffer, DecodeError::NoRoom);
            return true;
        }
        matches!(self.input.read_buf(&mut self.buffer).await, Ok(1..))
    }

    /// Says whether it has come in time.
    async fn wait_for_room(&mut self) -> bool {
        let (limit, room) =
            (self.wait_limit.unwrap_or(Duration::MAX), self.partial.room_after(self.buffer.len()));
        let is_refusing = self.last_refusal.is_some_and(|refusal| refusal.elapsed() < limit);
        let has_room = timeout_awake(if is_refusing { Duration::ZERO } else { limit }, room).await.is_some();
        if !has_room {
            self.last_refusal = Some(Instant::now());
        }
        has_room
    }

    fn reserve_for(&mut self, line: &Line) -> Reservation {
        let length = if let Line::Whole(bytes) = line { bytes.len() } else { 0 };
        if length > READ_SIZE {
            if length <= LARGEST_KEPT && self.pool.has_much_room() {
                self.kept.set(self.kept.bytes().max(length));
            } else {
                self.buffer = BytesMut::from(&self.buffer[..]);
                self.kept.set(0);
            }
        }
        let reservation = self.partial.split_off(length);
        self.partial.set(self.buffer.len());
        reservation
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;
    use crate::protocol::decode::Unreadable;
    use crate::protocol::frame::Id;
    use crate::util::budget::MemoryBudget;

    #[tokio::test(start_paused = true)]
    async fn a_line_that_finds_no_room_is_skipped_with_its_id_and_the_next_is_read() {
        let (budget, (mut writer, input)) = (MemoryBudget::default(), duplex(READ_SIZE));
        budget.set_limit(1 << 20);
        let held = budget.requests.reserve(1 << 20);
        let large =
            format!(r#"{{"method":"m","params":["{}"],"jsonrpc":"2.0","id":7}}"#, "x".repeat(1 << 20));
        let text = format!("{large}\n{large}\nsmall\n{large}\n");
        tokio::spawn(async move { writer.write_all(text.as_bytes()).await });

        let mut reader = LineReader::new(input, usize::MAX, &budget.requests, Some(Duration::from_secs(1)));
        let skipped =
            Unreadable { id: Some(Id::Number(7)), is_request: true, decode_error: DecodeError::NoRoom };
        let began = Instant::now();
        for _ in 0..2 {
            assert_eq!(reader.next().await.unwrap().0, Line::Skipped(skipped.clone()));
            assert_eq!(began.elapsed(), Duration::from_secs(1));
        }
        assert_eq!(reader.next().await.unwrap().0, Line::Whole("small".into()));
        drop(held);
        assert!(reader.next().await.unwrap().0 == Line::Whole(large.into()));
        assert!(reader.next().await.is_none());
    }
}
