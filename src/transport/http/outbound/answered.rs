//! A call that is answered under its own id, but with an HTTP status that would otherwise have it sent again.

use std::time::Duration;

use tokio::time::timeout;

use super::Outbound;
use crate::protocol::decode::Incoming;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::transport::TransportEvent;
use crate::transport::http::failure::{Consequence, HttpFailure};

/// How long the answer is held back, so that the next call does not meet the same lost session.
const SESSION_CHECK: Duration = Duration::from_secs(2);

impl Outbound {
    pub(super) async fn settle_answered(
        &self,
        id: u64,
        mut answer: Result<Json, RpcError>,
        failed: HttpFailure,
    ) {
        let (tasks, failure) = (&self.parts.tasks, self.parts.sender.masked(failed.failure));
        self.streams.inbound.mask_tokens(&mut answer);
        let is_lost = failed.consequence == Consequence::TransportLost && self.has_lost_session().await;
        if is_lost {
            tasks.lose(failure.clone());
        }
        let event = if is_lost || failed.consequence == Consequence::LoginRenewed {
            TransportEvent::Refused { id, answer, failure: failure.into() }
        } else {
            Incoming::Frame(Frame::response(Id::Number(id), answer)).into()
        };
        tasks.report(event).await;
    }

    /// The status may have been about the tool's own subject, and a new session would lose the server's state.
    async fn has_lost_session(&self) -> bool {
        let (sender, session) = (&self.parts.sender, &self.parts.session);
        if !session.has_handshake() {
            return true;
        }
        let id = Id::Other(Json::string("hermes-mcp/session-check"));
        let ping = self.posting(&Frame::Request { id, method: method::PING.into(), params: Object::new() });
        let check = async {
            let failed = match sender.send(&ping, session).await {
                Ok(reply) if reply.response.status().is_success() => return false,
                Ok(mut reply) => {
                    reply.had_session = true;
                    sender.refusal(reply).await
                }
                Err(failed) => failed,
            };
            failed.consequence == Consequence::TransportLost || self.has_changed_era(&failed)
        };
        timeout(SESSION_CHECK, check).await.unwrap_or(false)
    }
}
