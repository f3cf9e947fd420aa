//! What a transport has to do with the tasks that are followed on it.

use foldhash::HashMap;
use tokio::sync::oneshot;

use crate::messages::connection::CallId;
use crate::protocol::frame::RpcError;
use crate::protocol::json::Json;

#[derive(Default)]
pub(crate) struct LiveTasks {
    /// For each call, the request on which a stateless server announces changes to its task.
    pub streams: HashMap<CallId, (u64, oneshot::Receiver<Result<Json, RpcError>>)>,
    /// The server is to be recycled when the last task has ended.
    pub owes_recycling: bool,
    /// The latest task that was cancelled because its call had ended before its handle came.
    pub last_orphan: Option<Json>,
}
