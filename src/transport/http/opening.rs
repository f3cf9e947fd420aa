//! The first requests on a link, which find out what the server speaks.

use std::rc::Rc;

use super::Link;
use super::inbound::Asked;
use super::verdict::{Consequence, STATELESS_ERRORS, Trouble};
use crate::config::EraChoice;
use crate::lifecycle::state::Fault;
use crate::protocol::frame::{Frame, RpcError};

/// The statuses with which a legacy SSE server, or a web site, turns down a POST to its address.
const NOT_STREAMABLE: [u16; 6] = [400, 404, 405, 406, 411, 501];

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

    fn may_be_sse(&self, trouble: &Trouble) -> bool {
        trouble.status.is_some_and(|status| NOT_STREAMABLE.contains(&status.as_u16()))
            && trouble.rpc.as_ref().is_none_or(|rpc| !STATELESS_ERRORS.contains(&rpc.code))
            && !self.is_sse()
            && !self.launch.strict_redirect_headers
    }
}
