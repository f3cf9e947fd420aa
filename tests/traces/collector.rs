//! A receiver of OTLP over HTTP, on loopback.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use data_encoding::HEXLOWER;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use prost::Message;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::support::wait_for;

#[derive(Clone, Copy)]
pub enum Answer {
    Status(u16),
    RejectOne,
    /// 200, but not before [`Collector::release`].
    Held,
}

pub struct Collector {
    pub url: String,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

#[derive(Default)]
struct State {
    /// The last one is repeated.
    answers: VecDeque<Answer>,
    posts: Vec<Post>,
    released: CancellationToken,
}

#[derive(Clone)]
pub struct Post {
    pub path: String,
    pub headers: HeaderMap,
    /// Decompressed.
    pub body: Vec<u8>,
    pub spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub name: String,
    pub kind: &'static str,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub state: String,
    pub times: (u64, u64),
    /// The description, if the status is an error.
    pub error: Option<String>,
    pub attributes: BTreeMap<String, String>,
    pub resource: BTreeMap<String, String>,
}

impl Span {
    pub fn get(&self, key: &str) -> &str {
        self.attributes.get(key).map_or("", String::as_str)
    }
}

impl Collector {
    pub fn start() -> Self {
        Self::answering([Answer::Status(200)])
    }

    pub fn answering(answers: impl Into<VecDeque<Answer>>) -> Self {
        let state = Arc::new(Mutex::new(State { answers: answers.into(), ..State::default() }));
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), state.clone());
        let routes = Router::new().fallback(move |uri, headers, body| receive(shared, uri, headers, body));
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, state, _runtime: runtime }
    }

    pub fn release(&self) {
        self.state.lock().unwrap().released.cancel();
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.lock().unwrap().posts.clone()
    }

    pub fn spans(&self) -> Vec<Span> {
        self.posts().into_iter().flat_map(|post| post.spans).collect()
    }

    pub fn wait_for_spans(&self, count: usize) -> Vec<Span> {
        wait_for("the spans", || Some(self.spans()).filter(|spans| spans.len() >= count))
    }

    /// The server span and the client span of the one request with this name, which is the server span's.
    #[track_caller]
    pub fn pair(&self, name: &str) -> (Span, Span) {
        let spans = self.spans();
        let server = spans.iter().find(|it| it.kind == "server" && it.name == name);
        let server = server.unwrap_or_else(|| panic!("no `{name}` in {spans:#?}"));
        let client = spans.iter().find(|it| it.parent == server.id).expect("it has a child");
        assert_eq!((client.kind, &client.trace), ("client", &server.trace));
        (server.clone(), client.clone())
    }
}

async fn receive(
    state: Arc<Mutex<State>>,
    uri: Uri,
    headers: HeaderMap,
    sent: Bytes,
) -> (StatusCode, Vec<u8>) {
    let mut body = sent.to_vec();
    if headers.get("content-encoding").is_some_and(|it| it == "gzip") {
        body.clear();
        flate2::read::GzDecoder::new(&sent[..]).read_to_end(&mut body).unwrap();
    }
    let request = match headers["content-type"].to_str().unwrap() {
        "application/json" => serde_json::from_slice(&body).unwrap(),
        "application/x-protobuf" => ExportTraceServiceRequest::decode(&body[..]).unwrap(),
        other => panic!("{other} is not OTLP"),
    };
    let (answer, released) = {
        let State { answers, posts, released } = &mut *state.lock().unwrap();
        posts.push(Post { path: uri.to_string(), headers, body, spans: spans_in(request) });
        (if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0] }, released.clone())
    };
    match answer {
        Answer::Status(status) => (StatusCode::from_u16(status).unwrap(), Vec::new()),
        Answer::RejectOne => {
            let partial_success =
                Some(ExportTracePartialSuccess { rejected_spans: 1, error_message: "no".into() });
            (StatusCode::OK, ExportTraceServiceResponse { partial_success }.encode_to_vec())
        }
        Answer::Held => {
            released.cancelled().await;
            (StatusCode::OK, Vec::new())
        }
    }
}

fn spans_in(request: ExportTraceServiceRequest) -> Vec<Span> {
    let mut spans = Vec::new();
    for group in request.resource_spans {
        let resource = as_map(group.resource.unwrap().attributes);
        spans.extend(group.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
            name: span.name,
            kind: ["unspecified", "internal", "server", "client"][span.kind as usize],
            trace: HEXLOWER.encode(&span.trace_id),
            id: HEXLOWER.encode(&span.span_id),
            parent: HEXLOWER.encode(&span.parent_span_id),
            state: span.trace_state,
            times: (span.start_time_unix_nano, span.end_time_unix_nano),
            error: span.status.filter(|status| status.code == 2).map(|status| status.message),
            attributes: as_map(span.attributes),
            resource: resource.clone(),
        }));
    }
    spans
}

fn as_map(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let entry = |KeyValue { key, value, .. }| match value.unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => (key, text),
        any_value::Value::IntValue(number) => (key, number.to_string()),
        other => panic!("{key} is {other:?}"),
    };
    attributes.into_iter().map(entry).collect()
}
