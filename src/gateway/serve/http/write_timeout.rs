//! Cuts off a client that has stopped reading.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::gateway::serve::timeouts::CROWDED_READ;
use crate::util::awake::{sleep_awake, timeout_awake};
use crate::util::budget::Pool;
use crate::util::offload::charge;

/// A stream whose writes fail once the other end has read nothing for too long.
pub(super) struct WriteTimeout<'a> {
    stream: &'a mut TcpStream,
    limit: Duration,
    replies: &'a Pool,
    stalled: Option<BoxFuture<'static, ()>>,
}

impl<'a> WriteTimeout<'a> {
    pub(super) fn new(stream: &'a mut TcpStream, limit: Duration, replies: &'a Pool) -> Self {
        Self { stream, limit, replies, stalled: None }
    }

    fn judge(
        &mut self,
        written: Poll<io::Result<usize>>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(outcome) = &written {
            charge(outcome.as_ref().map_or(0, |count| *count));
            self.stalled = None;
            return written;
        }
        ready!(
            self.stalled
                .get_or_insert_with(|| Box::pin(stall(self.limit, self.replies.clone())))
                .as_mut()
                .poll(context)
        );
        tracing::warn!("a client was cut off: it read nothing for too long");
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

/// Completes after `limit`, or sooner if others need the memory that unread replies take.
pub(super) async fn stall(limit: Duration, replies: Pool) {
    let holds_up_others = async {
        sleep_awake(CROWDED_READ).await;
        replies.full().await;
    };
    timeout_awake(limit, holds_up_others).await;
}

impl AsyncRead for WriteTimeout<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for WriteTimeout<'_> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.stream).poll_write_vectored(context, slices);
        self.judge(written, context)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(context)
    }
}
