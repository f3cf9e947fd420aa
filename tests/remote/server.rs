//! A strict remote server, whose every request a test may answer first.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::{io, thread};

use serde_json::{Value, json};

use crate::support::wait_until;
use crate::wire::{JSON, Request, Socket, Wire, error, event};

pub const CALL: &str = "tools/call";
pub const DISCOVER: &str = "server/discover";
pub const INITIALIZE: &str = "initialize";
pub const INITIALIZED: &str = "notifications/initialized";
pub const LISTEN: &str = "subscriptions/listen";
pub const SESSION: &str = "mcp-session-id";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Streamable HTTP with sessions.
    Handshake,
    /// Streamable HTTP in revision 2026-07-28.
    Stateless,
    Sse,
}

pub const KINDS: [Kind; 3] = [Kind::Handshake, Kind::Stateless, Kind::Sse];
pub const STREAMABLE: [Kind; 2] = [Kind::Handshake, Kind::Stateless];

pub struct State {
    pub kind: Kind,
    pub tools: Vec<Value>,
    /// What a legacy SSE server announces, before its query.
    pub endpoint: String,
    /// Only the newest session is known.
    pub session: u32,
    is_initialized: bool,
    /// The standing stream: the GET, or the subscription.
    pub stream: Option<mpsc::Sender<String>>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct Shared(Arc<Mutex<State>>);

pub struct Server {
    pub address: SocketAddr,
    scheme: &'static str,
    shared: Shared,
    is_over: Arc<AtomicBool>,
}

pub trait Fault: Fn(&Request, &mut Wire, &Shared) + Send + Sync + 'static {}
impl<F: Fn(&Request, &mut Wire, &Shared) + Send + Sync + 'static> Fault for F {}

impl Server {
    pub fn sound(kind: Kind) -> Self {
        Self::start(kind, |_, _, _| {})
    }

    /// A request that `fault` leaves untouched is served properly.
    pub fn start(kind: Kind, fault: impl Fault) -> Self {
        Self::listen(kind, None, fault)
    }

    /// `fault` sees only the requests with this JSON-RPC or HTTP method.
    pub fn on(kind: Kind, name: &'static str, fault: impl Fault) -> Self {
        Self::start(kind, move |request, wire, shared| {
            if request.name() == name {
                fault(request, wire, shared);
            }
        })
    }

    /// `fault` sees only the calls whose text is `fault`.
    pub fn on_call(kind: Kind, fault: impl Fault) -> Self {
        Self::on(kind, CALL, move |request, wire, shared| {
            if request.text() == Some("fault") {
                fault(request, wire, shared);
            }
        })
    }

    pub fn listen(kind: Kind, tls: Option<Arc<rustls::ServerConfig>>, fault: impl Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tools = vec![
            tool("echo"),
            json!({"name": "peek", "inputSchema": {}, "annotations": {"readOnlyHint": true}}),
        ];
        let (endpoint, requests) = ("/messages".into(), Vec::new());
        let state =
            State { kind, tools, endpoint, session: 0, is_initialized: false, stream: None, requests };
        let server = Self {
            address: listener.local_addr().unwrap(),
            scheme: if tls.is_some() { "https" } else { "http" },
            shared: Shared(Arc::new(Mutex::new(state))),
            is_over: Arc::default(),
        };
        let (shared, is_over, fault) = (server.shared.clone(), server.is_over.clone(), Arc::new(fault));
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !is_over.load(Ordering::SeqCst)) {
                let mut raw = socket.try_clone().unwrap();
                let (socket, shared, fault) = (wrap(socket, tls.clone()), shared.clone(), fault.clone());
                thread::spawn(move || {
                    let Some((request, mut wire)) = Wire::accept(socket) else {
                        // Closing with bytes unread would reset the connection, and could swallow a TLS alert.
                        return drop(io::copy(&mut raw, &mut io::sink()));
                    };
                    shared.state().requests.push(request.clone());
                    fault(&request, &mut wire, &shared);
                    if !wire.is_taken {
                        shared.serve(&request, &mut wire);
                    }
                });
            }
        });
        server
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin())
    }
}

fn wrap(socket: TcpStream, tls: Option<Arc<rustls::ServerConfig>>) -> Box<dyn Socket> {
    _ = socket.set_nodelay(true);
    match tls {
        Some(tls) => Box::new(rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket)),
        None => Box::new(socket),
    }
}

impl std::ops::Deref for Server {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state().stream = None;
        self.is_over.store(true, Ordering::SeqCst);
        // Wakes the listener.
        _ = TcpStream::connect(self.address);
    }
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}})
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    pub fn seen(&self, name: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.name() == name).collect()
    }

    pub fn count(&self, name: &str) -> usize {
        self.seen(name).len()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, count: usize) {
        wait_until(&format!("`{name}` number {count}"), || self.count(name) >= count);
    }

    #[track_caller]
    pub fn wait_for_stream(&self) {
        wait_until("a stream", || self.state().stream.is_some());
    }

    /// Writes to the standing stream, once there is one.
    #[track_caller]
    pub fn push(&self, text: &str) {
        wait_until("a stream", || {
            self.state().stream.as_ref().is_some_and(|it| it.send(text.into()).is_ok())
        });
    }

    #[track_caller]
    pub fn announce_tool(&self, name: &str) {
        self.state().tools.push(tool(name));
        self.push(&event(&json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})));
    }

    pub fn serve(&self, request: &Request, wire: &mut Wire) {
        let kind = self.state().kind;
        match (kind, request.name()) {
            (Kind::Stateless, _) if request.verb != "POST" => wire.status(405),
            (Kind::Stateless, name) if request.header("mcp-method") != Some(name) => wire.status(400),
            (Kind::Stateless, LISTEN) => self.stand(wire, ": open\n\n"),
            (Kind::Stateless, _) => wire.json(200, &self.answer(request)),

            (Kind::Handshake, INITIALIZE) => {
                let session = self.new_session();
                wire.respond(200, &[JSON, (SESSION, &session)], &self.answer(request).to_string());
            }
            (Kind::Handshake, name) => match request.header(SESSION) {
                None => {
                    wire.json(400, &error(Value::Null, -32000, "Bad Request: No valid session ID provided"))
                }
                Some(session) if session != self.session() => wire.status(404),
                Some(_) if name == "GET" => self.stand(wire, ": open\n\n"),
                Some(_) if name == "DELETE" => wire.status(200),
                Some(_) => match self.hear(request) {
                    Some(answer) => wire.json(200, &answer),
                    None => wire.status(202),
                },
            },

            (Kind::Sse, "GET") => {
                let (session, endpoint) = (self.new_session(), self.state().endpoint.clone());
                self.stand(wire, &format!("event: endpoint\ndata: {endpoint}?sessionId={session}\n\n"));
            }
            (Kind::Sse, _) if !request.target.contains("?sessionId=") => wire.status(405),
            (Kind::Sse, _) if !request.target.ends_with(&self.session()) => wire.status(404),
            (Kind::Sse, _) => {
                let answer = self.hear(request);
                wire.respond(202, &[], "Accepted");
                answer.inspect(|answer| self.push(&event(answer)));
            }
        }
    }

    fn session(&self) -> String {
        format!("session-{}", self.state().session)
    }

    fn new_session(&self) -> String {
        let mut state = self.state();
        (state.session, state.is_initialized) = (state.session + 1, false);
        format!("session-{}", state.session)
    }

    fn stand(&self, wire: &mut Wire, opening: &str) {
        let (stream, texts) = mpsc::channel::<String>();
        self.state().stream = Some(stream);
        wire.stream(opening);
        texts.iter().all(|text| wire.write(&text));
    }

    /// What a handshake-era server says to a message, if anything.
    pub fn hear(&self, request: &Request) -> Option<Value> {
        self.state().is_initialized |= request.name() == INITIALIZED;
        let id = request.body.get("method").and(request.body.get("id"))?;
        let is_early = request.name() != INITIALIZE && !self.state().is_initialized;
        Some(if is_early { error(id.clone(), -32600, "not initialized") } else { self.answer(request) })
    }

    pub fn answer(&self, request: &Request) -> Value {
        let capabilities = json!({"tools": {"listChanged": true}});
        match request.name() {
            INITIALIZE => {
                request.result(json!({"protocolVersion": "2025-06-18", "capabilities": capabilities}))
            }
            DISCOVER => {
                request.result(json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}))
            }
            "tools/list" => request.result(json!({"tools": self.state().tools})),
            CALL => request.echo(),
            _ => error(request.body["id"].clone(), -32601, "Method not found"),
        }
    }
}
