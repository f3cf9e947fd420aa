//! What a server is asked to announce. Several callers may want the same resource, and a stateless server
//! announces only on a request that stays open.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::protocol::frame::RpcError;
use crate::protocol::handshake::ServerInfo;
use crate::protocol::json::Object;
use crate::protocol::method;

const MAX_RESOURCES: usize = 16_384;

/// They end with their transport. Subscribers learn that the next one is ready, and subscribe again.
#[derive(Default)]
pub(crate) struct Subscriptions {
    /// The conversations that have subscribed to each URI.
    resources: BTreeMap<String, BTreeSet<u64>>,
    /// The lists whose changes a stateless server announces, as a filter of `subscriptions/listen`.
    lists: Map<String, Value>,
    /// The id of the latest such request.
    pub stream: Option<u64>,
}

/// What is to be done with a request.
#[derive(Debug, PartialEq)]
pub(crate) enum Handling {
    Send,
    /// It has succeeded, and the server is not to see it.
    Answer {
        reopens_stream: bool,
    },
    Refuse(RpcError),
}

impl Subscriptions {
    pub(crate) fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    pub(crate) fn follow_lists(&mut self, server: &ServerInfo) {
        let lists =
            ["tools", "prompts", "resources"].into_iter().filter(|list| server.declares(list, "listChanged"));
        self.lists = lists.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    }

    /// The params of `subscriptions/listen`, unless there is nothing to listen for.
    pub(crate) fn listen_params(&self) -> Option<Object> {
        let mut filter = self.lists.clone();
        if !self.resources.is_empty() {
            filter.insert("resourceSubscriptions".into(), json!(self.resources.keys().collect::<Vec<_>>()));
        }
        (!filter.is_empty()).then(|| Object::new().with("notifications", Value::Object(filter)))
    }

    /// Notes a request to subscribe or unsubscribe. Any other is to be sent.
    pub(crate) fn handle(
        &mut self,
        method: &str,
        params: &Object,
        subscriber: u64,
        server: &ServerInfo,
    ) -> Handling {
        let (method::SUBSCRIBE | method::UNSUBSCRIBE, Some(uri)) = (method, params.text("uri")) else {
            return Handling::Send;
        };
        let (is_subscribing, is_stateless) = (method == method::SUBSCRIBE, server.revision.is_stateless());
        if is_stateless && !server.declares("resources", "subscribe") {
            return Handling::Refuse(RpcError::method_not_found(method));
        }
        if is_subscribing && self.resources.len() >= MAX_RESOURCES {
            return Handling::Refuse(RpcError::new(
                RpcError::INTERNAL,
                "Too many resources are subscribed to",
            ));
        }
        let has_changed =
            if is_subscribing { self.add(&uri, subscriber) } else { self.remove(&uri, subscriber) };
        if !is_stateless && (is_subscribing || has_changed) {
            Handling::Send
        } else {
            Handling::Answer { reopens_stream: has_changed }
        }
    }

    /// Says whether the resource had no subscriber before.
    fn add(&mut self, uri: &str, subscriber: u64) -> bool {
        let is_new = !self.resources.contains_key(uri);
        self.resources.entry(uri.to_owned()).or_default().insert(subscriber);
        is_new
    }

    /// Says whether the resource has no subscriber now.
    fn remove(&mut self, uri: &str, subscriber: u64) -> bool {
        let Some(subscribers) = self.resources.get_mut(uri) else { return false };
        subscribers.remove(&subscriber);
        subscribers.is_empty() && self.resources.remove(uri).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::era::Revision;

    #[test]
    fn only_the_last_subscriber_to_leave_unsubscribes() {
        let server = ServerInfo {
            revision: Revision::HANDSHAKE,
            capabilities: Object::new(),
            implementation: None,
            instructions: None,
        };
        let (mut subscriptions, params) = (Subscriptions::default(), Object::new().with("uri", json!("a:b")));
        let steps = [
            (method::SUBSCRIBE, 1),
            (method::SUBSCRIBE, 2),
            (method::UNSUBSCRIBE, 1),
            (method::UNSUBSCRIBE, 2),
        ];
        let is_sent =
            steps.map(|(method, who)| subscriptions.handle(method, &params, who, &server) == Handling::Send);
        assert_eq!((is_sent, subscriptions.is_empty()), ([true, true, false, true], true));
    }
}
