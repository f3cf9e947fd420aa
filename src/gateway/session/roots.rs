//! Learns a client's roots: a handshake-era client's when they change, and a stateless client's with its calls.

use serde_json::json;

use super::Session;
use crate::api::roots::Roots;
use crate::gateway::Reply;
use crate::messages::registry::ServerView;
use crate::protocol::era::{Revision, meta};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::protocol::outbox::Outbox;
use crate::render::repair_result;
use crate::util::sync::lock;

/// The key of our question, and the state that comes back with the answer. It stands for nothing that a client
/// could not say anyway, so it needs no signature, and is good with another daemon too.
const KEY: &str = "hermes-mcp/roots";

pub(crate) fn are_declared(capabilities: Option<&Json>) -> bool {
    capabilities.and_then(Json::to_object).is_some_and(|all| all.get("roots").is_some_and(Json::is_object))
}

impl Session {
    /// Never returns.
    pub(super) async fn follow_roots(&self, outbox: &Outbox) {
        let roots = self.service.hub.roots();
        loop {
            self.roots_changed.notified().await;
            if are_declared(self.preferences().0.as_ref()) {
                let answer =
                    self.client_requests.request(outbox, method::LIST_ROOTS.into(), Object::new()).await;
                roots.set(answer.unwrap_or_else(|_| roots.now()));
            }
        }
    }

    /// Takes the answer to [`Session::ask_for_roots`] out of a request. Says whether this request may be asked.
    pub(crate) fn take_roots(&self, params: &mut Object, meta: &Object, revision: Revision) -> bool {
        if !self.is_on_stdio || !revision.is_stateless() {
            return false;
        }
        match params.get("requestState").map(Json::to_plain_text) {
            None => return are_declared(meta.get(meta::CAPABILITIES)),
            Some(state) if state == KEY => {
                params.remove("requestState");
                let answer = params.remove("inputResponses").and_then(|all| all.to_object()?.object(KEY));
                let answer = answer.filter(|answer| answer.get("roots").and_then(Json::to_array).is_some());
                self.service.hub.roots().set(answer.map_or(Roots::NONE, Json::from));
                lock(&self.state).has_given_roots = true;
            }
            Some(_) => {}
        }
        false
    }

    /// The `input_required` result that asks for the roots, if the request's server may need them. Without
    /// `server`, that could be any.
    ///
    /// A stateless client announces no changes, so it is asked at each request to a server that uses roots.
    pub(crate) fn ask_for_roots(&self, server: Option<&str>) -> Option<Reply> {
        let (hub, is_first) = (&self.service.hub, !lock(&self.state).has_given_roots);
        let needs_them = |view: &ServerView| {
            let name = &*view.scoped.server.name;
            let asks_by_itself =
                view.listing.as_ref().is_some_and(|it| it.server_info.revision.is_stateless());
            server.is_none_or(|server| server == name)
                && !asks_by_itself
                && (is_first || hub.roots().are_asked_for_by(name))
        };
        let snapshot = hub.snapshot();
        (snapshot.servers.iter().any(needs_them) || is_first && !snapshot.is_settled && server.is_none())
            .then(|| {
                let mut result = Object::new();
                repair_result::set_result_envelope(&mut result, Revision::STATELESS);
                result.set("resultType", json!("input_required"));
                result.set("inputRequests", json!({KEY: {"method": method::LIST_ROOTS, "params": {}}}));
                Ok(result.with("requestState", json!(KEY)).into())
            })
    }
}
