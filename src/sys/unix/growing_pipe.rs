//! Makes a pipe larger once a message has filled it.
//!
//! Linux gives a pipe 64 KiB, so a megabyte crosses it in 16 parts, and each part wakes the other side.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Semaphore, SemaphorePermit};

const USUAL_SIZE: usize = 64 << 10;

/// Once a user's pipes may hold 64 MiB together, Linux makes all their new ones tiny. Ours add a tenth of that at most.
static PERMITS: Semaphore = Semaphore::const_new(32);

/// Either end of a pipe.
pub(crate) struct GrowingPipe<P> {
    end: P,
    has_been_full: bool,
    permits: &'static Semaphore,
    permit: Option<SemaphorePermit<'static>>,
}

impl<P: AsFd> GrowingPipe<P> {
    pub(super) fn new(end: P) -> Self {
        Self { end, has_been_full: false, permits: &PERMITS, permit: None }
    }

    fn grow_if_filled_by(&mut self, bytes: usize) {
        if bytes >= USUAL_SIZE && !self.has_been_full {
            self.has_been_full = true;
            self.permit = self.permits.try_acquire().ok().filter(|_| grow(self.end.as_fd()));
        }
    }
}

/// Says whether it did. The other side may have made the pipe larger already.
#[cfg(target_os = "linux")]
fn grow(pipe: BorrowedFd<'_>) -> bool {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

    const GROWN_SIZE: usize = 256 << 10;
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
        self.grow_if_filled_by(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl<P: AsFd + AsyncWrite + Unpin> AsyncWrite for GrowingPipe<P> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.grow_if_filled_by(bytes.len());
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
    use tokio::net::unix::pipe::{Sender, pipe};

    use super::*;

    fn kib(pipe: &impl AsFd) -> usize {
        fcntl_getpipe_size(pipe).unwrap() >> 10
    }

    /// A pipe that has been filled, and its size then.
    async fn fill(permits: &'static Semaphore, first_size: usize) -> (GrowingPipe<Sender>, usize) {
        let (sender, _receiver) = pipe().unwrap();
        fcntl_setpipe_size(&sender, first_size).unwrap();
        let mut sender = GrowingPipe { permits, ..GrowingPipe::new(sender) };
        sender.write_all(&vec![0; USUAL_SIZE]).await.unwrap();
        let size = kib(&sender);
        (sender, size)
    }

    #[tokio::test]
    async fn a_pipe_grows_when_it_is_found_full_and_not_before() {
        static PERMITS: Semaphore = Semaphore::const_new(1);
        let (mut sender, receiver) = pipe().unwrap();
        let mut receiver = GrowingPipe { permits: &PERMITS, ..GrowingPipe::new(receiver) };
        for (length, size) in [(USUAL_SIZE - 1, 64), (USUAL_SIZE, 256), (200 << 10, 256)] {
            let (sent, mut received) = (vec![7; length], vec![0; length]);
            sender.write_all(&sent).await.unwrap();
            receiver.read_exact(&mut received).await.unwrap();
            assert_eq!((received == sent, kib(&receiver)), (true, size));
        }
    }

    #[tokio::test]
    async fn only_so_many_are_large_at_once_and_none_shrinks() {
        static PERMITS: Semaphore = Semaphore::const_new(1);
        let (_large_already, size) = fill(&PERMITS, 512 << 10).await;
        assert_eq!(size, 512);
        let (grown, size) = fill(&PERMITS, USUAL_SIZE).await;
        assert_eq!(size, 256);
        assert_eq!(fill(&PERMITS, USUAL_SIZE).await.1, 64);
        drop(grown);
        assert_eq!(fill(&PERMITS, USUAL_SIZE).await.1, 256);
    }
}
