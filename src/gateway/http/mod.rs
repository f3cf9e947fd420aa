//! Serves many clients over Streamable HTTP, in both eras.

mod clients;
mod connections;
pub mod credentials;
mod endpoints;
mod guard;
mod mirrors;
mod post;
mod responses;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use tokio::net::TcpListener;
use tokio::time::timeout;

use self::clients::Clients;
use self::connections::Connections;
use self::endpoints::Endpoints;
pub use self::guard::Access;
use self::responses::Refusal;
use super::metrics::Metrics;
use super::seal::{Seal, secret};
use super::service::Service;
use crate::hub::Hub;

/// How long clients may take to read the answers that a shutdown gave their calls.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub struct Options {
    pub access: Access,
    pub limits: Limits,
    /// Signs continuation state. Without one, only this process accepts that state.
    pub state_key: Option<String>,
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
    endpoints: Endpoints,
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
    let Options { access, limits, state_key } = options;
    // The token is what makes one caller differ from another.
    let seal =
        Seal::new(&state_key.unwrap_or_else(secret)).narrowed(access.token.as_deref().unwrap_or_default());
    let metrics = Arc::<Metrics>::default();
    let gateway = Arc::new(Gateway {
        hub: hub.clone(),
        endpoints: Endpoints::new(hub.clone(), seal, metrics.clone()),
        clients: Arc::new(Clients::new(limits)),
        connections: Connections::new(limits),
        access,
        limits,
        metrics,
    });
    let router = Router::new()
        .route("/mcp", any(all_servers))
        .route("/mcp/", any(all_servers))
        .route("/mcp/{name}", any(one_server))
        .route("/metrics", get(report))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "Nothing is here: the MCP endpoint is /mcp"))
        .layer(from_fn_with_state(gateway.clone(), guard::check))
        // Probes come with no token, and under any host name.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(gateway.clone());

    let follower = actix_rt::spawn({
        let gateway = gateway.clone();
        async move { gateway.endpoints.follow_config().await }
    });
    gateway.connections.accept(listener, router, stop).await?;
    follower.abort();
    gateway.endpoints.end_subscriptions();
    tokio::select! {
        biased;
        _ = timeout(limits.drain, hurry) => tracing::warn!("requests that are still open are being given up"),
        () = gateway.connections.closed() => {}
    }
    gateway.endpoints.shut_down().await;
    let _ = timeout(LAST_WORDS, gateway.connections.closed()).await;
    Ok(())
}

async fn all_servers(State(gateway): State<Arc<Gateway>>, request: Request) -> Result<Response, Refusal> {
    gateway.answer(gateway.endpoints.all(), request).await
}

async fn one_server(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    gateway.answer(gateway.endpoints.one(&name)?, request).await
}

async fn readiness(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    match (gateway.connections.is_draining(), gateway.hub.snapshot().is_settled) {
        (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        (_, false) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        (_, true) => (StatusCode::OK, "ready\n"),
    }
}

async fn report(State(gateway): State<Arc<Gateway>>) -> Response {
    let servers = gateway.hub.status().await;
    let page = gateway.metrics.report(&servers, gateway.connections.count(), gateway.clients.count());
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.unwrap_or_default()).into_response()
}

impl Gateway {
    async fn answer(&self, service: Arc<Service>, request: Request) -> Result<Response, Refusal> {
        match *request.method() {
            Method::POST => self.post(service, request).await,
            Method::GET if request.headers().contains_key(clients::SESSION) => {
                Ok(self.clients.visit(&service, request.headers())?.open_stream())
            }
            Method::DELETE if request.headers().contains_key(clients::SESSION) => {
                self.clients.visit(&service, request.headers())?.end_session();
                Ok(StatusCode::OK.into_response())
            }
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Only POST is served outside a session")),
        }
    }
}
