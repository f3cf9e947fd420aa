//! Tries each server once, over a connection of its own that leaves nothing behind.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::Hub;
use super::system::real_deps;
use crate::actors::{Advertised, SystemDeps};
use crate::api::error::{Error, ErrorKind};
use crate::api::event::Event;
use crate::api::status::ServerState;
use crate::catalog::cache::{NoCache, TrialCache};
use crate::catalog::tools::Tool;
use crate::config::{Config, EntryState, User};
use crate::protocol::json::Json;
use crate::util::runtime::start_thread;

/// What one server did when it was tried.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProbeReport {
    /// Its name in the config.
    pub server: String,
    /// `stdio`, `http` or `sse`.
    pub transport: String,
    /// How long it took to connect and list, or to fail.
    pub elapsed: Duration,
    /// The revision of MCP that it speaks.
    pub protocol_version: Option<String>,
    /// All its tools under their own names, whatever the filters say, or why there are none.
    pub tools: Result<Vec<Tool>, Error>,
    /// Tools that had to be left out or renamed, and filters that match nothing.
    pub notes: Vec<String>,
}

impl Hub {
    /// Connects to each enabled server once, lists its tools and disconnects. Live connections, the registry
    /// and the cache are untouched.
    ///
    /// # Errors
    ///
    /// If no thread can be started for it. A server's failure is in its report.
    pub async fn probe(&self) -> Result<Vec<ProbeReport>, Error> {
        let (config, advertised, (reply, reports)) =
            (self.config(), self.0.system.advertised.clone(), oneshot::channel());
        let user = self.0.options.user.clone();
        let run = async move || drop(reply.send(attempt(&config, user, without_cache(advertised)).await));
        start_thread("hermes-mcp-probe", || ((), run())).map_err(Error::io)?;
        reports.await.map_err(Error::io)
    }
}

/// Must run inside an actix system.
pub async fn probe(config: &Config, advertised: Advertised) -> Vec<ProbeReport> {
    attempt(config, None, without_cache(advertised)).await
}

fn without_cache(advertised: Advertised) -> SystemDeps {
    SystemDeps { cache: Rc::new(NoCache), ..real_deps(advertised) }
}

/// Like [`probe`], but advertises nothing, and leaves the listings in the cache.
pub async fn warm(config: &Config) -> Vec<ProbeReport> {
    let deps = real_deps(Advertised::new(Json::literal("{}").into()));
    attempt(config, None, SystemDeps { cache: Rc::new(TrialCache), ..deps }).await
}

async fn attempt(config: &Config, user: Option<Arc<User>>, deps: SystemDeps) -> Vec<ProbeReport> {
    let no_lock = Rc::new(|_: &_| Box::pin(async { None }) as _);
    let deps = SystemDeps { locker: no_lock, ..deps };
    let hub = Hub::builder(one_attempt(config).without_rules()).for_user(user).start_with(deps);
    let (began, mut events, mut settled) = (std::time::Instant::now(), hub.events(), Vec::new());
    let mut pending =
        config.entries().iter().filter(|entry| matches!(entry.state, EntryState::Enabled(_))).count();
    while pending > 0 {
        match events.next().await {
            Some(Event::State { server, state, error }) if state == ServerState::Ready || error.is_some() => {
                if settled.iter().all(|(known, _)| *known != server) {
                    settled.push((server, began.elapsed()));
                    pending -= 1;
                }
            }
            Some(Event::Missed(_)) | None => {
                hub.discover().await;
                break;
            }
            Some(_) => {}
        }
    }
    let (statuses, snapshot) = (hub.status().await, hub.snapshot());
    let tried = statuses.into_iter().filter(|status| !status.disabled).map(|status| {
        let listing = snapshot.server(&status.name).and_then(|view| view.listing.clone());
        let down = snapshot.unavailable.iter().find(|(server, _)| **server == status.name);
        let tools = match (listing, down) {
            (_, Some((_, error))) => Err(error.clone()),
            (Some(listing), None) => {
                Ok(listing.tools.iter().map(|tool| Tool::unprefixed(&status.name, tool)).collect())
            }
            (None, None) => {
                Err(Error::about(ErrorKind::Unavailable, &status.name, "did not finish connecting"))
            }
        };
        let elapsed = settled.iter().find(|(server, _)| **server == status.name).map(|(_, elapsed)| *elapsed);
        ProbeReport {
            elapsed: elapsed.unwrap_or_else(|| began.elapsed()),
            server: status.name,
            transport: status.transport,
            protocol_version: status.protocol_version,
            tools,
            notes: status.notes,
        }
    });
    let reports = tried.collect();
    hub.shutdown().await;
    reports
}

/// For a person who is waiting: every server starts now, a failure is final, and no tool is behind a search.
pub fn one_attempt(config: &Config) -> Config {
    config.clone().without_tool_search().tune(|connection_settings| {
        (
            connection_settings.lazy,
            connection_settings.retries.initial,
            connection_settings.retries.reconnect,
            connection_settings.retries.parked_retry,
        ) = (false, 0, 0, None);
    })
}
