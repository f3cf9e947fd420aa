//! The private socket through which commands see and steer a running gateway.
//!
//! Each gateway listens in one owner-only folder of its home, whatever environment it was started in. One
//! JSON line goes each way.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::reload::Reloader;
use crate::host::status::{Changes, ServerStatus};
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
}

fn folder(home: &Path) -> PathBuf {
    home.join("run/hermes-mcp")
}

/// A gateway's socket, removed when dropped.
pub struct Listener {
    listener: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub async fn bind(home: &Path) -> io::Result<Self> {
        let folder = folder(home);
        // The random part is for containers, where several gateways may all have the same process id.
        let path = folder.join(format!("{}-{:04x}.sock", std::process::id(), fastrand::u16(..)));
        off_thread(move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            // It gets its name only once it listens, or a command could take it for stale.
            let draft = path.with_extension("new");
            let listener = UnixListener::bind(ShortPath::to(&draft)?.path.as_path())?;
            fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
            fs::rename(&draft, &path)?;
            Ok(Self { listener, path })
        })
        .await
    }

    /// Serves one command at a time, which is all that people need and bounds the rest.
    pub async fn serve(&self, reloader: &Reloader) {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => drop(timeout(PATIENCE / 2, answer(stream, reloader)).await),
                // Out of descriptors, most likely.
                Err(_) => sleep(PATIENCE).await,
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn answer(mut stream: UnixStream, reloader: &Reloader) -> io::Result<()> {
    let Request { config: meant, action } = receive(&mut stream, MAX_REQUEST_BYTES).await?;
    let (hub, real) = (reloader.hub(), |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let config = hub.config().file().map(Path::to_owned);
    if meant.is_some() && meant.as_deref().map(real) != config.as_deref().map(real) {
        return send(&mut stream, &None::<Reply>).await;
    }
    let changes = match action {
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
    };
    let (pid, servers) = (std::process::id(), hub.status().await);
    send(&mut stream, &Some(Reply { pid, config, config_error: reloader.fault(), changes, servers })).await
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
    join_all(asked).await.into_iter().filter_map(Result::transpose).collect()
}

async fn ask(socket: &Path, request: &Request) -> io::Result<Option<Reply>> {
    let mut stream = match UnixStream::connect(&ShortPath::to(socket)?.path).await {
        Ok(stream) => stream,
        Err(error) if matches!(error.kind(), io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound) => {
            let _ = fs::remove_file(socket);
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    send(&mut stream, request).await?;
    receive(&mut stream, MAX_REPLY_BYTES).await
}

async fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
}

async fn receive<T: DeserializeOwned>(stream: &mut UnixStream, limit: u64) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(limit)).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

/// A way to a socket that fits a socket address, through a passing symbolic link if need be.
struct ShortPath {
    path: PathBuf,
    _link: Option<tempfile::TempDir>,
}

impl ShortPath {
    fn to(socket: &Path) -> io::Result<Self> {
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
