//! Subscriptions to resources. A server is asked once, however many clients want the same one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;

use super::uris::Location;
use crate::api::caller::{Caller, new_conversation};
use crate::api::error::Error;
use crate::hub::Hub;
use crate::hub::dispatch::Dispatched;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::util::sync::lock;

pub(crate) struct Subscriptions {
    hub: Hub,
    /// Who we are to the connections, which other scopes may subscribe through too.
    subscriber: u64,
    holders: Mutex<HashMap<Location, usize>>,
}

/// One client's subscription, until it is dropped.
pub(crate) struct Subscription {
    subscriptions: Arc<Subscriptions>,
    pub location: Location,
}

impl Subscriptions {
    pub(crate) fn new(hub: Hub) -> Self {
        Self { hub, subscriber: new_conversation(), holders: Mutex::default() }
    }

    pub(crate) async fn add(self: &Arc<Self>, location: Location) -> Result<Subscription, Error> {
        *lock(&self.holders).entry(location.clone()).or_default() += 1;
        let subscription = Subscription { subscriptions: self.clone(), location };
        self.send(method::SUBSCRIBE, &subscription.location).complete().await?;
        Ok(subscription)
    }

    /// Subscribes again, at one server or at all, and returns the URIs.
    pub(crate) fn renew(&self, server: Option<&str>) -> Vec<Arc<str>> {
        let holders = lock(&self.holders);
        let concerned =
            holders.keys().filter(|location| server.is_none_or(|server| *location.server == *server));
        let renew = |location: &Location| {
            self.send_and_forget(method::SUBSCRIBE, location);
            location.uri.clone()
        };
        concerned.map(renew).collect()
    }

    fn send(&self, method: &'static str, Location { server, uri }: &Location) -> Dispatched {
        let params = Object::new().with("uri", Json::string(uri));
        self.hub.send_request(server, method, params, Caller::new().conversation(self.subscriber))
    }

    fn send_and_forget(&self, method: &'static str, location: &Location) {
        // A subscription may be dropped with the runtime.
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(self.send(method, location).complete());
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut holders = lock(&self.subscriptions.holders);
        match holders.get_mut(&self.location) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                holders.remove(&self.location);
                self.subscriptions.send_and_forget(method::UNSUBSCRIBE, &self.location);
            }
        }
    }
}
