//! A request's place in a trace, which travels with its caller. `observe::traces` makes the real ones.

use std::ops::Deref;
use std::sync::Arc;

use crate::api::error::Error;
use crate::config::Server;
use crate::protocol::era::Revision;
use crate::protocol::json::Object;

/// Its methods run on the caller's or the actors' thread, and must not block.
pub trait Span: Send + Sync {
    /// Starts the span of a request that is made on behalf of this one, and names it in `params` as the parent.
    fn child(&self, server: &Server, method: &str, params: &mut Object) -> OpenSpan;

    /// The request is being written to its server, perhaps not for the first time.
    fn sent(&self, id: u64, revision: Revision);

    /// Why the request has no result.
    fn fail(&self, error: &Error);

    /// Only the first end counts.
    fn end(&self, answer: Answer);
}

/// What the sender of a request has got.
#[derive(Clone, Copy)]
pub enum Answer {
    Result,
    /// A result with `isError`.
    ToolError,
    /// The code of a JSON-RPC error.
    RpcError(i64),
    /// It was cancelled, unless it has failed.
    Nothing,
}

/// Ends its span when it is dropped.
pub struct OpenSpan(pub Arc<dyn Span>);

impl OpenSpan {
    /// `outcome` has whether the result is marked as an error.
    pub(crate) fn finish(self, outcome: Result<bool, &Error>) {
        self.end(match outcome {
            Ok(false) => Answer::Result,
            Ok(true) => Answer::ToolError,
            Err(error) => {
                self.fail(error);
                error.rpc().map_or(Answer::Nothing, |rpc| Answer::RpcError(rpc.code))
            }
        });
    }
}

impl Deref for OpenSpan {
    type Target = dyn Span;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        self.end(Answer::Nothing);
    }
}
