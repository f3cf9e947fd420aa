//! What the gateway says in its own name, in the form that each revision wants.

use serde_json::json;

use crate::catalog::names::Naming;
use crate::catalog::schema::Provider;
use crate::catalog::tools::Tools;
use crate::host::error::{Error, ErrorKind};
use crate::host::event::{LogLevel, LogMessage};
use crate::hub::Hub;
use crate::messages::registry::Snapshot;
use crate::protocol::era::{IMPLEMENTATION, Revision, meta};
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::{method, off_thread_if_large, result};
use crate::render::invisible::strip_description;
use crate::render::text::{one_line, shorten};

pub const PARSE_ERROR: i64 = -32700;
const INVALID_PARAMS: i64 = -32602;
const UNSUPPORTED_VERSION: i64 = -32022;

/// The key of `_meta` that carries the code of a failure that is ours and not the tool's.
const CODE: &str = "hermes-mcp/code";

pub fn invalid_params(message: impl Into<String>) -> RpcError {
    RpcError::new(INVALID_PARAMS, message)
}

/// The revision that a request's envelope names, or `None` for a request of the handshake era.
pub fn stateless_revision(meta: &Object, method: &str) -> Result<Option<Revision>, RpcError> {
    let missing = |key| invalid_params(format!("`_meta` lacks `{key}`"));
    let Some(version) = meta.get(meta::VERSION) else {
        let needs_envelope = method == method::DISCOVER || meta.get(meta::CAPABILITIES).is_some();
        return if needs_envelope { Err(missing(meta::VERSION)) } else { Ok(None) };
    };
    match Revision::parse(&version.to_prose()) {
        Some(revision) if !revision.is_stateless() && method != method::DISCOVER => Ok(None),
        Some(revision) if revision.is_stateless() => {
            meta.get(meta::CAPABILITIES)
                .filter(|it| it.is_object())
                .ok_or_else(|| missing(meta::CAPABILITIES))?;
            Ok(Some(revision))
        }
        _ => {
            let data = json!({"supported": supported_versions(), "requested": &*version.to_prose()});
            Err(RpcError {
                data: Some(data.into()),
                ..RpcError::new(UNSUPPORTED_VERSION, "Unsupported protocol version")
            })
        }
    }
}

fn supported_versions() -> [&'static str; 5] {
    Revision::NEWEST_FIRST.map(Revision::as_str)
}

pub fn log_level(level: &Json) -> Result<LogLevel, RpcError> {
    level.deserialize().map_err(|_| invalid_params("Unknown log level"))
}

pub fn finish(mut result: Object, revision: Revision) -> Json {
    result::stamp(&mut result, revision);
    result.into()
}

/// What we offer can change at any moment, and depends on whose config it is.
fn uncacheable(result: Object, revision: Revision) -> Object {
    if revision.is_stateless() {
        result.with("ttlMs", json!(0)).with("cacheScope", json!("private"))
    } else {
        result
    }
}

/// The result of `initialize` or `server/discover`.
pub fn greeting(snapshot: &Snapshot, revision: Revision) -> Json {
    let mut result = if revision.is_stateless() {
        Object::new().with("supportedVersions", json!(supported_versions()))
    } else {
        Object::new().with("protocolVersion", json!(revision.as_str())).with("serverInfo", IMPLEMENTATION)
    };
    result.set("capabilities", json!({"tools": {"listChanged": true}, "logging": {}}));
    let down = snapshot
        .unavailable
        .iter()
        .map(|(_, error)| shorten(&one_line(&error.to_string()), 300).into_owned());
    let own = snapshot.servers.iter().filter(|_| snapshot.naming == Naming::Own);
    let own = own.filter_map(|view| view.listing.as_ref()?.greeting.instructions.clone());
    let instructions: Vec<_> = own.chain(down).collect();
    if !instructions.is_empty() {
        result.set("instructions", Json::string(&strip_description(&instructions.join("\n"))));
    }
    finish(uncacheable(result, revision), revision)
}

pub fn tool_list(tools: &Tools, schemas: Provider, revision: Revision) -> Json {
    let tools = Json::array(tools.iter().map(|tool| tool.listed(schemas, revision)));
    finish(uncacheable(Object::new().with("tools", tools), revision), revision)
}

/// The result of the tool that the client called by this name, in a form that a strict client takes.
pub async fn tool_result(hub: &Hub, tool: &str, raw: Json, revision: Revision) -> Json {
    // Older clients know of no `outputSchema`.
    let owes_structure = revision >= Revision::V2025_06_18
        && hub.snapshot().routes.get(tool).is_some_and(|route| route.definition.promises_structure(revision));
    let size = raw.len();
    let mend = move || {
        let valid = result::tool_result(raw, revision);
        if owes_structure { result::owing_structure(valid) } else { valid }
    };
    off_thread_if_large(size, mend).await
}

/// A model reads results and not errors, so a failure that it can act on is made a result.
pub fn failed_call(error: &Error, revision: Revision) -> Result<Json, RpcError> {
    let text = match error.hint() {
        Some(hint) => format!("{error}\nHint: {hint}"),
        None => error.to_string(),
    };
    match (error.kind(), error.rpc()) {
        (_, Some(servers_own)) => Err(servers_own.clone()),
        (ErrorKind::UnknownTool | ErrorKind::UnknownServer | ErrorKind::InvalidRequest, _) => {
            Err(invalid_params(text))
        }
        (kind, _) => {
            let result = Object::new()
                .with("content", Json::array([result::text_block(&text)]))
                .with("isError", json!(true))
                .with("_meta", json!({CODE: kind.code()}));
            Ok(finish(result, revision))
        }
    }
}

pub fn log(message: &LogMessage) -> Frame {
    let params = Object::new()
        .with("level", json!(message.level))
        .with("logger", Json::string(&message.source()))
        .with("data", message.data.clone());
    Frame::notification(method::LOG, params)
}

pub fn for_subscription(id: &Id) -> Object {
    Object::new().with("_meta", Object::new().with(meta::SUBSCRIPTION, id))
}
