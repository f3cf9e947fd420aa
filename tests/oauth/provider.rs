//! An MCP server and its authorization server, with switchable faults.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Form, Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use crate::proofs::{self, Dpop};

pub type Fields = HashMap<String, String>;

#[derive(Clone)]
pub struct Provider {
    pub origin: String,
    books: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub struct Books {
    /// The scope of each valid token.
    pub access: HashMap<String, String>,
    pub refresh: HashMap<String, String>,
    pub clients: HashSet<String>,
    spent: HashSet<String>,

    pub registrations: Vec<Value>,
    pub authorizations: Vec<Fields>,
    /// With any `Authorization` header as one more field.
    pub token_requests: Vec<Fields>,
    pub revocations: Vec<Fields>,
    /// The path of each request that had an `X-Door` header.
    pub through_door: Vec<String>,
    /// The token of each MCP request that had one.
    pub presented: Vec<String>,
    pub calls_refused: usize,
    pub calls_run: usize,

    /// The authorization server that the MCP server names, if not its own.
    pub issuer: Option<String>,
    /// Laid over each kind of metadata, and over each token response. Null removes a key.
    pub resource: Value,
    pub metadata: Value,
    pub tokens: Value,
    /// What is wrong with a request to the login page or the token endpoint.
    pub objection: Option<fn(&Fields) -> Option<&'static str>>,
    /// Puts each token response into another.
    pub wrapping: Option<fn(Value) -> Value>,
    /// The status and error code of every token response.
    pub token_fault: Option<(u16, &'static str)>,
    pub holds_token_requests: bool,
    pub keeps_refresh_tokens: bool,
    pub refuses_extras_on_refresh: bool,
    pub refuses_every_token: bool,
    pub repeats_token: bool,
    pub user_declines: bool,
    pub dpop: Dpop,
}

impl Provider {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider =
            Self { origin: format!("http://{}", listener.local_addr().unwrap()), books: Arc::default() };
        let routes = Router::new()
            .route("/mcp", post(mcp))
            .route("/resource", get(resource))
            .route("/.well-known/oauth-protected-resource/mcp", get(resource))
            .route("/.well-known/oauth-authorization-server", get(metadata))
            .route("/register", post(register))
            .route("/authorize", get(authorize))
            .route("/device", post(device))
            .route("/token", post(token))
            .route("/revoke", post(revoke))
            .route(
                "/moved/{path}",
                any(async |Path(path): Path<String>| Redirect::temporary(&format!("/{path}?moved"))),
            )
            .layer(middleware::from_fn_with_state(provider.clone(), proofs::guard));
        let routes = routes.layer(middleware::map_request_with_state(provider.clone(), firewall));
        tokio::spawn(axum::serve(listener, routes.with_state(provider.clone())).into_future());
        provider
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    pub fn refreshes(&self) -> Vec<Fields> {
        self.books().token_requests.iter().filter(|it| it["grant_type"] == "refresh_token").cloned().collect()
    }
}

/// Only the tests' own browser may come without a `User-Agent`.
async fn firewall(State(provider): State<Provider>, request: Request) -> Result<Request, StatusCode> {
    provider
        .books()
        .through_door
        .extend(request.headers().get("x-door").map(|_| request.uri().path().into()));
    let is_let_in = request.headers().contains_key("user-agent") || request.uri().path() == "/authorize";
    is_let_in.then_some(request).ok_or(StatusCode::FORBIDDEN)
}

async fn mcp(State(provider): State<Provider>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let mut books = provider.books();
    let token = headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    books.presented.extend(token.map(Into::into));
    let challenge = |status, details| {
        let header = format!(r#"Bearer {details}, resource_metadata="{}/resource""#, provider.origin);
        (status, [("www-authenticate", header)], format!("not with {token:?}")).into_response()
    };
    let scope = token.and_then(|token| books.access.get(token)).filter(|_| !books.refuses_every_token);
    let (method, tool) = (request["method"].as_str().unwrap_or_default(), request["params"]["name"].as_str());
    let Some(scope) = scope else {
        books.calls_refused += usize::from(method == "tools/call");
        return challenge(StatusCode::UNAUTHORIZED, r#"scope="read""#);
    };
    let result = match (method, tool) {
        ("server/discover", _) => json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
        ("tools/list", _) => {
            json!({"tools": (["read", "write", "forbidden"].map(|it| json!({"name": it, "inputSchema": {"type": "object"}})))})
        }
        (_, Some("forbidden")) => return StatusCode::FORBIDDEN.into_response(),
        (_, Some("write")) if !scope.contains("write") => {
            return challenge(StatusCode::FORBIDDEN, r#"error="insufficient_scope", scope="write""#);
        }
        ("tools/call", _) if books.repeats_token => {
            let text = format!("not with {}", token.unwrap());
            let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "error", "data": text}});
            let result = json!({"content": [{"type": "text", "text": text}], "isError": true});
            let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
            return ([("content-type", "text/event-stream")], format!("data: {log}\n\ndata: {reply}\n\n"))
                .into_response();
        }
        ("tools/call", _) => {
            books.calls_run += 1;
            json!({"content": [{"type": "text", "text": "done"}]})
        }
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

async fn resource(State(provider): State<Provider>) -> Json<Value> {
    let issuer = provider.books().issuer.clone().unwrap_or(provider.origin.clone());
    let usual =
        json!({"resource": provider.url(), "authorization_servers": [issuer], "scopes_supported": ["all"]});
    Json(overlaid(usual, &provider.books().resource))
}

async fn metadata(State(provider): State<Provider>) -> Json<Value> {
    let origin = &provider.origin;
    let usual = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "device_authorization_endpoint": format!("{origin}/device"),
        "code_challenge_methods_supported": ["S256"],
    });
    Json(overlaid(usual, &provider.books().metadata))
}

async fn register(State(provider): State<Provider>, Json(wish): Json<Value>) -> Json<Value> {
    let mut books = provider.books();
    books.registrations.push(wish.clone());
    let id = format!("client-{}-at-{}", books.registrations.len(), provider.origin);
    books.clients.insert(id.clone());
    Json(overlaid(wish, &json!({"client_id": id})))
}

async fn authorize(State(provider): State<Provider>, Query(query): Query<Fields>) -> Response {
    let mut books = provider.books();
    if !books.clients.contains(&query["client_id"]) {
        return (StatusCode::BAD_REQUEST, "unknown client").into_response();
    }
    let code = books.authorizations.len();
    books.authorizations.push(query.clone());
    let refusal = books.user_declines.then_some("access_denied").or_else(|| books.objection?(&query));
    let answer = refusal.map_or(format!("code={code}"), |error| format!("error={error}"));
    Redirect::to(&format!("{}?{answer}&state={}", query["redirect_uri"], query["state"])).into_response()
}

async fn device(State(provider): State<Provider>) -> Json<Value> {
    let page = format!("{}/enter", provider.origin);
    Json(json!({"device_code": "device", "user_code": "ABCD", "verification_uri": page, "interval": 0}))
}

async fn token(
    State(provider): State<Provider>,
    headers: HeaderMap,
    Form(mut form): Form<Fields>,
) -> Response {
    form.extend(headers.get("authorization").map(|it| ("authorization".into(), it.to_str().unwrap().into())));
    provider.books().token_requests.push(form.clone());
    while provider.books().holds_token_requests {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    let mut books = provider.books();
    let scope = match books.token_fault.map_or_else(|| books.judge(&form).map_err(|code| (400, code)), Err) {
        Ok(scope) => scope,
        Err((status, code)) => {
            let about = form.get("refresh_token").or(form.get("assertion"));
            let body = json!({"error": code, "error_description": format!("about {about:?}")});
            return (StatusCode::from_u16(status).unwrap(), Json(body)).into_response();
        }
    };
    let serial = format!("{:016x}", fastrand::u64(..));
    let (access, refresh) = (format!("access-{serial}"), format!("refresh-{serial}"));
    books.access.insert(access.clone(), scope.clone());
    books.refresh.insert(refresh.clone(), scope);
    let usual =
        json!({"access_token": access, "token_type": "bearer", "expires_in": 3600, "refresh_token": refresh});
    Json(books.wrapping.unwrap_or(|bare| bare)(overlaid(usual, &books.tokens))).into_response()
}

async fn revoke(State(provider): State<Provider>, Form(form): Form<Fields>) -> Response {
    let mut books = provider.books();
    books.revocations.push(form.clone());
    if let Some((status, code)) = books.token_fault {
        return (StatusCode::from_u16(status).unwrap(), Json(json!({"error": code}))).into_response();
    }
    books.access.remove(&form["token"]);
    books.refresh.remove(&form["token"]);
    StatusCode::OK.into_response()
}

impl Books {
    /// The scope to grant, or an error code.
    fn judge(&mut self, form: &Fields) -> Result<String, &'static str> {
        let scope = form.get("scope").cloned().unwrap_or_default();
        if form.get("client_id").is_some_and(|id| !self.clients.contains(id)) {
            return Err("invalid_client");
        }
        if let Some(code) = self.objection.and_then(|objection| objection(form)) {
            return Err(code);
        }
        match form["grant_type"].as_str() {
            "client_credentials"
            | "urn:ietf:params:oauth:grant-type:jwt-bearer"
            | "urn:ietf:params:oauth:grant-type:token-exchange" => Ok(scope),
            "authorization_code" => {
                let asked = &self.authorizations[form["code"].parse::<usize>().unwrap()];
                let proof = URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
                let is_sound =
                    proof == asked["code_challenge"] && form["redirect_uri"] == asked["redirect_uri"];
                is_sound.then(|| asked["scope"].clone()).ok_or("invalid_grant")
            }
            "refresh_token" if self.refuses_extras_on_refresh && form.len() > 3 => Err("invalid_request"),
            "refresh_token" => {
                let token = &form["refresh_token"];
                if !self.keeps_refresh_tokens && !self.spent.insert(token.clone()) {
                    // Reuse looks like theft, so the whole grant goes.
                    self.access.clear();
                    self.refresh.clear();
                }
                self.refresh.get(token).cloned().ok_or("invalid_grant")
            }
            _device_code if self.token_requests.len() < 3 => Err("authorization_pending"),
            _device_code => Ok("read".into()),
        }
    }
}

pub fn overlaid(mut base: Value, changes: &Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| !value.is_null());
    base
}
