//! Finding out what a server speaks: with the first requests on a transport, and when that no longer holds.

use reqwest::StatusCode;

use super::Outbound;
use crate::api::failure::Failure;
use crate::config::{EraChoice, RemoteTransport};
use crate::lifecycle::state::Fault;
use crate::protocol::frame::{Frame, RpcError};
use crate::transport::http::failure::{Consequence, HttpFailure, STATELESS_ERRORS, UNSUPPORTED_VERSION};
use crate::transport::http::inbound::Pending;

/// The statuses with which a legacy SSE server, or a web site, turns down a POST to its address.
const NOT_STREAMABLE: [u16; 6] = [400, 404, 405, 406, 411, 501];

/// How servers of the handshake era turn down a request that no handshake came before.
const WANTS_HANDSHAKE: [&str; 4] = ["session id", "session-id", "not initialized", "protocol version"];

impl Outbound {
    /// Lets frames leave.
    pub(crate) async fn open(&self) -> Result<(), Failure> {
        self.parts.sender.prepare().await?;
        if self.parts.sender.launch.transport == RemoteTransport::Sse || self.parts.session.take_sse_hint() {
            self.streams.open_sse().await.map_err(|failed| failed.failure)?;
        }
        self.is_open.cancel();
        Ok(())
    }

    /// Sends `initialize` or `server/discover`. The handshake tries the other if it gets a JSON-RPC error,
    /// so the first refusal is made one. The last stays as it is, with its class and its hint.
    pub(super) async fn greet(&self, pending: Pending, frame: &Frame) -> Result<(), HttpFailure> {
        let is_first = !self.has_tried_opening.replace(true);
        let Err(mut failed) = self.request(pending, frame).await else { return Ok(()) };
        if pending.is_initialize && self.may_be_sse(&failed) {
            match self.streams.open_sse().await {
                Ok(()) => return self.request(pending, frame).await,
                Err(sse) if sse.failure.fault != Fault::TRANSIENT => return Err(sse),
                Err(_) => {}
            }
        }
        if is_first && self.may_be_other_era(pending, &failed) {
            let message = self.parts.sender.mask(&failed.failure.message);
            failed.rpc.get_or_insert(RpcError::new(RpcError::METHOD_NOT_FOUND, message));
        }
        Err(failed)
    }

    /// Servers, and the firewalls before them, turn down `server/discover` with any status and any body.
    fn may_be_other_era(&self, pending: Pending, failed: &HttpFailure) -> bool {
        self.parts.sender.endpoint.server.era != EraChoice::Legacy
            && failed.status.is_some()
            && !failed.is_busy()
            && failed.consequence != Consequence::TransportLost
            && (!pending.is_initialize || failed.failure.fault == Fault::TRANSIENT)
    }

    /// Whether a request was turned down for its revision, as after an upgrade or a rollback. A stateless transport
    /// has no session to lose, so nothing else would ever make it ask again.
    pub(super) fn has_changed_era(&self, failed: &HttpFailure) -> bool {
        let code = failed.rpc.as_ref().map(|rpc| rpc.code);
        let wants_handshake = || {
            let said = failed.failure.message.to_lowercase();
            WANTS_HANDSHAKE.iter().any(|phrase| said.contains(phrase))
        };
        self.parts.session.has_listed()
            && failed.status == Some(StatusCode::BAD_REQUEST)
            && match code {
                Some(UNSUPPORTED_VERSION) => true,
                Some(RpcError::INVALID_PARAMS) => false,
                Some(code) if STATELESS_ERRORS.contains(&code) => self.parts.session.has_handshake(),
                _ => !self.parts.session.has_handshake() && wants_handshake(),
            }
    }

    fn may_be_sse(&self, failed: &HttpFailure) -> bool {
        failed.status.is_some_and(|status| NOT_STREAMABLE.contains(&status.as_u16()))
            && failed.rpc.as_ref().is_none_or(|rpc| !STATELESS_ERRORS.contains(&rpc.code))
            && !self.parts.session.is_sse()
            && !self.parts.sender.launch.strict_redirect_headers
    }
}
