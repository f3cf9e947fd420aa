//! The headers that repeat a request's body for proxies. They must agree with it, or a proxy's rules would
//! be about one request and we would serve another.

use axum::http::{HeaderMap, HeaderName};

use crate::config::Provider;
use crate::gateway::calls::request::{Request, lacks};
use crate::gateway::replies::{HEADER_MISMATCH, unsupported_version};
use crate::hub::Hub;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::RpcError;
use crate::protocol::method;
use crate::transport::http::headers::{ParamHeader, VERSION, decode};

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// Whether the request is of the stateless era, by its envelope and its version header together.
pub(crate) fn is_stateless(headers: &HeaderMap, request: &Request) -> Result<bool, RpcError> {
    let is_handshake =
        |version: &str| Revision::parse(version).is_some_and(|revision| !revision.is_stateless());
    let header = headers.get(VERSION).map(|version| String::from_utf8_lossy(version.as_bytes()));
    if let Some(version) = request.meta.text(meta::VERSION)
        && header.as_deref() != Some(&version)
        && !(is_handshake(&version) && header.as_deref().is_none_or(is_handshake))
    {
        return Err(mismatch(&VERSION));
    }
    if request.stateless_revision()?.is_some() {
        return Ok(true);
    }
    // `initialize` is where a version is agreed on, so its header means nothing yet.
    match header.filter(|version| !is_handshake(version) && request.method != method::INITIALIZE) {
        None => Ok(false),
        Some(version) if Revision::parse(&version).is_some() => Err(lacks(meta::VERSION)),
        Some(version) => Err(unsupported_version(&version)),
    }
}

/// Checks the other headers of a stateless request.
pub(crate) async fn check(headers: &HeaderMap, request: &mut Request, hub: &Hub) -> Result<(), RpcError> {
    if headers.get(METHOD).is_none_or(|method| method != &*request.method) {
        return Err(mismatch(&METHOD));
    }
    let name = match &*request.method {
        method::CALL_TOOL | method::GET_PROMPT => request.text("name")?,
        method::READ_RESOURCE => request.text("uri")?,
        method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => request.text("taskId")?,
        _ => return Ok(()),
    };
    if headers.get(NAME).and_then(decode).as_deref() != Some(&name) {
        return Err(mismatch(&NAME));
    }
    if request.method != method::CALL_TOOL {
        return Ok(());
    }
    // Only its schema says which headers a tool has.
    let mut snapshot = hub.snapshot();
    if !snapshot.knows(&name) {
        hub.await_route(&name).await;
        snapshot = hub.snapshot();
    }
    let snapshot = request.snapshot.insert(snapshot);
    let Some(route) = snapshot.routes.get(&*name) else { return Ok(()) };
    for param in ParamHeader::all_of(&route.definition).unwrap_or_default() {
        let agrees = match (headers.get(&param.header).map(decode), param.value_in(&request.params)) {
            (Some(Some(said)), Some(value)) if value.is_number() => {
                said.parse::<f64>().ok() == value.deserialize().ok()
            }
            (Some(Some(said)), Some(value)) => *said == *value.to_plain_text(),
            // A schema that was rewritten for a provider no longer asks for the header.
            (None, value) => value.is_none() || snapshot.schemas != Provider::Mcp,
            (Some(_), _) => false,
        };
        if !agrees {
            return Err(mismatch(&param.header));
        }
    }
    Ok(())
}

fn mismatch(header: &HeaderName) -> RpcError {
    RpcError::new(
        HEADER_MISMATCH,
        format!("Header mismatch: `{header}` is missing, or does not match the body"),
    )
}
