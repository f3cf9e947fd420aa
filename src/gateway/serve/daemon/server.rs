//! The daemon's life: it serves whoever attaches, and ends `linger` after the last has left.

use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::client_scopes::{ClientScopes, Lease};
use super::wire::{MAX_LINE_BYTES, Opening, TIMEOUT, Verdict};
use super::{DaemonSocket, Hello, control_requests};
use crate::catalog::names::Naming;
use crate::config::{Config, DaemonClient, Loader};
use crate::gateway::ClientMode;
use crate::gateway::admin::control::{Action, ControlSocket, Reply, Request, Sharing};
use crate::gateway::admin::socket;
use crate::gateway::serve::stdio;
use crate::hub::Hub;
use crate::sys::socket::Stream;
use crate::util::offload::off_thread;

const MAX_CLIENTS: usize = 256;

/// Loads what a client's command line asks for, with a loader that has its environment and directory.
pub type Resolve = fn(&Hello, Loader) -> Result<(Config, Naming), String>;

struct Daemon {
    /// Has no servers, and keeps the actors running.
    root: Hub,
    resolve: Resolve,
    client_scopes: ClientScopes,
    remarks: Vec<String>,
    linger: Cell<Duration>,
    /// When to end, if nobody is there then.
    deadline: Cell<Instant>,
    /// How many connections are open.
    visitors: watch::Sender<usize>,
    stopping: CancellationToken,
}

/// Returns once it is no longer needed, or soon after `stop`, and its servers are gone. `empty` is a config of
/// the daemon's home with no servers.
pub async fn serve(
    daemon_socket: DaemonSocket,
    empty: Config,
    linger: Duration,
    resolve: Resolve,
    stop: impl Future<Output = ()>,
) {
    let capabilities = ClientMode::capabilities().to_object().unwrap_or_default();
    let remark =
        "a daemon of another build of hermes-mcp keeps its own servers until its clients are restarted";
    let daemon = Rc::new(Daemon {
        root: Hub::builder(empty)
            .advertise(capabilities.with("roots", json!({"listChanged": true})))
            .history()
            .traces()
            .start_here(),
        resolve,
        client_scopes: ClientScopes::default(),
        remarks: (daemon_socket.older_daemons > 0).then(|| remark.to_owned()).into_iter().collect(),
        linger: Cell::new(linger),
        deadline: Cell::new(Instant::now() + TIMEOUT),
        visitors: watch::Sender::new(0),
        stopping: CancellationToken::new(),
    });
    let control_socket = ControlSocket::open(&daemon.root).await;
    let mut client_tasks = JoinSet::new();
    let life = async {
        tokio::select! {
            () = daemon.receive(&daemon_socket, &mut client_tasks) => {}
            () = stop => {}
            () = daemon.stopping.cancelled() => {}
        }
        drop(daemon_socket);
        daemon.stopping.cancel();
        while client_tasks.join_next().await.is_some() {}
        daemon.root.shutdown().await;
    };
    // Commands are answered to the end, so that `stop` can tell when the servers are gone.
    tokio::select! {
        () = life => {}
        () = control_socket.serve_with(async |request| daemon.answer(request).await) => {}
    }
}

impl Daemon {
    async fn answer(&self, request: Request) -> Vec<Reply> {
        match request.action {
            Action::Stop => {
                let sharing =
                    Sharing { directory: String::new(), clients: self.client_scopes.attached().len() };
                self.stopping.cancel();
                vec![Reply { sharing: Some(sharing), ..Reply::bare() }]
            }
            _ => control_requests::answer(&self.client_scopes, request).await,
        }
    }

    /// Returns when nobody has been there for long enough.
    async fn receive(self: &Rc<Self>, daemon_socket: &DaemonSocket, client_tasks: &mut JoinSet<()>) {
        let (mut deserted, mut count) = (pin!(self.deserted()), 0);
        loop {
            tokio::select! {
                stream = daemon_socket.accept() => {
                    count += 1;
                    client_tasks.spawn_local(self.clone().serve_client(stream, count, ClientGuard::new(&self.visitors)));
                }
                Some(_) = client_tasks.join_next() => {}
                () = &mut deserted => return,
            }
        }
    }

    async fn deserted(&self) {
        let mut visitors = self.visitors.subscribe();
        loop {
            let is_empty = *visitors.borrow_and_update() == 0;
            tokio::select! {
                biased;
                _ = visitors.changed() => {}
                () = sleep_until(self.deadline.get()), if is_empty => return,
            }
        }
    }

    async fn serve_client(self: Rc<Self>, mut stream: Stream, number: u64, client_guard: ClientGuard) {
        let (loaded_at, server_info) = (SystemTime::now(), timeout(TIMEOUT, self.greet(&mut stream, number)));
        let Some(Ok(Ok(Some(lease)))) = self.stopping.run_until_cancelled(server_info).await else { return };
        let client_scope = &lease.client_scope;
        tracing::info!("client {number} has attached, from {}", client_scope.directory.display());
        let (input, output) = stream.into_split();
        tokio::select! {
            () = stdio::serve_streams(client_scope.hub(), ClientMode::Shared, input, output, self.stopping.cancelled()) => {}
            () = client_scope.reloader.follow(loaded_at) => {}
        }
        tracing::info!("client {number} has left");
        self.deadline.set(Instant::now() + self.linger.get());
        drop(client_guard);

        let keep_warm = async {
            lease.vacate().await;
            client_scope.released.run_until_cancelled(sleep(self.linger.get())).await;
        };
        self.stopping.run_until_cancelled(keep_warm).await;
        client_scope.released.cancel();
        client_scope.hub().shutdown().await;
    }

    /// `None` if the visitor is not to be a client.
    async fn greet(&self, stream: &mut Stream, number: u64) -> io::Result<Option<Lease<'_>>> {
        let opening = socket::receive(stream, MAX_LINE_BYTES).await?;
        if matches!(opening, Opening::Superseded) {
            self.stop_lingering();
        }
        let Opening::Attach(hello) = opening else {
            return socket::send(stream, &self.client_scopes.attached().len()).await.map(|()| None);
        };
        let directory = PathBuf::from(&hello.directory);
        match self.load(hello, DaemonClient { number, directory: directory.clone() }).await {
            Ok((config, naming)) => {
                // Its servers start before its first request says otherwise.
                self.root.set_probed(true);
                let open = |config| self.root.scope_with_naming(config, naming);
                let lease = self.client_scopes.admit(config, directory, open).await;
                socket::send(stream, &Verdict::Welcome { remarks: self.remarks.clone() }).await?;
                Ok(Some(lease))
            }
            Err(reason) => socket::send(stream, &Verdict::Refused { reason }).await.map(|()| None),
        }
    }

    async fn load(&self, hello: Hello, daemon_client: DaemonClient) -> Result<(Config, Naming), String> {
        if *self.visitors.borrow() > MAX_CLIENTS {
            return Err(format!("it already has {MAX_CLIENTS} clients"));
        }
        let (loader, resolve) = (Config::loader().environment(hello.environment.clone()), self.resolve);
        off_thread(move || resolve(&hello, loader.daemon_client(daemon_client))).await
    }

    /// Nobody will come for what is warm, and it may hold what the newer daemon's servers need.
    fn stop_lingering(&self) {
        tracing::info!("a daemon of another build has started; this one ends with its last client");
        self.linger.set(Duration::ZERO);
        self.deadline.set(Instant::now());
        self.client_scopes.warm().iter().for_each(|client_scope| client_scope.released.cancel());
    }
}

/// Counts as a visitor until dropped.
struct ClientGuard(watch::Sender<usize>);

impl ClientGuard {
    fn new(visitors: &watch::Sender<usize>) -> Self {
        visitors.send_modify(|count| *count += 1);
        Self(visitors.clone())
    }
}

impl Drop for ClientGuard {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
