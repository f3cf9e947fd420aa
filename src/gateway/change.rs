//! The changes that the gateway passes on to its clients.

use std::sync::Arc;

use crate::protocol::json::Json;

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
    /// Some changes were missed.
    Anything,
}
