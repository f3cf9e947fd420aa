//! The private socket through which commands see and steer a running gateway.
//!
//! Each gateway listens in one owner-only folder of its home, whatever environment it was started in. A
//! request is one JSON line, and is answered with a line for each config that the gateway serves, then `null`.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::geteuid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::reload::Reloader;
use crate::host::status::{Changes, ServerStatus};
use crate::hub::Hub;
use crate::protocol::off_thread;

const PATIENCE: Duration = Duration::from_secs(3);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const MAX_REPLY_BYTES: u64 = 64 << 20;

/// The longest socket path that both Linux and macOS take.
const MAX_SOCKET_PATH: usize = 103;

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
    /// Look again at what is down or held.
    Discover,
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
}

/// Whom the shared daemon serves with a config.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sharing {
    pub directory: String,
    /// None are left if the servers are only being kept warm.
    pub clients: usize,
}

impl Request {
    pub(super) fn means(&self, hub: &Hub) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.config.is_none() || self.config.as_deref().map(real) == hub.config().file().map(real)
    }
}

impl Reply {
    pub(super) fn bare() -> Self {
        let (pid, changes, servers) = (std::process::id(), Changes::default(), Vec::new());
        Self { pid, config: None, config_error: None, changes, servers, sharing: None }
    }
}

pub(super) fn folder(home: &Path) -> PathBuf {
    home.join("run/hermes-mcp")
}

/// Makes a folder that only our user can enter, or fails if it is somebody else's.
pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    let attempt = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        if folder.symlink_metadata()?.uid() != geteuid().as_raw() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        fs::set_permissions(folder, Permissions::from_mode(0o700))
    };
    attempt().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", folder.display())))
}

/// A gateway's socket, removed when dropped.
pub struct Listener {
    listener: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub async fn bind(home: &Path) -> io::Result<Self> {
        Self::bind_in(folder(home), "sock").await
    }

    pub(super) async fn bind_in(folder: PathBuf, extension: &str) -> io::Result<Self> {
        // The random part is for containers, where several gateways may all have the same process id.
        let path = folder.join(format!("{}-{:04x}.{extension}", std::process::id(), fastrand::u16(..)));
        off_thread(move || {
            make_private(&folder)?;
            // It gets its name only once it listens, or a command could take it for stale.
            let draft = path.with_extension("new");
            let listener = UnixListener::bind(ShortPath::to(&draft)?.path.as_path())?;
            fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
            fs::rename(&draft, &path)?;
            Ok(Self { listener, path })
        })
        .await
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The next connection from a process of our own user.
    pub(super) async fn accept(&self) -> UnixStream {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| peer.uid() == geteuid().as_raw()) => {
                    return stream;
                }
                Ok(_) => {}
                // Out of descriptors, most likely.
                Err(_) => sleep(PATIENCE).await,
            }
        }
    }

    pub async fn serve(&self, reloader: &Reloader) {
        self.serve_with(async |request| {
            if !request.means(reloader.hub()) {
                return Vec::new();
            }
            vec![report(reloader, act(&request.action, reloader).await).await]
        })
        .await;
    }

    /// Serves one command at a time, which is all that people need and bounds the rest.
    pub(super) async fn serve_with(&self, answer: impl AsyncFn(Request) -> Vec<Reply>) {
        loop {
            let mut stream = self.accept().await;
            let exchange = async {
                for reply in answer(receive(&mut stream, MAX_REQUEST_BYTES).await?).await {
                    send(&mut stream, &reply).await?;
                }
                send(&mut stream, &None::<Reply>).await
            };
            let _ = timeout(PATIENCE / 2, exchange).await;
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub(super) async fn act(action: &Action, reloader: &Reloader) -> Changes {
    let hub = reloader.hub();
    match action {
        Action::Status => Changes::default(),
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

pub(super) async fn report(reloader: &Reloader, changes: Changes) -> Reply {
    let (config, servers) =
        (reloader.hub().config().file().map(Path::to_owned), reloader.hub().status().await);
    Reply { config, config_error: reloader.fault(), changes, servers, ..Reply::bare() }
}

/// Asks every gateway of a home, and clears away the sockets of dead ones.
pub async fn ask_all(home: &Path, request: &Request) -> Vec<io::Result<Reply>> {
    let entries = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let mut sockets: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.extension() == Some("sock".as_ref())).collect();
    sockets.sort();
    let asked = sockets.iter().map(|socket| async move {
        let reply = timeout(PATIENCE, ask(socket, request))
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

async fn ask(socket: &Path, request: &Request) -> io::Result<Vec<Reply>> {
    let mut stream = match UnixStream::connect(&ShortPath::to(socket)?.path).await {
        Ok(stream) => stream,
        Err(error) if is_stale(&error) => {
            let _ = fs::remove_file(socket);
            return Ok(Vec::new());
        }
        Err(error) => return Err(error),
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

/// Whether a failure to connect means that nobody listens there any more.
pub(super) fn is_stale(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound)
}

pub(super) async fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
}

pub(super) async fn receive<T: DeserializeOwned>(stream: &mut UnixStream, limit: u64) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(limit)).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

/// A way to a socket that fits a socket address, through a passing symbolic link if need be.
pub(super) struct ShortPath {
    pub path: PathBuf,
    _link: Option<tempfile::TempDir>,
}

impl ShortPath {
    pub fn to(socket: &Path) -> io::Result<Self> {
        let (Some(folder), Some(name), true) =
            (socket.parent(), socket.file_name(), socket.as_os_str().len() > MAX_SOCKET_PATH)
        else {
            return Ok(Self { path: socket.to_owned(), _link: None });
        };
        // Not `TMPDIR`, which may be just as long.
        let private =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp")?;
        let link = private.path().join("run");
        std::os::unix::fs::symlink(std::path::absolute(folder)?, &link)?;
        Ok(Self { path: link.join(name), _link: Some(private) })
    }
}
