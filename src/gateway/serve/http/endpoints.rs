//! `/mcp`, and `/mcp/NAME` for each server. The latter are further scopes over the same connections.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use futures_util::future::join_all;

use super::responses::Refusal;
use crate::catalog::names::Naming;
use crate::config::{Config, ConfigError};
use crate::gateway::calls::continuations::Continuations;
use crate::gateway::calls::signer::Signer;
use crate::gateway::service::{ClientMode, Service};
use crate::hub::Hub;
use crate::util::sync::lock;

pub(crate) struct Endpoints {
    all: Arc<Service>,
    /// Made on first use.
    named: Mutex<HashMap<String, Arc<Service>>>,
    max_message_size: AtomicUsize,
    signer: Signer,
}

impl Endpoints {
    pub(crate) fn new(hub: Hub, signer: Signer) -> Self {
        let max_message_size = hub.config().settings().max_message_size.into();
        Self { all: start(hub, signer.narrowed("/mcp")), named: Mutex::default(), max_message_size, signer }
    }

    pub(crate) fn all(&self) -> Arc<Service> {
        self.all.clone()
    }

    pub(crate) fn one(&self, name: &str) -> Result<Arc<Service>, Refusal> {
        let mut named = lock(&self.named);
        if let Some(service) = named.get(name) {
            return Ok(service.clone());
        }
        let hub = &self.all.hub;
        let config = alone(&hub.config(), name)
            .map_err(|error| Refusal::new(StatusCode::NOT_FOUND, error.to_string()))?;
        let service =
            start(hub.scope_with_naming(config, Naming::Own), self.signer.narrowed(&format!("/mcp/{name}")));
        Ok(named.entry(name.to_owned()).or_insert(service).clone())
    }

    pub(crate) fn max_message_size(&self) -> usize {
        self.max_message_size.load(Ordering::Relaxed)
    }

    /// Passes each reload on to the scopes of single servers.
    pub(crate) async fn follow_config(&self) {
        let mut snapshots = self.all.hub.snapshots();
        while snapshots.changed().await.is_ok() {
            let config = self.all.hub.config();
            self.max_message_size.store(config.settings().max_message_size, Ordering::Relaxed);
            let named = lock(&self.named).clone();
            for (name, service) in named {
                let old = service.hub.config();
                match alone(&config, &name) {
                    Ok(new) if new.entries() == old.entries() && new.settings() == old.settings() => {}
                    Ok(new) => _ = service.hub.apply(new).await,
                    Err(_) => {
                        lock(&self.named).remove(&name);
                        service.end_subscriptions();
                        actix_rt::spawn(async move { service.hub.shutdown().await });
                    }
                }
            }
        }
    }

    pub(crate) fn end_subscriptions(&self) {
        self.services().iter().for_each(|service| service.end_subscriptions());
    }

    pub(crate) fn revoke(&self) {
        self.end_subscriptions();
        self.services().iter().for_each(|service| service.revoked.cancel());
    }

    pub(crate) async fn shut_down(&self) {
        join_all(self.services().iter().map(|service| service.hub.shutdown())).await;
    }

    fn services(&self) -> Vec<Arc<Service>> {
        lock(&self.named).values().chain([&self.all]).cloned().collect()
    }
}

/// A server that the rules deny altogether is not there, and is not named in the error.
fn alone(config: &Config, server: &str) -> Result<Config, ConfigError> {
    config.among(|name| config.settings().rules.denial_of_server(name).is_none()).only(server)
}

fn start(hub: Hub, signer: Signer) -> Arc<Service> {
    Service::start(hub, ClientMode::Shared, Continuations::portable(signer))
}
