//! The changes that the gateway passes on to its clients.

use std::sync::Arc;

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
    /// Some changes were missed.
    Anything,
}
