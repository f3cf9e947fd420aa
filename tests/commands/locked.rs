//! A remote server that wants credentials.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse as _, Response};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::cli::assert_mentions;
use crate::session::Session;
use crate::terminal::Terminal;

/// Serves the token `hunter2`, until the runtime is dropped.
fn serve() -> (Runtime, String) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    runtime
        .spawn(axum::serve(listener, Router::new().route("/mcp", axum::routing::any(answer))).into_future());
    (runtime, url)
}

async fn answer(headers: HeaderMap, body: String) -> Response {
    if headers.get("authorization").is_none_or(|value| value != "Bearer hunter2") {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response();
    }
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let result = match request["method"].as_str() {
        Some("server/discover") => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        Some("tools/list") => json!({"tools": [{"name": "only", "inputSchema": {"type": "object"}}]}),
        _ => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    axum::Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

#[test]
fn it_is_saved_for_a_login_which_doctor_then_asks_for() {
    let ((_server, url), mut session) = (serve(), Session::new());
    assert_mentions(&session.run(&format!("add web {url}")).exits(0).stderr, &["Next: hermes-mcp login web"]);
    let finding = &session.run("doctor --json").exits(1).json()["findings"][1];
    assert_eq!(finding["check"], "login");
    assert_mentions(finding["fix"].as_str().unwrap(), &["hermes-mcp login web"]);
}

#[test]
fn a_refused_token_is_not_saved() {
    let ((_server, url), mut session) = (serve(), Session::new());
    session.run(&format!("add web {url} -H 'Authorization: Bearer mistaken'")).exits(4);
    assert!(!session.home.config_file().exists() && !session.home.path().join(".env").exists());
}

#[test]
fn a_terminal_is_asked_for_a_token_which_is_then_tested() {
    let ((_server, url), mut session) = (serve(), Session::new());
    let mut terminal = Terminal::start(session.command(&format!("add web {url}")), 80);
    terminal.answer("API token", "hunter2\n");
    assert_mentions(&terminal.exits(0), &["with 1 tool"]);
    session.run("test web").exits(0);
}
