//! This process's standard streams, without blocking.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::growing_pipe::GrowingPipe;

/// Lends this process's standard streams to `work`.
pub(crate) async fn with_streams<T>(
    work: impl AsyncFnOnce(Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>) -> T,
) -> io::Result<T> {
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let _restore = [Flags::remember(stdin.as_fd())?, Flags::remember(stdout.as_fd())?];
    let input: Box<dyn AsyncRead + Unpin> = match Stream::of(stdin.as_fd())? {
        Stream::Pipe(pipe) => Box::new(GrowingPipe::new(pipe::Receiver::from_owned_fd(pipe)?)),
        Stream::Socket(socket) => Box::new(socket),
        Stream::Other => Box::new(tokio::io::stdin()),
    };
    let output: Box<dyn AsyncWrite + Unpin> = match Stream::of(stdout.as_fd())? {
        Stream::Pipe(pipe) => Box::new(GrowingPipe::new(pipe::Sender::from_owned_fd(pipe)?)),
        Stream::Socket(socket) => Box::new(socket),
        Stream::Other => Box::new(tokio::io::stdout()),
    };
    Ok(work(input, output).await)
}

/// Pipes and sockets are used without blocking, since tokio's own standard streams cost a thread hop for each
/// read and write. Node hands its children sockets.
enum Stream {
    Pipe(OwnedFd),
    Socket(UnixStream),
    Other,
}

impl Stream {
    fn of(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let file = File::from(descriptor.try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        if kind.is_fifo() {
            return Ok(Self::Pipe(file.into()));
        }
        if !kind.is_socket() {
            return Ok(Self::Other);
        }
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket).map(Self::Socket)
    }
}

/// Non-blocking mode is shared with whoever else holds the stream, so it is put back at the end.
struct Flags<'a>(BorrowedFd<'a>, OFlags);

impl<'a> Flags<'a> {
    fn remember(descriptor: BorrowedFd<'a>) -> io::Result<Self> {
        Ok(Self(descriptor, fcntl_getfl(descriptor)?))
    }
}

impl Drop for Flags<'_> {
    fn drop(&mut self) {
        let _ = fcntl_setfl(self.0, self.1);
    }
}
