//! The extensions of a client. One that we know nothing about is carried whole, where one server is served under its
//! own names.

use std::sync::Arc;

use bytestring::ByteString;

use super::Session;
use crate::api::caller::Caller;
use crate::catalog::names::Naming;
use crate::config::Trust;
use crate::gateway::apps::OpenApps;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::Frame;
use crate::protocol::json::{Json, Object};
use crate::protocol::{extension, method};
use crate::util::budget::Reservation;
use crate::util::sync::lock;

impl Session {
    /// Those that the client declares, in this request's `_meta` or else in its `initialize`.
    pub(crate) fn extensions(&self, meta: &Object) -> Object {
        match meta.get(meta::CAPABILITIES) {
            None => extension::declared(lock(&self.state).capabilities.as_ref()),
            capabilities => extension::declared(capabilities),
        }
    }

    pub(crate) fn open_apps(&self, revision: Revision) -> &OpenApps {
        if revision.is_stateless() { &self.service.open_apps } else { &self.open_apps }
    }

    /// The server under its own names, if it or a client with these extensions has one that we only carry.
    pub(crate) fn extended_server(&self, declared: &Object) -> Option<Arc<str>> {
        let hub = &self.service.hub;
        let snapshot = (hub.naming() == Naming::Own).then(|| hub.snapshot())?;
        let view = snapshot.servers.first()?;
        let offered =
            view.listing.as_ref().map(|listing| listing.server_info.extensions()).unwrap_or_default();
        declared
            .keys()
            .chain(offered.keys())
            .any(extension::is_other)
            .then(|| view.scoped.server.name.clone())
    }

    /// Where a message goes whose method we do not know. It may do anything, so an agent that may only read, or only use
    /// some tools, cannot send it, and any rule that names it takes it away. So does `trust: untrusted`.
    pub(crate) fn server_for(&self, method: &str, meta: &Object) -> Option<Arc<str>> {
        let server =
            self.extended_server(&self.extensions(meta)).filter(|_| method::is_of_extension(method))?;
        let snapshot = self.service.hub.snapshot();
        let is_trusted = snapshot.servers.first()?.scoped.server.call_settings.trust != Trust::Untrusted;
        let rules = snapshot.rules.for_tool(&server, method);
        (is_trusted && snapshot.rules.grant_all_of(&server) && !rules.hide(false) && !rules.name_it())
            .then_some(server)
    }

    pub(super) fn notify_server(&self, method: ByteString, params: Object, reservation: Reservation) {
        let Some(server) = self.server_for(&method, &params.object("_meta").unwrap_or_default()) else {
            return;
        };
        let (hub, mut caller) = (&self.service.hub, Caller::new().conversation(self.conversation));
        caller.is_notifying = true;
        let dispatched = hub.dispatch(&mut hub.server_request(&server, method, params, caller));
        actix_rt::spawn(async move {
            let _reservation = reservation;
            dispatched.outcome().await.ok();
        });
    }

    /// A server's notification outside any call, if it concerns this handshake-era client.
    pub(super) fn notice(&self, server: &str, method: &str, params: &Json) -> Option<Frame> {
        let params = params.to_object()?;
        let is_concerned = match method {
            method::ELICITED => self.client_requests.close_url(server, &params),
            _ => self.server_for(method, &Object::new()).is_some(),
        };
        is_concerned.then(|| Frame::Notification { method: method.into(), params })
    }
}
