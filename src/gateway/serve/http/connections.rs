//! Accepts connections, keeps them within bounds, and closes them without losing a request.

use std::convert::Infallible;
use std::io::{self, IoSlice, Read, Write};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Sleep, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Limits;
use super::routes::Routes;
use crate::protocol::frame::RpcError;
use crate::util::offload::charge;

/// How long a connection may wait for its next request. It is longer than the minute for which proxies keep
/// theirs, so that they are the ones to close.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

/// How long an idle connection is kept during a drain, since a request may be on its way.
const LAST_CALL: Duration = Duration::from_secs(1);

/// How long what a client still sends is read and dropped. Closing on unread data would reset the
/// connection, and cost the client our response.
const LINGER: Duration = Duration::from_secs(1);

/// How many connections beyond the limit are kept open until they have been told so.
const MAX_REFUSALS: usize = 64;

pub(crate) struct Connections {
    limits: Limits,
    /// Each connection holds a receiver.
    open: watch::Sender<()>,
    drain: CancellationToken,
    refusals: Arc<Semaphore>,
}

impl Connections {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            open: watch::Sender::new(()),
            drain: CancellationToken::new(),
            refusals: Arc::new(Semaphore::new(MAX_REFUSALS)),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.open.receiver_count()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.drain.is_cancelled()
    }

    pub(crate) async fn closed(&self) {
        self.open.closed().await;
    }

    /// Accepts until `stop`, and then begins the drain.
    pub(crate) async fn accept(
        &self,
        listener: TcpListener,
        routes: Routes,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => self.admit(stream, &routes),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    // Out of descriptors, most likely.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_secs(1)).await;
                    }
                },
            }
        }
        // Those in the kernel's queue have sent their requests already. Later ones are refused, which tells
        // a balancer that nothing was sent.
        let listener = listener.into_std()?;
        let queued: Vec<_> =
            listener.incoming().map_while(Result::ok).take(self.limits.connections).collect();
        drop(listener);
        self.drain.cancel();
        for stream in queued {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
                self.admit(stream, &routes);
            }
        }
        Ok(())
    }

    fn admit(&self, stream: TcpStream, routes: &Routes) {
        let _ = stream.set_nodelay(true);
        if self.count() < self.limits.connections {
            let (client_guard, serving) = (
                self.open.subscribe(),
                serve(stream, routes.clone(), self.drain.child_token(), self.limits.stall),
            );
            actix_rt::spawn(async move { drop((serving.await, client_guard)) });
        } else if let Ok(permit) = self.refusals.clone().try_acquire_owned() {
            let refusal = refuse(stream, self.limits.connections);
            actix_rt::spawn(async move { drop((timeout(LINGER, refusal).await, permit)) });
        } else {
            let _ = refuse_at_once(stream, self.limits.connections);
        }
    }
}

async fn serve(mut stream: TcpStream, routes: Routes, drain: CancellationToken, stall: Duration) {
    let service = service_fn(|request: Request<Incoming>| {
        routes.respond(request.map(Body::new)).map(|mut response| {
            if drain.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        })
    });
    {
        let io = TokioIo::new(WriteTimeout { stream: &mut stream, limit: stall, stalled: None });
        let mut builder = http1::Builder::new();
        let mut connection = pin!(
            builder.timer(TokioTimer::new()).header_read_timeout(KEEP_ALIVE).serve_connection(io, service)
        );
        let last_call = async {
            drain.cancelled().await;
            sleep(LAST_CALL).await;
        };
        let outcome = tokio::select! {
            outcome = &mut connection => outcome,
            () = last_call => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = outcome {
            return tracing::debug!("a client's connection ended: {error}");
        }
    }
    let _ = timeout(LINGER, part(stream)).await;
}

async fn refuse(mut stream: TcpStream, limit: usize) -> io::Result<()> {
    // A client may take a response that comes before its request for a fault.
    stream.readable().await?;
    stream.write_all(refusal(limit).as_bytes()).await?;
    part(stream).await
}

/// It holds no descriptor, and reaches most clients.
fn refuse_at_once(stream: TcpStream, limit: usize) -> io::Result<()> {
    let mut stream = stream.into_std()?;
    let _ = stream.read(&mut [0; 16 << 10]);
    stream.write_all(refusal(limit).as_bytes())
}

fn refusal(limit: usize) -> String {
    let message = format!("The gateway has its limit of {limit} connections (--max-connections)");
    let body =
        json!({"jsonrpc": "2.0", "error": {"code": RpcError::INTERNAL, "message": message}}).to_string();
    let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: application/json";
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

async fn part(mut stream: TcpStream) -> io::Result<()> {
    let _ = stream.shutdown().await;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}

/// A stream whose writes fail once the other end has read nothing for too long.
struct WriteTimeout<'a> {
    stream: &'a mut TcpStream,
    limit: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl WriteTimeout<'_> {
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
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(self.limit))).as_mut().poll(context));
        tracing::warn!("a client was cut off: it read nothing for {:?}", self.limit);
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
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
