//! How commands see and control a running gateway.
//!
//! A request is one JSON line, and is answered with a line for each config that the gateway serves, then `null`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::timeout;

use super::reload::Reloader;
use super::socket::{self, Listener, folder, receive, send};
use crate::api::status::{Changes, ServerStatus};
use crate::hub::Hub;
pub use crate::hub::pending::WaitingCall;
use crate::protocol::era::Revision;
use crate::protocol::json::Json;
use crate::util::offload::off_thread;

const EXTENSION: &str = "sock";
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const MAX_REPLY_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Only gateways that serve this file are meant.
    pub config: Option<PathBuf>,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Status,
    Restart {
        server: Option<String>,
    },
    Reload,
    /// Say what a server has listed. It starts nothing.
    Tools {
        server: String,
    },
    /// Look again at what is down or held.
    Discover,
    /// Ends the shared daemon. Other gateways end with their clients, and do not reply.
    Stop,
    /// List the calls that wait for a yes, whichever config they are of.
    Pending,
    /// Answer one of those. The reply has the call, if it waited here and this was its first answer.
    Answer {
        id: String,
        is_allowed: bool,
    },
}

/// What a gateway did, and how it stands afterwards.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub pid: u32,
    pub config: Option<PathBuf>,
    /// Why the file on disk is not the config in force.
    pub config_error: Option<String>,
    pub changes: Changes,
    pub servers: Vec<ServerStatus>,
    pub sharing: Option<Sharing>,
    /// Where it serves HTTP.
    pub address: Option<SocketAddr>,
    /// The client whose entry its one server is, if that is wrapped.
    pub wrapped_for: Option<String>,
    #[serde(default)]
    pub waiting: Vec<WaitingCall>,
    /// For [`Action::Tools`]: the server's own definitions, before any filter.
    pub tools: Option<Vec<Json>>,
}

/// Whom the shared daemon serves with a config.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sharing {
    pub directory: String,
    /// None are left if the servers are only being kept warm.
    pub clients: usize,
}

impl Request {
    pub(crate) fn means(&self, hub: &Hub) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.config.is_none() || self.config.as_deref().map(real) == hub.config().file().map(real)
    }
}

impl Reply {
    pub(crate) fn bare() -> Self {
        let (pid, changes, servers) = (std::process::id(), Changes::default(), Vec::new());
        Self {
            pid,
            config: None,
            config_error: None,
            changes,
            servers,
            sharing: None,
            address: None,
            wrapped_for: None,
            waiting: Vec::new(),
            tools: None,
        }
    }
}

/// A gateway's socket for commands, which is gone when this is dropped.
pub struct ControlSocket {
    listener: io::Result<Listener>,
    hub: Hub,
}

impl ControlSocket {
    /// From now on the calls that wait for a yes, of this hub and its other scopes, can be answered through it.
    pub async fn open(hub: &Hub) -> Self {
        let listener = Listener::bind(folder(hub.config().home()), EXTENSION).await;
        listener.iter().for_each(|_| hub.pending().start_showing());
        Self { listener, hub: hub.clone() }
    }

    /// For a process that makes calls, and is no gateway. Never returns.
    pub async fn serve_pending(&self) {
        self.serve_with(async |_| Vec::new()).await;
    }

    pub async fn serve(&self, reloader: &Reloader, address: Option<SocketAddr>) {
        self.serve_with(async |request| {
            if !request.means(reloader.hub()) || matches!(request.action, Action::Stop) {
                return Vec::new();
            }
            let tools = listed(&request.action, reloader.hub());
            vec![Reply { address, tools, ..report(reloader, act(&request.action, reloader).await).await }]
        })
        .await;
    }

    /// Serves one command at a time, which is all that people need and bounds the rest. Never returns.
    pub(crate) async fn serve_with(&self, answer: impl AsyncFn(Request) -> Vec<Reply>) {
        let listener = match &self.listener {
            Ok(listener) => listener,
            Err(error) => {
                tracing::warn!("`hermes-mcp status` will not find this gateway: {error}");
                return std::future::pending().await;
            }
        };
        loop {
            let mut stream = listener.accept().await;
            let exchange = async {
                let (request, pending): (Request, _) =
                    (receive(&mut stream, MAX_REQUEST_BYTES).await?, self.hub.pending().clone());
                let about = |waiting| vec![Reply { waiting, ..Reply::bare() }];
                let replies = match request.action {
                    Action::Pending => about(off_thread(move || pending.list()).await),
                    Action::Answer { id, is_allowed } => {
                        about(Vec::from_iter(pending.answer(&id, is_allowed)))
                    }
                    _ => answer(request).await,
                };
                for reply in replies {
                    send(&mut stream, &reply).await?;
                }
                send(&mut stream, &None::<Reply>).await
            };
            let _ = timeout(TIMEOUT / 2, exchange).await;
        }
    }
}

pub(crate) async fn act(action: &Action, reloader: &Reloader) -> Changes {
    let hub = reloader.hub();
    match action {
        Action::Status | Action::Tools { .. } | Action::Stop | Action::Pending | Action::Answer { .. } => {
            Changes::default()
        }
        Action::Discover => {
            let hub = hub.clone();
            actix_rt::spawn(async move { hub.discover().await });
            Changes::default()
        }
        Action::Restart { server } => {
            Changes { restarted: hub.restart(server.as_deref()).await, ..Changes::default() }
        }
        Action::Reload => reloader.reload().await.unwrap_or_default(),
    }
}

pub(crate) fn listed(action: &Action, hub: &Hub) -> Option<Vec<Json>> {
    let Action::Tools { server } = action else { return None };
    let listing = hub.snapshot().server(server)?.listing.clone()?;
    Some(listing.tools.iter().map(|tool| tool.to_json(&tool.name, Revision::STATELESS)).collect())
}

pub(crate) async fn report(reloader: &Reloader, changes: Changes) -> Reply {
    let (config, servers) = (reloader.hub().config(), reloader.hub().status().await);
    let (wrapped_for, config) = (config.wrapped_for().map(Into::into), config.file().map(Path::to_owned));
    Reply { config, config_error: reloader.fault(), changes, servers, wrapped_for, ..Reply::bare() }
}

/// Asks every gateway of a home, and clears away the sockets of dead ones.
pub async fn ask_all(home: &Path, request: &Request) -> Vec<io::Result<Reply>> {
    ask_all_within(TIMEOUT, home, request).await
}

pub async fn ask_all_within(limit: Duration, home: &Path, request: &Request) -> Vec<io::Result<Reply>> {
    let entries = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let mut sockets: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension() == Some(EXTENSION.as_ref()))
        .collect();
    sockets.sort();
    let asked = sockets.iter().map(|socket| async move {
        let reply = timeout(limit, ask(socket, request))
            .await
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        reply.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("the gateway at {} did not answer: {error}", socket.display()),
            )
        })
    });
    let spread = |answer: io::Result<Vec<Reply>>| match answer {
        Ok(replies) => replies.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    };
    join_all(asked).await.into_iter().flat_map(spread).collect()
}

async fn ask(path: &Path, request: &Request) -> io::Result<Vec<Reply>> {
    let Some(mut stream) = socket::connect(path).await? else {
        let _ = fs::remove_file(path);
        return Ok(Vec::new());
    };
    send(&mut stream, request).await?;
    let (mut lines, mut replies) = (BufReader::new(stream.take(MAX_REPLY_BYTES)).lines(), Vec::new());
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str(&line)? {
            Some(reply) => replies.push(reply),
            None => return Ok(replies),
        }
    }
    if replies.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(replies) }
}
