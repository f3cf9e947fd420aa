//! Tells a client, once, that a server has lost what it held for that client.
//!
//! A daemon's records die with it. So it tells the client's relay of each server that is used, and the relay
//! tells the next daemon. The client sees neither notification.

use std::sync::Arc;

use serde_json::json;

use super::Session;
use crate::protocol::frame::Frame;
use crate::protocol::json::{Json, Object};
use crate::protocol::outbox::Outbox;
use crate::render::repair_result;

pub(crate) const SERVER_USED: &str = "notifications/hermes-mcp/server_used";
pub(crate) const SERVER_LOST: &str = "notifications/hermes-mcp/server_lost";

/// Called when a request to `server` has ended. Says whether its reply is to carry the note.
pub(crate) fn is_due(session: &Session, server: &str, is_tool_result: bool, outbox: &Outbox) -> bool {
    let changes = session.usage.take_changes(server, is_tool_result);
    if changes.is_first_use && session.is_relayed() {
        outbox.push(&Frame::notification(SERVER_USED, Object::new().with("server", json!(server))));
    }
    changes.has_lost_state && session.service.hub.config().settings().restart_note
}

/// Takes the parameters of a [`SERVER_LOST`].
pub(crate) fn handle_lost(session: &Session, params: &Object) {
    let (config, name) = (session.service.hub.config(), params.text("server").unwrap_or_default());
    if let Some(server) = config.servers().find(|server| *server.name == *name) {
        session.usage.record_lost(Arc::clone(&server.name));
    }
}

pub(crate) fn append(result: Json, server: &str) -> Json {
    let note = format!(
        "[hermes-mcp] The server '{server}' was restarted after a failure. Any state that it held from your \
         earlier calls, such as open pages or a transaction, is lost."
    );
    repair_result::with_last_text(&result.to_object().unwrap_or_default(), &note).into()
}
