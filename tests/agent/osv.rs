//! A stand-in for the OSV service, on loopback.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

pub struct Osv {
    pub url: String,
    queries: Arc<Mutex<Vec<Value>>>,
    answer: watch::Sender<Option<(StatusCode, Value)>>,
}

impl Osv {
    /// Holds every query until it is given an answer.
    pub async fn silent() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1/query", listener.local_addr().unwrap());
        let (queries, (answer, answers)) = (Arc::<Mutex<Vec<_>>>::default(), watch::channel(None));
        let heard = queries.clone();
        let serve = move |Json(query): Json<Value>| {
            let (mut answers, is_first_page) = (answers.clone(), query.get("page_token").is_none());
            heard.lock().unwrap().push(query);
            async move {
                let answer = answers.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
                let (status, mut report): (StatusCode, Value) = answer.unwrap_or_default();
                (status, Json(if is_first_page { report } else { report["next"].take() }))
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/query", post(serve))).into_future());
        Self { url, queries, answer }
    }

    /// A query with a page token gets the report's `next`.
    pub async fn reporting(report: Value) -> Self {
        let osv = Self::silent().await;
        osv.answer(StatusCode::OK, report);
        osv
    }

    pub fn answer(&self, status: StatusCode, report: Value) {
        self.answer.send_replace(Some((status, report)));
    }

    pub fn queries(&self) -> Vec<Value> {
        self.queries.lock().unwrap().clone()
    }
}
