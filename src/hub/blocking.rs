//! The hub for threads that run no async code.

use futures_executor::block_on;

use super::Hub;
use crate::api::caller::Caller;
use crate::api::error::Error;
use crate::api::output::ToolOutput;
use crate::api::status::ServerStatus;
use crate::catalog::tools::Tools;
use crate::protocol::json::Json;

/// A [`Hub`] whose methods block. Never use it on the thread that the actors run on.
///
/// ```
/// use hermes_mcp::{Config, ErrorKind, Hub};
/// use serde_json::json;
///
/// # let home = tempfile::tempdir()?;
/// # let config = Config::loader().home(home.path()).file("tests/fixture/notes.yaml").load()?;
/// let hub = Hub::builder(config).start()?.blocking();
/// assert_eq!(hub.call("mcp__files__read_file", json!({"path": "notes.md"}))?.text(), "Buy milk.");
/// assert_eq!(hub.call("mcp__files__shred", json!({})).unwrap_err().kind(), ErrorKind::UnknownTool);
/// hub.shutdown();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct BlockingHub(Hub);

impl BlockingHub {
    pub(super) fn new(hub: Hub) -> Self {
        Self(hub)
    }

    /// See [`Hub::ready`].
    pub fn ready(&self) {
        block_on(self.0.ready());
    }

    /// See [`Hub::tools`].
    pub fn tools(&self) -> Tools {
        self.0.tools()
    }

    /// See [`Hub::call`].
    pub fn call(&self, tool: &str, arguments: impl Into<Json>) -> Result<ToolOutput, Error> {
        block_on(self.0.call(tool, arguments))
    }

    /// See [`Hub::call_as`].
    pub fn call_as(
        &self,
        caller: Caller,
        tool: &str,
        arguments: impl Into<Json>,
    ) -> Result<ToolOutput, Error> {
        block_on(self.0.call_as(caller, tool, arguments))
    }

    /// See [`Hub::status`].
    pub fn status(&self) -> Vec<ServerStatus> {
        block_on(self.0.status())
    }

    /// See [`Hub::shutdown`].
    pub fn shutdown(&self) {
        block_on(self.0.shutdown());
    }

    /// Runs any other method of the hub to its end: `hub.wait(Hub::discover)`.
    pub fn wait<T>(&self, method: impl AsyncFnOnce(&Hub) -> T) -> T {
        block_on(method(&self.0))
    }
}
