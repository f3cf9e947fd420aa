//! Which path and method leads where.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;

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

    pub(crate) async fn respond(&self, request: Request) -> Response {
        let path = request.uri().path();
        let page = match PROBES.contains(&path) {
            true => None,
            false => match self.gateway.access.admit(&request) {
                Ok(page) => page,
                Err(response) => return *response,
            },
        };
        // Nearly every request is for this path, and the router would add a tenth to its instructions.
        let response = if path == "/mcp" {
            self.gateway.answer(self.gateway.endpoints.all(), request).await.into_response()
        } else {
            self.router.call(request).await.into_response()
        };
        guard::open_to(page, response)
    }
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
                Ok(self.clients.session_guard(&service, request.headers())?.open_stream())
            }
            Method::DELETE if request.headers().contains_key(clients::SESSION) => {
                self.clients.session_guard(&service, request.headers())?.end_session();
                Ok(StatusCode::OK.into_response())
            }
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Only POST is served outside a session")),
        }
    }
}
