//! Accepts connections, keeps them within bounds, and closes them without losing a request.

use std::cell::Cell;
use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::pin::pin;
use std::sync::Arc;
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
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Limits;
use super::routes::Routes;
use super::threads::Threads;
use super::write_timeout::WriteTimeout;
use crate::gateway::serve::timeouts::SHORTEST_IDLENESS;
use crate::protocol::frame::RpcError;
use crate::util::budget::Pool;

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

/// How long one of those waits for the idle connections to close.
const ROOM_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct Connections {
    shared: Arc<Shared>,
    /// Each connection holds a receiver.
    open: watch::Sender<()>,
    refusals: Arc<Semaphore>,
    threads: Threads,
}

/// What each connection's task has.
struct Shared {
    limits: Limits,
    replies: Pool,
    slots: Arc<Semaphore>,
    /// A new connection has found no slot.
    crowded: Notify,
    drain: CancellationToken,
}

impl Connections {
    pub(crate) fn new(limits: Limits, replies: Pool) -> Self {
        let slots = Arc::new(Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS)));
        Self {
            shared: Arc::new(Shared {
                limits,
                replies,
                slots,
                crowded: Notify::new(),
                drain: CancellationToken::new(),
            }),
            open: watch::Sender::new(()),
            refusals: Arc::new(Semaphore::new(MAX_REFUSALS)),
            threads: Threads::new(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.open.receiver_count()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.shared.drain.is_cancelled()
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
            listener.incoming().map_while(Result::ok).take(self.shared.limits.connections).collect();
        drop(listener);
        self.shared.drain.cancel();
        for stream in queued {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
                self.admit(stream, &routes);
            }
        }
        Ok(())
    }

    fn admit(&self, stream: TcpStream, routes: &Routes) {
        let _ = stream.set_nodelay(true);
        let (shared, routes, open) = (self.shared.clone(), routes.clone(), self.open.subscribe());
        if let Ok(slot) = shared.slots.clone().try_acquire_owned() {
            let serve = async move |stream| drop((shared.serve(stream, slot, routes).await, open));
            self.threads.spawn(stream, serve);
        } else if let Ok(waiting) = self.refusals.clone().try_acquire_owned() {
            shared.crowded.notify_waiters();
            actix_rt::spawn(async move {
                match timeout(ROOM_WAIT, shared.slots.clone().acquire_owned()).await {
                    Ok(Ok(slot)) => {
                        drop(waiting);
                        shared.serve(stream, slot, routes).await;
                    }
                    _ => _ = timeout(LINGER, refuse(stream, shared.limits.connections)).await,
                }
                drop(open);
            });
        } else {
            let _ = refuse_at_once(stream, shared.limits.connections);
        }
    }
}

impl Shared {
    async fn serve(&self, mut stream: TcpStream, slot: OwnedSemaphorePermit, routes: Routes) {
        let (drain, last_request) = (self.drain.child_token(), Cell::new(Instant::now()));
        let service = service_fn(|request: Request<Incoming>| {
            last_request.set(Instant::now());
            routes.respond(request.map(Body::new)).map(|mut response| {
                if drain.is_cancelled() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            })
        });
        {
            let io = TokioIo::new(WriteTimeout::new(&mut stream, self.limits.stall, &self.replies));
            let mut builder = http1::Builder::new();
            let mut connection = pin!(
                builder
                    .timer(TokioTimer::new())
                    .header_read_timeout(KEEP_ALIVE)
                    .serve_connection(io, service)
            );
            // A request that is under way is answered first.
            let unwanted = async {
                while drain.run_until_cancelled(self.crowded.notified()).await.is_some() {
                    if last_request.get().elapsed() >= SHORTEST_IDLENESS {
                        return;
                    }
                }
                sleep(LAST_CALL).await;
            };
            let outcome = tokio::select! {
                outcome = &mut connection => outcome,
                () = unwanted => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = outcome {
                return tracing::debug!("a client's connection ended: {error}");
            }
        }
        drop(slot);
        let _ = timeout(LINGER, part(stream)).await;
    }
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
