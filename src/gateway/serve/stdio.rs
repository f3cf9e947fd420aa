//! Serves one client that speaks in lines: on our standard streams, or on a socket of the daemon.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};

use super::timeouts::{CROWDED_READ, LAST_READ, LAST_WRITE};
use crate::gateway::calls::continuations::Continuations;
use crate::gateway::replies;
use crate::gateway::service::{ClientMode, Service};
use crate::gateway::session::Session;
use crate::hub::Hub;
use crate::protocol::frame::Frame;
use crate::protocol::outbox::Outbox;
use crate::protocol::reader::LineReader;
use crate::sys::stdio::with_streams;

/// How long open requests may take after the input has ended, as it does at once in a shell pipeline.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// How long a request waits for room in the memory budget. The client's later messages wait behind it.
const ROOM_WAIT: Duration = Duration::from_secs(1);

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
    let outbox = Arc::new(Outbox::default().counted_in(&hub.budget().replies));
    let service = Service::start(hub.clone(), client_mode, Continuations::of_one_client());
    let (session, limit) = (Session::on_stdio(service.clone()), hub.config().settings().max_message_size);
    // Each has a task of its own, so that a frame wakes only the one that it concerns.
    let mut writer = actix_rt::spawn({
        let outbox = outbox.clone();
        async move { outbox.drain_into(&mut output).await }
    });
    let mut reader = actix_rt::spawn({
        let (session, outbox) = (session.clone(), outbox.clone());
        let mut lines = LineReader::new(input, limit, &hub.budget().requests.for_new_peer(), Some(ROOM_WAIT));
        async move {
            while let Some((line, mut reservation)) = lines.next().await {
                for incoming in line.decode().await {
                    let (replies, reservation) =
                        (outbox.clone(), reservation.split_off(incoming.size_hint()));
                    session.handle(incoming, reservation, &outbox, move |reply| _ = replies.push(&reply));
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

    let mut stop = pin!(stop.fuse());
    tokio::select! {
        _ = &mut reader => {}
        _ = &mut writer => {}
        () = holds_up_others(&outbox, hub), if client_mode == ClientMode::Shared => {
            tracing::warn!("a client was cut off: others needed the memory of replies that it did not read");
            writer.abort();
        }
        () = &mut stop => {
            reader.abort();
            service.end_subscriptions();
            let _ = timeout(LAST_WRITE, session.idle()).await;
        }
    }
    reader.abort();
    announcer.abort();
    service.end_subscriptions();
    service.revoked.cancel();
    for id in session.close() {
        outbox.push(&Frame::response(id, Err(replies::shutting_down())));
    }
    outbox.close();
    let stopped = async {
        if !stop.is_terminated() {
            stop.await;
        }
        sleep(LAST_WRITE).await;
    };
    if !writer.is_finished() {
        tokio::select! {
            _ = &mut writer => {}
            () = outbox.stalled(LAST_READ) => {}
            () = stopped => {}
        }
    }
    writer.abort();
}

async fn holds_up_others(outbox: &Outbox, hub: &Hub) {
    let replies = &hub.budget().replies;
    loop {
        replies.full().await;
        if outbox.is_stalled_for(CROWDED_READ).await && replies.is_full() {
            return;
        }
    }
}
