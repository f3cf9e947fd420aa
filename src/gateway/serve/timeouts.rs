//! How long a client is waited for, when it does not read or does not call.

use std::time::Duration;

/// For it to read, once its input has ended. A client that reads, however slowly, gets its last replies whole.
pub(super) const LAST_READ: Duration = Duration::from_secs(5);

/// For it to read, after a signal to stop.
pub(super) const LAST_WRITE: Duration = Duration::from_secs(1);

/// For it to read, while other clients' replies wait for the memory that its own take.
pub(super) const CROWDED_READ: Duration = Duration::from_secs(3);

/// For its next request, while a new client needs its place. It pauses even within a handshake.
pub(super) const SHORTEST_IDLENESS: Duration = Duration::from_secs(1);
