//! For a client with a scope of its own: its roots go to the servers, and their logs come to it.

use std::time::Duration;

use tokio::time::sleep;

use super::Session;
use crate::api::event::Event;
use crate::gateway::replies;
use crate::gateway::service::ClientMode;
use crate::protocol::outbox::Outbox;
use crate::util::sync::lock;

/// How long servers wait to learn what the client can do, before they are told that it may answer anything.
const INTRODUCTION_WAIT: Duration = Duration::from_secs(3);

impl Session {
    /// Never returns.
    pub(crate) async fn host(&self, outbox: &Outbox) {
        if self.service.client_mode == ClientMode::Shared {
            return self.follow_roots(outbox).await;
        }
        let silence = async {
            sleep(INTRODUCTION_WAIT).await;
            // A wrapped server would have waited for its client, however slow.
            if self.service.hub.config().wrapped_for().is_none() {
                self.service.hub.advertise(ClientMode::capabilities());
            }
        };
        tokio::join!(self.follow_roots(outbox), self.pass_on_logs(outbox), silence);
    }

    async fn pass_on_logs(&self, outbox: &Outbox) {
        let mut events = self.service.hub.events();
        while let Some(event) = events.next().await {
            let state = lock(&self.state);
            if let (Event::Log(message), Some(_)) = (event, state.revision)
                && state.log_level.is_none_or(|level| message.level >= level)
            {
                outbox.offer(&replies::log(&message));
            }
        }
    }
}
