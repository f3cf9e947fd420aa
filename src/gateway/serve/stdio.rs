//! Serves one client that speaks in lines: on our standard streams, or on a socket of the daemon.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_util::codec::FramedRead;

use crate::gateway::calls::continuations::Continuations;
use crate::gateway::replies;
use crate::gateway::service::{ClientMode, Service};
use crate::gateway::session::Session;
use crate::hub::Hub;
use crate::protocol::codec::Lines;
use crate::protocol::frame::Frame;
use crate::protocol::outbox::Outbox;
use crate::sys::stdio::with_streams;

/// How long open requests may take after the input has ended, as it does at once in a shell pipeline.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// The same after a signal, and how long the client may take to read those replies.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns when the client has left, or soon after `stop`.
pub async fn serve(hub: &Hub, stop: impl Future<Output = ()>) -> io::Result<()> {
    with_streams(async |input, output| serve_streams(hub, ClientMode::Alone, input, output, stop).await).await
}

/// The same on any streams. The roots of `hub` become the client's, so each client needs a scope of its own.
pub async fn serve_streams(
    hub: &Hub,
    client_mode: ClientMode,
    input: impl AsyncRead + Unpin + 'static,
    mut output: impl AsyncWrite + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    let outbox = Arc::new(Outbox::default());
    let service = Service::start(hub.clone(), client_mode, Continuations::of_one_client());
    let (session, limit) = (Session::on_stdio(service.clone()), hub.config().settings().max_message_size);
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
                    session.handle(incoming, &outbox, move |reply| _ = replies.push(&reply));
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
            let _ = timeout(LAST_WRITE_TIMEOUT, session.idle()).await;
        }
    }
    reader.abort();
    announcer.abort();
    service.end_subscriptions();
    for id in session.close() {
        outbox.push(&Frame::response(id, Err(replies::shutting_down())));
    }
    outbox.close();
    if !writer.is_finished() && timeout(LAST_WRITE_TIMEOUT, &mut writer).await.is_err() {
        writer.abort();
    }
}
