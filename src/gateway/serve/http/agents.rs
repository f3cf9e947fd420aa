//! The endpoints of each agent that has come with a token: further scopes over the same connections.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use futures_util::future::join_all;
use tokio::sync::Notify;

use super::agent_tokens::{self, AgentTokens};
use super::endpoints::Endpoints;
use super::guard::WRONG_TOKEN;
use super::responses::Refusal;
use crate::gateway::calls::signer::Signer;
use crate::hub::Hub;
use crate::util::offload::off_thread;
use crate::util::sync::lock;
use crate::util::watch::watch_files;

pub(crate) struct Agents {
    hub: Hub,
    home: PathBuf,
    signer: Signer,
    /// By the hash of the token, so that a new token gets nothing that an old one has left.
    served: Mutex<HashMap<String, Arc<Endpoints>>>,
}

impl Agents {
    pub(crate) fn new(hub: Hub, signer: Signer) -> Arc<Self> {
        Arc::new(Self { home: hub.config().home().into(), hub, signer, served: Mutex::default() })
    }

    /// The file is read for each request, since only that makes a removal count at once. It is a few lines long.
    pub(crate) fn endpoints_for(self: &Arc<Self>, token: &str) -> Result<Arc<Endpoints>, Refusal> {
        let hash = agent_tokens::hash(token);
        let agent =
            self.agent_of(&hash).ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, WRONG_TOKEN))?;
        let mut served = lock(&self.served);
        if let Some(endpoints) = served.get(&hash) {
            return Ok(endpoints.clone());
        }
        let (snapshots, config) = (self.hub.snapshots(), self.hub.config());
        if config.settings().rules.agent().is_some_and(|only| **only != agent) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "This gateway serves another agent (--agent)"));
        }
        let unknown = |_| Refusal::new(StatusCode::FORBIDDEN, format!("The config has no agent '{agent}'"));
        let hub = self.hub.scope_with_naming(config.for_agent(&agent).map_err(unknown)?, self.hub.naming());
        let endpoints = Arc::new(Endpoints::new(hub.clone(), self.signer.narrowed(&hash)));
        served.insert(hash.clone(), endpoints.clone());

        let (this, own) = (self.clone(), endpoints.clone());
        actix_rt::spawn(async move {
            let follow_config = async {
                let mut snapshots = snapshots;
                while snapshots.changed().await.is_ok() {
                    let (new, old) =
                        (this.hub.config().with_agent(Some(agent.as_str().into())), hub.config());
                    if new.entries() != old.entries() || new.settings() != old.settings() {
                        hub.apply(new).await;
                    }
                }
            };
            tokio::select! {
                () = this.token_removed(&hash) => own.revoke(),
                _ = async { tokio::join!(follow_config, own.follow_config()) } => {}
            }
            lock(&this.served).remove(&hash);
            own.shut_down().await;
        });
        Ok(endpoints)
    }

    pub(crate) fn end_subscriptions(&self) {
        lock(&self.served).values().for_each(|endpoints| endpoints.end_subscriptions());
    }

    pub(crate) async fn shut_down(&self) {
        let served: Vec<_> = lock(&self.served).values().cloned().collect();
        join_all(served.iter().map(|endpoints| endpoints.shut_down())).await;
    }

    fn agent_of(&self, hash: &str) -> Option<String> {
        let warn = |error: &_| {
            tracing::warn!("{} lets nobody in: {error}", agent_tokens::file(&self.home).display())
        };
        AgentTokens::read(&self.home).inspect_err(warn).ok()?.agent_of(hash).map(Into::into)
    }

    /// For what is open by then: streams, calls, and calls that wait for a yes.
    async fn token_removed(&self, hash: &str) {
        let changed = Arc::new(Notify::new());
        let (files, bell) = ([agent_tokens::file(&self.home)], changed.clone());
        let _watcher = off_thread(move || watch_files(&files, bell)).await.inspect_err(|error| {
            tracing::warn!("removing a token will not end the requests that are open by then: {error}");
        });
        while self.agent_of(hash).is_some() {
            changed.notified().await;
        }
    }
}
