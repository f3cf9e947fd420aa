//! The span of a client's request, from its arrival to the reply that the client gets.

use std::sync::Arc;

use super::{Session, Work, forward};
use crate::api::caller::span::Answer;
use crate::gateway::calls::request::Request;
use crate::observe::{Arrival, Wire};
use crate::protocol::era::Revision;
use crate::protocol::frame::{Id, RpcError};
use crate::protocol::json::Json;
use crate::protocol::method;
use crate::protocol::outbox::Outbox;
use crate::render::repair_result;
use crate::util::offload::off_thread_if_large;

/// [`forward::begin`], within a span if there are traces.
pub(super) fn begin(
    session: &Arc<Session>,
    id: &Id,
    mut request: Request,
    revision: Revision,
    outbox: &Arc<Outbox>,
) -> Result<Work, RpcError> {
    let span = session.service.hub.start_span(|| Arrival {
        method: &request.method,
        name: request.params.text("name"),
        meta: request.meta.clone(),
        client: session.client_name(&request.meta),
        wire: Some(Wire { id, revision, is_stdio: session.is_on_stdio }),
    });
    let Some(span) = span else { return forward::begin(session, request, revision, outbox) };
    request.span = Some(span.0.clone());
    let is_tool_call = request.method == method::CALL_TOOL;
    let work = forward::begin(session, request, revision, outbox)
        .inspect_err(|error| span.end(Answer::RpcError(error.code)))?;
    Ok(Work::later(async move {
        let reply = work.reply().await;
        span.end(match &reply {
            Ok(result) if is_tool_call && is_error(result.clone()).await => Answer::ToolError,
            Ok(_) => Answer::Result,
            Err(error) => Answer::RpcError(error.code),
        });
        reply
    }))
}

async fn is_error(result: Json) -> bool {
    off_thread_if_large(result.len(), move || repair_result::is_error(&result)).await
}
