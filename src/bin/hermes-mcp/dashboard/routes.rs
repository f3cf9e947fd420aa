//! Which address leads where.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest as _, Request, State};
use axum::http::header::{ALLOW, CONTENT_TYPE};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::visit::{Fields, Visit, not_found};
use super::{Dashboard, actions, guard, screens};
use crate::exit::Exit;

/// They are the same for everyone, so they need no token.
const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/style.css", "text/css; charset=utf-8", include_str!("assets/style.css")),
    ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("assets/live.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Every request comes here, so that no route can be left unguarded.
pub async fn answer(State(dashboard): State<Arc<Dashboard>>, request: Request) -> Response {
    let mut response =
        admit(dashboard, request).await.map_err(|why| (StatusCode::FORBIDDEN, why)).into_response();
    guard::protect(response.headers_mut());
    response
}

async fn admit(dashboard: Arc<Dashboard>, request: Request) -> Result<Response, &'static str> {
    guard::check_source(request.headers())?;
    let (path, method) = (request.uri().path().to_owned(), request.method().clone());
    if let Some(&(_, kind, content)) = ASSETS.iter().find(|(asset, ..)| *asset == path) {
        return Ok(([(CONTENT_TYPE, kind)], content).into_response());
    }
    let query = Fields::parse(request.uri().query().unwrap_or_default().as_bytes());
    guard::check_token(query.get("token"), &dashboard.token)?;

    let visit = Visit::new(dashboard, &path, query, request.headers());
    let outcome = match method {
        Method::GET | Method::HEAD => look(&path, visit.clone()).await,
        Method::POST => match Bytes::from_request(request, &()).await {
            Ok(body) => act(&path, &visit, Fields::parse(&body)).await,
            Err(too_large) => Ok(too_large.into_response()),
        },
        _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "GET, HEAD, POST")]).into_response()),
    };
    Ok(match outcome {
        Ok(response) => response,
        Err(exit) => screens::problem(visit, exit).await,
    })
}

async fn look(path: &str, visit: Visit) -> Result<Response, Exit> {
    match path {
        "/" => screens::show(visit, None, screens::servers::render).await,
        "/server" => screens::show(visit, Some("server"), screens::server::render).await,
        "/tool" => screens::show(visit, Some("server"), screens::tool::render).await,
        "/image" => screens::tool::image(&visit),
        "/calls" => screens::show(visit, None, screens::calls::list).await,
        "/call" => screens::show(visit, None, screens::calls::one).await,
        _ => Err(not_found("there is no such page")),
    }
}

async fn act(path: &str, visit: &Visit, form: Fields) -> Result<Response, Exit> {
    match path {
        "/restart" => actions::restart(visit).await,
        "/enable" => actions::switch_server(visit, true).await,
        "/disable" => actions::switch_server(visit, false).await,
        "/turn-on" => actions::switch_tool(visit, true).await,
        "/turn-off" => actions::switch_tool(visit, false).await,
        "/approve" => actions::approve(visit).await,
        "/allow" => actions::decide(visit, true).await,
        "/deny" => actions::decide(visit, false).await,
        "/list" => actions::list_tools(visit).await,
        "/login" => actions::log_in(visit).await,
        "/paste" => actions::paste_redirect(visit, &form).await,
        "/try" => actions::try_tool(visit, form).await,
        "/answer" => actions::answer(visit, &form).await,
        "/cancel" => actions::cancel(visit).await,
        _ => Err(not_found("there is no such action")),
    }
}
