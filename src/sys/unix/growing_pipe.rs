//! Makes a pipe larger once a message is too large for it.
//!
//! Linux usually gives a pipe 64 KiB, so a megabyte crosses it in 16 parts, and each part wakes the other side.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Semaphore, SemaphorePermit};

const USUAL_SIZE: usize = 64 << 10;

/// By default, once a user's pipes may hold 64 MiB together, Linux makes their new ones tiny. This many add 2 MiB.
static PERMITS: Semaphore = Semaphore::const_new(32);

/// Either end of a pipe.
pub(crate) struct GrowingPipe<P> {
    end: P,
    has_tried: bool,
    permits: &'static Semaphore,
    /// Held for as long as the pipe lasts.
    permit: Option<SemaphorePermit<'static>>,
}

impl<P: AsFd> GrowingPipe<P> {
    pub(super) fn new(end: P) -> Self {
        Self { end, has_tried: false, permits: &PERMITS, permit: None }
    }

    fn grow_for(&mut self, bytes: usize) {
        if bytes >= USUAL_SIZE
            && !self.has_tried
            && let Ok(permit) = self.permits.try_acquire()
        {
            self.has_tried = true;
            self.permit = grow(self.end.as_fd()).then_some(permit);
        }
    }
}

/// Says whether it did. The other side may have made the pipe larger already.
#[cfg(target_os = "linux")]
fn grow(pipe: BorrowedFd<'_>) -> bool {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

    // With more, one server's huge results take such long turns that calls to the others fall behind.
    const GROWN_SIZE: usize = 128 << 10;
    fcntl_getpipe_size(pipe).is_ok_and(|size| size < GROWN_SIZE)
        && fcntl_setpipe_size(pipe, GROWN_SIZE).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn grow(_: BorrowedFd<'_>) -> bool {
    false
}

impl<P: AsFd> AsFd for GrowingPipe<P> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.end.as_fd()
    }
}

impl<P: AsFd + AsyncRead + Unpin> AsyncRead for GrowingPipe<P> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.end).poll_read(context, buffer))?;
        self.grow_for(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl<P: AsFd + AsyncWrite + Unpin> AsyncWrite for GrowingPipe<P> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.grow_for(bytes.len());
        Pin::new(&mut self.end).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.end).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.end).poll_shutdown(context)
    }
}

// With larger pages, a pipe is larger to begin with.
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::unix::pipe::{Receiver, Sender, pipe};

    use super::*;

    fn kib(pipe: &impl AsFd) -> usize {
        fcntl_getpipe_size(pipe).unwrap() >> 10
    }

    fn pipe_of(size: usize, permits: &'static Semaphore) -> (GrowingPipe<Sender>, Receiver) {
        let (sender, receiver) = pipe().unwrap();
        fcntl_setpipe_size(&sender, size).unwrap();
        (GrowingPipe { permits, ..GrowingPipe::new(sender) }, receiver)
    }

    async fn kib_after_large_message((sender, receiver): &mut (GrowingPipe<Sender>, Receiver)) -> usize {
        let mut message = vec![0; USUAL_SIZE];
        sender.write_all(&message).await.unwrap();
        receiver.read_exact(&mut message).await.unwrap();
        kib(sender)
    }

    #[tokio::test]
    async fn a_pipe_grows_when_it_is_found_full_and_not_before() {
        static PERMITS: Semaphore = Semaphore::const_new(1);
        let (mut sender, receiver) = pipe().unwrap();
        let mut receiver = GrowingPipe { permits: &PERMITS, ..GrowingPipe::new(receiver) };
        for (length, size) in [(USUAL_SIZE - 1, 64), (USUAL_SIZE, 128), (100 << 10, 128)] {
            let (sent, mut received) = (vec![7; length], vec![0; length]);
            sender.write_all(&sent).await.unwrap();
            receiver.read_exact(&mut received).await.unwrap();
            assert_eq!((received == sent, kib(&receiver)), (true, size));
        }
    }

    #[tokio::test]
    async fn only_so_many_are_large_at_once_and_none_shrinks() {
        static PERMITS: Semaphore = Semaphore::const_new(1);
        let [mut large_already, mut first, mut second] =
            [512 << 10, USUAL_SIZE, USUAL_SIZE].map(|size| pipe_of(size, &PERMITS));
        assert_eq!(kib_after_large_message(&mut large_already).await, 512);
        assert_eq!(kib_after_large_message(&mut first).await, 128);
        assert_eq!(kib_after_large_message(&mut second).await, 64);
        drop(first);
        assert_eq!(kib_after_large_message(&mut second).await, 128);
    }
}
