//! Which path and method leads where.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Path, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;

use super::endpoints::Endpoints;
use super::responses::Refusal;
use super::{Gateway, clients, guard};
use crate::gateway::service::Service;

/// These are asked for with no token, and under any host name.
const PROBES: [&str; 2] = ["/healthz", "/readyz"];

#[derive(Clone)]
pub(crate) struct Routes {
    gateway: Arc<Gateway>,
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub(super) fn new(gateway: Arc<Gateway>) -> Self {
        let router = Router::new()
            .route("/mcp/", any(all_servers))
            .route("/mcp/{name}", any(one_server))
            .route("/metrics", get(report))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .fallback(async || {
                Refusal::new(StatusCode::NOT_FOUND, "Nothing is here: the MCP endpoint is /mcp")
            })
            .with_state(gateway.clone());
        Self { gateway, router: TowerToHyperService::new(router) }
    }

    pub(crate) async fn respond(&self, mut request: Request) -> Response {
        let (path, gateway) = (request.uri().path(), &self.gateway);
        let (page, of_agent) = match PROBES.contains(&path) {
            true => (None, None),
            false => match gateway.access.admit(&request, |token| gateway.agents.endpoints_for(token)) {
                Ok(admitted) => admitted,
                Err(response) => return *response,
            },
        };
        let endpoints = of_agent.as_ref().unwrap_or(&gateway.endpoints);
        // Nearly every request is for this path, and the router would add a tenth to its instructions.
        let response = if path == "/mcp" {
            gateway.answer(endpoints.all(), request).await.into_response()
        } else {
            request.extensions_mut().insert(endpoints.clone());
            self.router.call(request).await.into_response()
        };
        guard::open_to(page, response)
    }
}

async fn all_servers(
    State(gateway): State<Arc<Gateway>>,
    Extension(endpoints): Extension<Arc<Endpoints>>,
    request: Request,
) -> Result<Response, Refusal> {
    gateway.answer(endpoints.all(), request).await
}

async fn one_server(
    State(gateway): State<Arc<Gateway>>,
    Extension(endpoints): Extension<Arc<Endpoints>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    gateway.answer(endpoints.one(&name)?, request).await
}

async fn readiness(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    match (gateway.connections.is_draining(), gateway.hub.snapshot().is_settled) {
        (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        (_, false) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        (_, true) => (StatusCode::OK, "ready\n"),
    }
}

async fn report(
    State(gateway): State<Arc<Gateway>>,
    Extension(endpoints): Extension<Arc<Endpoints>>,
) -> Response {
    if !Arc::ptr_eq(&endpoints, &gateway.endpoints) {
        return Refusal::new(StatusCode::FORBIDDEN, "The metrics need the gateway's own token")
            .into_response();
    }
    let servers = gateway.hub.status().await;
    let page = gateway.metrics.report(&servers, gateway.connections.count(), gateway.clients.count());
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.unwrap_or_default()).into_response()
}

impl Gateway {
    async fn answer(&self, service: Arc<Service>, request: Request) -> Result<Response, Refusal> {
        match *request.method() {
            Method::POST => self.post(service, request).await,
            Method::GET if request.headers().contains_key(clients::SESSION) => {
                Ok(self.clients.session_guard(&service, request.headers())?.stream(request.headers()))
            }
            Method::DELETE if request.headers().contains_key(clients::SESSION) => {
                self.clients.session_guard(&service, request.headers())?.end_session();
                Ok(StatusCode::OK.into_response())
            }
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Only POST is served outside a session")),
        }
    }
}
