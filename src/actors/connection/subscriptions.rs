//! What a server is asked to announce. Several callers may want the same resource, and a stateless server
//! announces only on a request that stays open.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use actix::prelude::*;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::Connection;
use crate::api::error::Error;
use crate::api::event::Event;
use crate::messages::connection::CallId;
use crate::protocol::era::Revision;
use crate::protocol::frame::{Id, RpcError};
use crate::protocol::handshake::ServerInfo;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

/// The wait before a stream that has ended is opened again.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

const MAX_RESOURCES: usize = 16_384;

/// They end with their transport. Subscribers hear that the next one is ready, and subscribe again.
#[derive(Default)]
pub struct Subscriptions {
    /// The conversations that have subscribed to each URI.
    resources: BTreeMap<String, BTreeSet<u64>>,
    /// The lists whose changes a stateless server announces, as a filter of `subscriptions/listen`.
    lists: Map<String, Value>,
    /// The id of the latest such request.
    stream: Option<u64>,
}

impl Subscriptions {
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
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

impl Connection {
    /// Notes a request to subscribe or unsubscribe, and answers it if the server is not to see it. Says
    /// whether it did.
    pub(super) fn settle_subscription(&mut self, id: CallId, context: &mut Context<Self>) -> bool {
        let (Some(entry), Some(live), Some(listing)) = (self.ledger.get(id), &mut self.live, &self.listing)
        else {
            return false;
        };
        let (call, subscriptions) = (&entry.call, &mut live.subscriptions);
        let (method::SUBSCRIBE | method::UNSUBSCRIBE, Some(uri)) = (&*call.method, call.params.text("uri"))
        else {
            return false;
        };
        let (is_subscribing, revision) = (call.method == method::SUBSCRIBE, listing.server_info.revision);
        let refusal = if revision.is_stateless() && !listing.server_info.declares("resources", "subscribe") {
            Some(RpcError::method_not_found(&call.method))
        } else {
            let is_full = is_subscribing && subscriptions.resources.len() >= MAX_RESOURCES;
            is_full.then(|| RpcError::new(RpcError::INTERNAL, "Too many resources are subscribed to"))
        };
        if let Some(refusal) = refusal {
            self.finish(id, Err(Error::from_server(self.name(), refusal)));
            return true;
        }
        let has_changed = if is_subscribing {
            subscriptions.add(&uri, call.caller.conversation)
        } else {
            subscriptions.remove(&uri, call.caller.conversation)
        };
        if !revision.is_stateless() && (is_subscribing || has_changed) {
            return false;
        }
        if has_changed {
            self.listen(revision, SHORTEST_PAUSE, context);
        }
        self.finish(id, Ok(Json::EMPTY_OBJECT));
        true
    }

    pub(super) fn handle_update(&self, params: &Object) {
        if let Some(uri) = params.text("uri") {
            self.emit(|| Event::ResourceUpdated { server: self.name().clone(), uri: (*uri).into() });
        }
    }

    /// Asks a stateless server for the changes to whichever lists it announces.
    pub(super) fn listen_for(&mut self, server_info: &ServerInfo, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        let lists = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| server_info.declares(list, "listChanged"));
        live.subscriptions.lists = lists.map(|list| (format!("{list}ListChanged"), true.into())).collect();
        self.listen(server_info.revision, SHORTEST_PAUSE, context);
    }

    /// A stateless server may end the stream by cancelling its request, and send no reply.
    pub(super) fn end_stream(&self, cancelled: Option<&Id>) {
        if let (Some(live), Some(id)) = (&self.live, cancelled.and_then(Id::as_ours))
            && live.subscriptions.stream == Some(id)
        {
            live.channel.deliver(id, Ok(Json::EMPTY_OBJECT));
        }
    }

    /// Opens the stream, in place of any earlier one.
    fn listen(&mut self, revision: Revision, pause: Duration, context: &mut Context<Self>) {
        let capabilities = self.capabilities();
        let Some(live) = &mut self.live else { return };
        let Subscriptions { resources, lists, stream } = &mut live.subscriptions;
        let mut filter = lists.clone();
        if !resources.is_empty() {
            filter.insert("resourceSubscriptions".into(), json!(resources.keys().collect::<Vec<_>>()));
        }
        let params = |filter| {
            revision.params(Object::new().with("notifications", Value::Object(filter)), &capabilities)
        };
        // The new one opens first, so that nothing is lost in between.
        let opened = (!filter.is_empty()).then(|| live.channel.listen(params(filter)));
        if let Some(earlier) = std::mem::replace(stream, opened.as_ref().map(|(id, _)| *id)) {
            live.channel.withdraw(earlier);
        }
        let Some((id, reply)) = opened else { return };
        let ended = async move {
            let (began, end) = (Instant::now(), reply.await.ok()?);
            let was_steady = began.elapsed() > LONGEST_PAUSE;
            let pause = if was_steady { SHORTEST_PAUSE } else { (pause * 4).min(LONGEST_PAUSE) };
            sleep(pause).await;
            (!end.is_err_and(|error| error.is_unknown_method())).then_some(pause)
        };
        context.spawn(ended.into_actor(self).map(move |again, this, context| {
            let is_latest = this.live.as_ref().is_some_and(|live| live.subscriptions.stream == Some(id));
            let Some(pause) = again.filter(|_| is_latest) else { return };
            this.listen(revision, pause, context);
            // Changes in the gap went unheard. A server that keeps refusing is not polled for them.
            if pause < LONGEST_PAUSE {
                this.owe_refresh(context);
            }
        }));
    }
}
