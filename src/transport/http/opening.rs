//! Finding out what a server speaks: with the first requests on a link, and when that no longer holds.

use std::rc::Rc;

use reqwest::StatusCode;

use super::Link;
use super::inbound::Asked;
use super::verdict::{Consequence, STATELESS_ERRORS, Trouble, UNSUPPORTED_VERSION};
use crate::config::EraChoice;
use crate::lifecycle::state::Fault;
use crate::protocol::frame::{Frame, RpcError};

/// The statuses with which a legacy SSE server, or a web site, turns down a POST to its address.
const NOT_STREAMABLE: [u16; 6] = [400, 404, 405, 406, 411, 501];

/// How servers of the handshake era turn down a request that no handshake came before.
const WANTS_HANDSHAKE: [&str; 4] = ["session id", "session-id", "not initialized", "protocol version"];

impl Link {
    /// Sends `initialize` or `server/discover`. The handshake tries the other if it hears a JSON-RPC error,
    /// so the first refusal is made one. The last stays as it is, with its class and its hint.
    pub(super) async fn greet(self: &Rc<Self>, asked: Asked, frame: &Frame) -> Result<(), Trouble> {
        let is_first = !self.has_tried_opening.replace(true);
        let Err(mut trouble) = self.ask(asked, frame).await else { return Ok(()) };
        if asked.is_initialize && self.may_be_sse(&trouble) {
            match self.open_sse().await {
                Ok(()) => return self.ask(asked, frame).await,
                Err(verdict) if verdict.failure.fault != Fault::TRANSIENT => return Err(verdict),
                Err(_) => {}
            }
        }
        if is_first && self.may_be_other_era(asked, &trouble) {
            let message = self.mask(&trouble.failure.message);
            trouble.rpc.get_or_insert(RpcError::new(RpcError::METHOD_NOT_FOUND, message));
        }
        Err(trouble)
    }

    /// Servers, and the firewalls before them, turn down `server/discover` with any status and any body.
    fn may_be_other_era(&self, asked: Asked, trouble: &Trouble) -> bool {
        self.endpoint.server.era != EraChoice::Legacy
            && trouble.status.is_some()
            && !trouble.is_busy()
            && trouble.consequence != Consequence::LinkLost
            && (!asked.is_initialize || trouble.failure.fault == Fault::TRANSIENT)
    }

    /// Whether a request was turned down for its revision, as after an upgrade or a rollback. A stateless link
    /// has no session to lose, so nothing else would ever make it ask again.
    pub(super) fn has_changed_era(&self, trouble: &Trouble) -> bool {
        let code = trouble.rpc.as_ref().map(|rpc| rpc.code);
        let wants_handshake = || {
            let said = trouble.failure.message.to_lowercase();
            WANTS_HANDSHAKE.iter().any(|phrase| said.contains(phrase))
        };
        self.has_listed()
            && trouble.status == Some(StatusCode::BAD_REQUEST)
            && match code {
                Some(UNSUPPORTED_VERSION) => true,
                Some(RpcError::INVALID_PARAMS) => false,
                Some(code) if STATELESS_ERRORS.contains(&code) => self.revision.get().is_some(),
                _ => self.revision.get().is_none() && wants_handshake(),
            }
    }

    fn may_be_sse(&self, trouble: &Trouble) -> bool {
        trouble.status.is_some_and(|status| NOT_STREAMABLE.contains(&status.as_u16()))
            && trouble.rpc.as_ref().is_none_or(|rpc| !STATELESS_ERRORS.contains(&rpc.code))
            && !self.is_sse()
            && !self.launch.strict_redirect_headers
    }
}
