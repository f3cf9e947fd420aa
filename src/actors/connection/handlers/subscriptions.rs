//! Subscriptions to resources, and the stream on which a stateless server announces changes.

use std::time::Duration;

use actix::prelude::*;
use tokio::time::{Instant, sleep};

use crate::actors::connection::Connection;
use crate::actors::connection::live_session::Handling;
use crate::api::error::Error;
use crate::messages::connection::{Call, CallId};
use crate::protocol::era::Revision;
use crate::protocol::frame::Id;
use crate::protocol::handshake::ServerInfo;
use crate::protocol::json::Json;

/// The wait before a stream that has ended is opened again.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Connection {
    /// Answers a request to subscribe or unsubscribe that the server is not to see. Says whether it did.
    pub(super) fn answer_subscription(&mut self, id: CallId, context: &mut Context<Self>) -> bool {
        let (Some(pending), Some(live), Some(info)) =
            (self.calls.get(id), &mut self.live, self.listing.server_info())
        else {
            return false;
        };
        let Call { method, params, caller, .. } = &pending.call;
        let outcome = match live.subscriptions.handle(method, params, caller.conversation, info) {
            Handling::Send => return false,
            Handling::Refuse(error) => Err(Error::from_server(self.name(), error)),
            Handling::Answer { reopens_stream } => {
                if reopens_stream {
                    self.listen(info.revision, SHORTEST_PAUSE, context);
                }
                Ok(Json::EMPTY_OBJECT)
            }
        };
        self.finish(id, outcome);
        true
    }

    /// Asks a stateless server for the changes to whichever lists it announces.
    pub(super) fn listen_for_lists(&mut self, info: &ServerInfo, context: &mut Context<Self>) {
        self.live.iter_mut().for_each(|live| live.subscriptions.follow_lists(info));
        self.listen(info.revision, SHORTEST_PAUSE, context);
    }

    /// A stateless server may end the stream by cancelling its request, and send no reply.
    pub(super) fn end_stream(&self, cancelled: Option<&Id>) {
        if let (Some(live), Some(id)) = (&self.live, cancelled.and_then(Id::as_ours))
            && live.subscriptions.stream == Some(id)
        {
            live.channel.deliver(id, Ok(Json::EMPTY_OBJECT));
        }
    }

    /// Opens the stream, in place of any earlier one.
    fn listen(&mut self, revision: Revision, pause: Duration, context: &mut Context<Self>) {
        let capabilities = self.capabilities();
        let Some(live) = &mut self.live else { return };
        // The new one opens first, so that nothing is lost in between.
        let params = live.subscriptions.listen_params().map(|params| revision.params(params, &capabilities));
        let opened = params.map(|params| live.channel.listen(params));
        if let Some(earlier) =
            std::mem::replace(&mut live.subscriptions.stream, opened.as_ref().map(|(id, _)| *id))
        {
            live.channel.withdraw(earlier);
        }
        let Some((id, reply)) = opened else { return };
        let ended = async move {
            let (began, end) = (Instant::now(), reply.await.ok()?);
            let was_steady = began.elapsed() > LONGEST_PAUSE;
            let pause = if was_steady { SHORTEST_PAUSE } else { (pause * 4).min(LONGEST_PAUSE) };
            sleep(pause).await;
            (!end.is_err_and(|error| error.is_unknown_method())).then_some(pause)
        };
        context.spawn(ended.into_actor(self).map(move |again, this, context| {
            let is_latest = this.live.as_ref().is_some_and(|live| live.subscriptions.stream == Some(id));
            let Some(pause) = again.filter(|_| is_latest) else { return };
            this.listen(revision, pause, context);
            // Changes in the gap went unnoticed. A server that keeps refusing is not polled for them.
            if pause < LONGEST_PAUSE {
                this.owe_refresh(context);
            }
        }));
    }
}
