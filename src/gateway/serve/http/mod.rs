//! Serves many clients over Streamable HTTP, in both eras.

pub mod agent_tokens;
mod agents;
mod body;
mod clients;
mod connections;
pub mod credentials;
mod endpoints;
mod guard;
mod header_check;
mod post;
mod responses;
mod resumable;
mod routes;
mod threads;
mod write_timeout;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;

use self::agents::Agents;
use self::clients::Clients;
use self::connections::Connections;
use self::endpoints::Endpoints;
pub use self::guard::Access;
use self::routes::Routes;
use super::timeouts::LAST_WRITE;
use crate::gateway::calls::signer::Signer;
use crate::hub::Hub;
use crate::observe::metrics::Metrics;
use crate::util::random::secret;

pub struct Options {
    pub access: Access,
    pub limits: Limits,
    /// Signs continuation state. Without one, only this process accepts that state.
    pub state_key: Option<String>,
    /// It must be among the hub's observers.
    pub metrics: Arc<Metrics>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: usize,
    pub sessions: usize,
    /// How long a session lasts with no request and no stream.
    pub idle_session: Duration,
    /// How long a client may go without reading our response, or without sending the rest of its request.
    pub stall: Duration,
    /// How long open requests may take after the signal to stop.
    pub drain: Duration,
}

struct Gateway {
    hub: Hub,
    access: Access,
    limits: Limits,
    /// Those for the gateway's own token.
    endpoints: Arc<Endpoints>,
    agents: Arc<Agents>,
    clients: Arc<Clients>,
    connections: Connections,
    metrics: Arc<Metrics>,
}

/// Serves until `stop`, lets open requests finish, and shuts the hub down. `hurry` is first polled when that
/// drain begins, and cuts it short.
pub async fn serve(
    hub: &Hub,
    listener: TcpListener,
    options: Options,
    stop: impl Future<Output = ()>,
    hurry: impl Future<Output = ()>,
) -> io::Result<()> {
    let Options { access, limits, state_key, metrics } = options;
    // The token is what makes one caller differ from another.
    let signer =
        Signer::new(&state_key.unwrap_or_else(secret)).narrowed(access.token.as_deref().unwrap_or_default());

    let gateway = Arc::new(Gateway {
        hub: hub.clone(),
        agents: Agents::new(hub.clone(), signer.narrowed("agents")),
        endpoints: Endpoints::new(hub.clone(), signer).into(),
        clients: Arc::new(Clients::new(limits)),
        connections: Connections::new(limits, hub.budget().replies.clone()),
        access,
        limits,
        metrics,
    });
    let follower = actix_rt::spawn({
        let gateway = gateway.clone();
        async move { gateway.endpoints.follow_config().await }
    });
    gateway.connections.accept(listener, Routes::new(gateway.clone()), stop).await?;
    follower.abort();
    gateway.endpoints.end_subscriptions();
    gateway.agents.end_subscriptions();
    tokio::select! {
        biased;
        _ = timeout(limits.drain, hurry) => tracing::warn!("requests that are still open are being given up"),
        () = gateway.connections.closed() => {}
    }
    tokio::join!(gateway.endpoints.shut_down(), gateway.agents.shut_down());
    let _ = timeout(LAST_WRITE, gateway.connections.closed()).await;
    Ok(())
}
