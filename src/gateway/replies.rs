//! What the gateway says in its own name, in the form that each revision wants.

use serde_json::json;

use crate::api::error::{Error, ErrorKind};
use crate::api::event::{LogLevel, LogMessage};
use crate::hub::dispatch::CallContext;
use crate::protocol::decode::DecodeError;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::render::repair_result;
use crate::util::offload::off_thread_if_large;

pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
pub(crate) const HEADER_MISMATCH: i64 = -32020;
pub(crate) const MISSING_CAPABILITY: i64 = -32021;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

/// The key of `_meta` that carries the code of a failure that is ours and not the tool's.
const CODE: &str = "hermes-mcp/code";

pub(crate) fn invalid_params(message: impl Into<String>) -> RpcError {
    RpcError::new(INVALID_PARAMS, message)
}

pub(crate) fn not_a_message() -> RpcError {
    RpcError::new(RpcError::PARSE_ERROR, "This is not a JSON-RPC message")
}

pub(crate) fn unreadable(decode_error: DecodeError) -> RpcError {
    match decode_error {
        DecodeError::NoRoom => RpcError {
            data: Some(json!({CODE: ErrorKind::Overloaded.code()}).into()),
            ..RpcError::new(
                RpcError::INTERNAL,
                format!("The message is {decode_error}. It was not run, so try again."),
            )
        },
        _ => RpcError::new(RpcError::INVALID_REQUEST, format!("The message is {decode_error}")),
    }
}

/// What a server gets in place of an answer to its question.
pub(crate) fn unreadable_answer(decode_error: DecodeError) -> RpcError {
    RpcError::new(RpcError::INVALID_REQUEST, format!("The client's answer is {decode_error}"))
}

pub(crate) fn id_in_use() -> RpcError {
    RpcError::new(RpcError::INVALID_REQUEST, "The id belongs to a request that is still open")
}

pub(crate) fn unsupported_version(requested: &str) -> RpcError {
    let data = json!({"supported": supported_versions(), "requested": requested});
    RpcError { data: Some(data.into()), ..RpcError::new(UNSUPPORTED_VERSION, "Unsupported protocol version") }
}

/// The eras have different codes for this.
pub(crate) fn no_such_resource(uri: &str, revision: Revision) -> RpcError {
    let code = if revision.is_stateless() { INVALID_PARAMS } else { RESOURCE_NOT_FOUND };
    RpcError { data: Some(json!({"uri": uri}).into()), ..RpcError::new(code, "Resource not found") }
}

pub(crate) fn after_panic() -> RpcError {
    RpcError::new(
        RpcError::INTERNAL,
        "hermes-mcp had an internal error; the request may or may not have taken effect",
    )
}

pub(crate) fn shutting_down() -> RpcError {
    RpcError::new(
        RpcError::INTERNAL,
        "hermes-mcp is shutting down; the request may or may not have taken effect",
    )
}

pub(crate) fn revoked() -> RpcError {
    RpcError::new(
        RpcError::INTERNAL,
        "The token has been removed; the request may or may not have taken effect",
    )
}

pub(crate) fn supported_versions() -> [&'static str; 5] {
    Revision::NEWEST_FIRST.map(Revision::as_str)
}

pub(crate) fn log_level(level: &Json) -> Result<LogLevel, RpcError> {
    level.deserialize().map_err(|_| invalid_params("Unknown log level"))
}

pub(crate) fn finish(mut result: Object, revision: Revision) -> Json {
    repair_result::set_result_envelope(&mut result, revision);
    result.into()
}

/// What we offer can change at any moment, and depends on whose config it is.
pub(crate) fn uncacheable(result: Object, revision: Revision) -> Object {
    if revision.is_stateless() {
        result.with("ttlMs", json!(0)).with("cacheScope", json!("private"))
    } else {
        result
    }
}

/// The result of `call` in a form that a strict client takes, and whether it is marked as an error.
pub(crate) async fn tool_result(call: &CallContext, raw: Json, revision: Revision) -> (Json, bool) {
    // Older clients know of no `outputSchema`, and the search tools have none.
    let owes_structure = revision >= Revision::V2025_06_18
        && !call.is_through_search
        && call.route().is_some_and(|route| route.definition.promises_structure(revision));
    off_thread_if_large(raw.len(), move || repair_result::strict_tool_result(raw, revision, owes_structure))
        .await
}

pub(crate) fn list(key: &'static str, items: impl IntoIterator<Item = Json>, revision: Revision) -> Json {
    finish(uncacheable(Object::new().with(key, Json::array(items)), revision), revision)
}

/// The server's own error, or ours with its code.
pub(crate) fn failure(error: &Error, revision: Revision) -> RpcError {
    match (error.kind(), error.rpc()) {
        (_, Some(theirs)) => RpcError { code: code_for(theirs.code, revision), ..theirs.clone() },
        (ErrorKind::UnknownTool | ErrorKind::UnknownServer | ErrorKind::InvalidRequest, _) => {
            invalid_params(error.explained())
        }
        (kind, _) => RpcError {
            data: Some(json!({CODE: kind.code()}).into()),
            ..RpcError::new(RpcError::INTERNAL, error.explained())
        },
    }
}

/// The stateless era forbids the codes that it has retired or reserved. Those about headers and versions concern
/// our connection to the server, and would send the client looking for a fault in its own request.
fn code_for(code: i64, revision: Revision) -> i64 {
    match code {
        _ if !revision.is_stateless() => code,
        RESOURCE_NOT_FOUND => INVALID_PARAMS,
        MISSING_CAPABILITY => code,
        -32099..=-32020 => RpcError::INTERNAL,
        _ => code,
    }
}

/// A model reads results and not errors, so a failure that it can act on is made a result.
pub(crate) fn failed_call(error: &Error, revision: Revision) -> Result<Json, RpcError> {
    match error.kind() {
        ErrorKind::ServerError
        | ErrorKind::UnknownTool
        | ErrorKind::UnknownServer
        | ErrorKind::InvalidRequest => Err(failure(error, revision)),
        kind => {
            let result = Object::new()
                .with("content", Json::array([repair_result::text_block(&error.explained())]))
                .with("isError", json!(true))
                .with("_meta", json!({CODE: kind.code()}));
            Ok(finish(result, revision))
        }
    }
}

pub(crate) fn log(message: &LogMessage) -> Frame {
    let params = Object::new()
        .with("level", json!(message.level))
        .with("logger", Json::string(&message.source()))
        .with("data", message.data.clone());
    Frame::notification(method::LOG, params)
}

/// Takes back a question of ours, or ends a subscription.
pub(crate) fn cancelled(id: &Id) -> Frame {
    Frame::notification(method::CANCELLED, Object::new().with("requestId", id))
}

pub(crate) fn for_subscription(id: &Id) -> Object {
    Object::new().with("_meta", Object::new().with(meta::SUBSCRIPTION, id))
}
