//! Serves one client on this process's standard streams.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::time::timeout;
use tokio_util::codec::FramedRead;

use super::continuations::Continuations;
use super::replies;
use super::service::{Company, Service};
use super::session::Session;
use crate::hub::Hub;
use crate::protocol::codec::Lines;
use crate::protocol::frame::Frame;
use crate::protocol::outbox::Outbox;

/// How long open requests may take after the input has ended, as it does at once in a shell pipeline.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// The same after a signal, and how long the client may take to read those replies.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Returns when the client has left, or soon after `stop`.
pub async fn serve(hub: &Hub, stop: impl Future<Output = ()>) -> io::Result<()> {
    with_streams(async |input, output| serve_streams(hub, Company::Alone, input, output, stop).await).await
}

/// Lends this process's standard streams to `work`.
pub(super) async fn with_streams<T>(
    work: impl AsyncFnOnce(Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>) -> T,
) -> io::Result<T> {
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let _restore = [Flags::remember(stdin.as_fd())?, Flags::remember(stdout.as_fd())?];
    let input: Box<dyn AsyncRead + Unpin> = match Stream::of(stdin.as_fd())? {
        Stream::Pipe(pipe) => Box::new(pipe::Receiver::from_owned_fd(pipe)?),
        Stream::Socket(socket) => Box::new(socket),
        Stream::Other => Box::new(tokio::io::stdin()),
    };
    let output: Box<dyn AsyncWrite + Unpin> = match Stream::of(stdout.as_fd())? {
        Stream::Pipe(pipe) => Box::new(pipe::Sender::from_owned_fd(pipe)?),
        Stream::Socket(socket) => Box::new(socket),
        Stream::Other => Box::new(tokio::io::stdout()),
    };
    Ok(work(input, output).await)
}

/// Serves one client that speaks in lines, until it has left or soon after `stop`. The roots of `hub` become
/// that client's, so each client needs a scope of its own.
pub async fn serve_streams(
    hub: &Hub,
    company: Company,
    input: impl AsyncRead + Unpin + 'static,
    mut output: impl AsyncWrite + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    let outbox = Arc::new(Outbox::default());
    let service = Service::start(hub.clone(), company, Continuations::of_one_client(), None);
    let (session, limit) = (Session::new(service.clone()), hub.config().settings().max_message_size);
    // Each has a task of its own, so that a frame wakes only the one that it concerns.
    let mut writer = actix_rt::spawn({
        let outbox = outbox.clone();
        async move { outbox.drain_into(&mut output).await }
    });
    let mut reader = actix_rt::spawn({
        let (session, outbox) = (session.clone(), outbox.clone());
        async move {
            let mut lines = FramedRead::new(input, Lines::new(limit));
            while let Some(Ok(line)) = lines.next().await {
                for incoming in line.decode().await {
                    let replies = outbox.clone();
                    session.hear(incoming, &outbox, move |reply| _ = replies.push(&reply));
                }
                outbox.room().await;
            }
            session.service.end_subscriptions();
            let _ = timeout(LAST_REPLIES, session.idle()).await;
        }
    });
    let announcer = actix_rt::spawn({
        let (session, outbox) = (session.clone(), outbox.clone());
        async move { tokio::join!(session.announce(outbox.clone()), session.host(&outbox)) }
    });

    tokio::select! {
        _ = &mut reader => {}
        _ = &mut writer => {}
        () = stop => {
            reader.abort();
            service.end_subscriptions();
            let _ = timeout(LAST_WORDS, session.idle()).await;
        }
    }
    reader.abort();
    announcer.abort();
    service.end_subscriptions();
    for id in session.close() {
        outbox.push(&Frame::response(id, Err(replies::shutting_down())));
    }
    outbox.close();
    if !writer.is_finished() && timeout(LAST_WORDS, &mut writer).await.is_err() {
        writer.abort();
    }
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
