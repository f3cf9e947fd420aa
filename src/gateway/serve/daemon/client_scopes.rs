//! The daemon's scopes: one for each client, and what departed clients left warm.
//!
//! A connection takes its settings from the oldest scope that uses it. So a departed client's scope
//! keeps only servers that no attached client uses, and hands each over when one comes for it.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use tokio_util::sync::CancellationToken;

use crate::config::{Config, Server, ShareGroup};
use crate::gateway::admin::reload::Reloader;
use crate::hub::Hub;

/// Beyond this many departed clients, the oldest one's servers are stopped.
const MAX_WARM: usize = 32;

pub(crate) struct ClientScope {
    pub reloader: Reloader,
    pub directory: PathBuf,
    pub is_attached: Cell<bool>,
    /// Cancelled when there is no more reason to keep its servers warm.
    pub released: CancellationToken,
}

impl ClientScope {
    pub(crate) fn hub(&self) -> &Hub {
        self.reloader.hub()
    }

    async fn keep_only(&self, is_kept: impl Fn(&Server) -> bool) {
        let config = self.hub().config().retain(is_kept);
        if config.entries().is_empty() {
            self.released.cancel();
        }
        self.hub().apply(config).await;
    }
}

/// In order of arrival.
#[derive(Default)]
pub(crate) struct ClientScopes(RefCell<Vec<Rc<ClientScope>>>);

impl ClientScopes {
    pub(crate) fn all(&self) -> Vec<Rc<ClientScope>> {
        self.0.borrow().iter().filter(|client_scope| !client_scope.released.is_cancelled()).cloned().collect()
    }

    pub(crate) fn attached(&self) -> Vec<Rc<ClientScope>> {
        self.all().into_iter().filter(|client_scope| client_scope.is_attached.get()).collect()
    }

    pub(crate) fn warm(&self) -> Vec<Rc<ClientScope>> {
        self.all().into_iter().filter(|client_scope| !client_scope.is_attached.get()).collect()
    }

    pub(crate) async fn admit(
        &self,
        config: Config,
        directory: PathBuf,
        open: impl FnOnce(Config) -> Hub,
    ) -> Lease<'_> {
        // A warm server whose entry has changed goes first, as it may hold a port or a lock.
        let is_outdated = |warm: &Server| {
            let replaces = |new: &Server| new.name == warm.name && new.share_group == warm.share_group;
            config.servers().any(|new| replaces(new) && !new.shares_connection_with(warm))
        };
        self.take_from_warm(is_outdated).await;

        let hub = open(config.clone());
        let (reloader, is_attached) = (Reloader::new(hub), Cell::new(true));
        let client_scope =
            Rc::new(ClientScope { reloader, directory, is_attached, released: CancellationToken::new() });
        self.0.borrow_mut().push(client_scope.clone());
        let lease = Lease { client_scopes: self, client_scope };
        self.take_from_warm(|warm| config.servers().any(|new| new.shares_connection_with(warm))).await;
        lease
    }

    async fn take_from_warm(&self, is_taken: impl Fn(&Server) -> bool) {
        for client_scope in self.warm() {
            if client_scope.hub().config().servers().any(&is_taken) {
                client_scope.keep_only(|server| !is_taken(server)).await;
            }
        }
    }
}

/// A place among the client scopes, which even a panic gives up.
pub(crate) struct Lease<'a> {
    client_scopes: &'a ClientScopes,
    pub client_scope: Rc<ClientScope>,
}

impl Lease<'_> {
    /// The client has left.
    pub(crate) async fn vacate(&self) {
        self.client_scope.is_attached.set(false);
        let others: Vec<_> = self.client_scopes.attached().iter().map(|other| other.hub().config()).collect();
        let is_used = |server: &Server| {
            others.iter().flat_map(Config::servers).any(|theirs| theirs.shares_connection_with(server))
        };
        let is_private = |server: &Server| server.share_group.as_ref().is_some_and(ShareGroup::is_private);
        self.client_scope.keep_only(|server| !is_private(server) && !is_used(server)).await;
        self.client_scopes.warm().iter().rev().skip(MAX_WARM).for_each(|oldest| oldest.released.cancel());
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.client_scopes
            .0
            .borrow_mut()
            .retain(|client_scope| !Rc::ptr_eq(client_scope, &self.client_scope));
    }
}
