//! The changes that the gateway passes on to its clients.

use std::sync::Arc;

use crate::protocol::json::{Json, Object};

/// What may concern any client.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    Tools {
        generation: u64,
    },
    Prompts,
    Resources,
    Updated {
        server: Arc<str>,
        uri: Arc<str>,
    },
    /// An extension's notification, or the end of a URL elicitation.
    Notification {
        server: Arc<str>,
        method: Arc<str>,
        params: Json,
    },
    /// A task of this handshake-era client has another status.
    Task {
        conversation: u64,
        params: Object,
    },
    /// Some changes were missed.
    Anything,
}
