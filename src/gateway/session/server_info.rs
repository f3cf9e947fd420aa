//! How the gateway introduces itself and its servers.

use serde_json::json;

use crate::catalog::names::Naming;
use crate::gateway::calls::questions::retain_extensions;
use crate::gateway::replies::{supported_versions, uncacheable};
use crate::messages::registry::{ServerView, Snapshot};
use crate::protocol::era::{IMPLEMENTATION, Revision, meta};
use crate::protocol::extension;
use crate::protocol::handshake::ServerInfo;
use crate::protocol::json::{Json, Object};
use crate::render::repair_result;

/// The result of `initialize` or `server/discover`.
pub(crate) fn result(snapshot: &Snapshot, instructions: &str, revision: Revision) -> Json {
    let identity = identity(snapshot);
    let mut result = if revision.is_stateless() {
        Object::new().with("supportedVersions", json!(supported_versions()))
    } else {
        Object::new().with("protocolVersion", json!(revision.as_str())).with("serverInfo", identity.clone())
    };
    result.set("capabilities", capabilities(snapshot, revision));
    if !instructions.is_empty() {
        result.set("instructions", Json::string(instructions));
    }
    let mut result = uncacheable(result, revision);
    if repair_result::set_result_envelope(&mut result, revision) {
        result.set("_meta", Object::new().with(meta::SERVER_INFO, identity));
    }
    result.into()
}

/// A server under its own names goes by its own `serverInfo`, from which some clients derive their tools' names.
fn identity(snapshot: &Snapshot) -> Json {
    let sole = snapshot.servers.first().filter(|_| snapshot.naming == Naming::Own);
    let info = sole.and_then(|view| view.listing.as_ref()?.server_info.implementation.as_ref()?.to_object());
    let Some(mut info) = info.filter(|info| info.text("name").is_some()) else { return IMPLEMENTATION };
    // Strict clients refuse a greeting with a null in it, or without a version in text.
    info.retain(|key, value| !value.is_null() && repair_result::is_valid_field(key, value));
    let version = info.get("version").map(Json::to_plain_text).unwrap_or_default();
    info.with("version", Json::string(&version)).into()
}

/// Clients spend requests, and even tools, on each capability. So one is left out if no server has it, unless
/// the servers are not all known yet: a handshake cannot be corrected.
fn capabilities(snapshot: &Snapshot, revision: Revision) -> Object {
    let some_may = |does: fn(&ServerInfo) -> bool| {
        let may = |view: &ServerView| view.listing.as_ref().is_none_or(|listing| does(&listing.server_info));
        snapshot.servers.is_empty() || snapshot.servers.iter().any(may)
    };
    let mut capabilities = json!({"tools": {"listChanged": true}, "logging": {}});
    if some_may(|server| server.offers("prompts")) {
        capabilities["prompts"] = json!({"listChanged": true});
    }
    if some_may(|server| server.offers("resources")) {
        let subscribe = some_may(|server| server.declares("resources", "subscribe"));
        capabilities["resources"] = json!({"listChanged": true, "subscribe": subscribe});
    }
    // The first revision had the method without the capability.
    if some_may(|server| server.offers("prompts") || server.offers("resources")) {
        capabilities["completions"] = json!({});
    }
    let mut extensions = extensions(snapshot);
    match revision {
        _ if !some_may(ServerInfo::has_tasks) => {}
        Revision::HANDSHAKE => {
            capabilities["tasks"] = json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}})
        }
        _ if revision.is_stateless() => extensions.set(extension::TASKS, Json::EMPTY_OBJECT),
        _ => {}
    }
    let mut capabilities = Json::from(capabilities).to_object().unwrap_or_default();
    capabilities.set("extensions", extensions);
    capabilities.retain(|name, details| name != "extensions" || *details != Json::EMPTY_OBJECT);
    capabilities
}

fn extensions(snapshot: &Snapshot) -> Object {
    let mut all = Object::new();
    for listing in snapshot.servers.iter().filter_map(|view| view.listing.as_ref()) {
        let mut theirs = Object::new().with("extensions", listing.server_info.extensions());
        retain_extensions(&mut theirs, snapshot.naming);
        for (name, settings) in theirs.object("extensions").unwrap_or_default().iter() {
            all.insert(name.into(), settings.clone());
        }
    }
    all
}
