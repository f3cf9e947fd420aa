//! Local sockets that only our own user can reach.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::geteuid;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::sleep;

use super::files;
use crate::util::offload::off_thread;

pub(crate) type Stream = UnixStream;
pub(crate) type ReadHalf = tokio::net::unix::OwnedReadHalf;

const ACCEPT_RETRY: Duration = Duration::from_secs(1);

/// The longest socket path that both Linux and macOS take.
const MAX_SOCKET_PATH: usize = 103;

/// A socket named after this process, removed when dropped.
pub(crate) struct Listener {
    listener: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub(crate) async fn bind(folder: PathBuf, extension: &str) -> io::Result<Self> {
        // The random part is for containers, where several gateways may all have the same process id.
        let path = folder.join(format!("{}-{:04x}.{extension}", std::process::id(), fastrand::u16(..)));
        off_thread(move || {
            files::claim_folder(&folder)?;
            // It gets its name only once it listens, or a command could take it for stale.
            let draft = path.with_extension("new");
            let listener = UnixListener::bind(ShortPath::to(&draft)?.path.as_path())?;
            fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
            fs::rename(&draft, &path)?;
            Ok(Self { listener, path })
        })
        .await
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The next connection from a process of our own user.
    pub(crate) async fn accept(&self) -> Stream {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| peer.uid() == geteuid().as_raw()) => {
                    return stream;
                }
                Ok(_) => {}
                // Out of descriptors, most likely.
                Err(_) => sleep(ACCEPT_RETRY).await,
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// `None` if nobody listens there any more. What is sent may be secret, so another user's socket is an error.
pub(crate) async fn connect(socket: &Path) -> io::Result<Option<Stream>> {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotConnected, NotFound};
    let stream = UnixStream::connect(&ShortPath::to(socket)?.path).await;
    match stream.and_then(|stream| Ok((stream.peer_cred()?, stream))) {
        Ok((peer, stream)) if peer.uid() == geteuid().as_raw() => Ok(Some(stream)),
        Ok(_) => Err(io::Error::other("it is served by another user")),
        Err(error) if matches!(error.kind(), ConnectionRefused | NotFound) => Ok(None),
        // It ended just now. Linux resets what was not accepted, and macOS no longer says who the peer was.
        Err(error) if matches!(error.kind(), ConnectionReset | NotConnected) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Makes a second path that leads to a socket.
pub(crate) fn make_link(socket: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(socket, link)
}

pub(crate) fn target_of(link: &Path) -> io::Result<PathBuf> {
    fs::read_link(link)
}

/// The process at the other end, if it can be seen from here.
pub(crate) fn peer_process(stream: &Stream) -> Option<u32> {
    stream.peer_cred().ok()?.pid()?.try_into().ok().filter(|pid| *pid > 0)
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

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_listener_that_ends_in_the_middle_of_a_connect_counts_as_gone() {
        let folder = tempfile::tempdir().unwrap();
        let listener = Listener::bind(folder.path().join("run"), "daemon").await.unwrap();
        let socket = listener.path().to_owned();
        let mut connecting = pin!(connect(&socket));
        assert!(connecting.as_mut().now_or_never().is_none());
        drop(listener);
        assert!(connecting.await.unwrap().is_none());
    }
}
