//! Holds a server to a list of hosts.
//!
//! Every `connect` of its is judged here by its address. A server that heeds the proxy variables goes through our
//! proxy, and any other learns its addresses from our name server, so that either way we know which host is meant.

mod hosts;
mod names;
mod proxy;
mod upstream;

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ffi::OsStr, io};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub(super) use self::hosts::{Hosts, Refusals};
use self::upstream::Dialer;
use crate::api::failure::Failure;
use crate::config::Environment;
use crate::sys::sandbox::{HostList, Route};
use crate::util::sync::lock;
use crate::web::proxy::Proxies;

const NAME_SERVER_PORT: u16 = 53;
const MOST_CONNECTIONS: usize = 256;
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy"];
const OTHER_PROXY_VARIABLES: [&str; 3] = ["ALL_PROXY", "NO_PROXY", "npm_config_noproxy"];

/// The proxy and the name server of one confined process. They end when this is dropped.
pub(super) struct Services {
    router: Arc<Router>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

struct Router {
    hosts: Arc<Hosts>,
    proxy: SocketAddr,
    name_server: SocketAddr,
    /// The ports that the server's connections to those two come from. Other users must not get to our proxy.
    expected: Mutex<HashSet<u16>>,
}

impl Services {
    /// Reads the user's own proxy from `environment`, and puts ours in its place.
    pub(super) fn start(hosts: Hosts, environment: &mut Environment) -> Result<Self, Failure> {
        let upstream = Proxies::read(|name| environment.get(OsStr::new(name))?.to_str())?.into_matcher();
        let failed = |error| Failure::transient(format!("its sandbox's proxy could not be started: {error}"));
        let ((proxy_listener, proxy), (names_listener, name_server)) =
            (listen().map_err(failed)?, listen().map_err(failed)?);

        let replaced = || PROXY_VARIABLES.iter().chain(&OTHER_PROXY_VARIABLES);
        environment.retain(|name, _| !replaced().any(|known| name.eq_ignore_ascii_case(known)));
        environment.extend(PROXY_VARIABLES.map(|name| (name.into(), format!("http://{proxy}").into())));
        // It has no UDP, so glibc must ask for names over TCP.
        environment.insert("RES_OPTIONS".into(), "use-vc".into());

        let hosts = Arc::new(hosts);
        let dialer = Rc::new(Dialer { hosts: hosts.clone(), upstream });
        let router =
            Arc::new(Router { hosts: hosts.clone(), proxy, name_server, expected: Mutex::default() });
        let tasks = [
            actix_rt::spawn(accept(proxy_listener, router.clone(), move |stream| {
                proxy::serve(stream, dialer.clone())
            })),
            actix_rt::spawn(accept(names_listener, router.clone(), move |stream| {
                names::serve(stream, hosts.clone())
            })),
        ];
        Ok(Self { router, _tasks: tasks.map(AbortOnDropHandle::new) })
    }

    pub(super) fn host_list(&self) -> Arc<dyn HostList> {
        self.router.clone()
    }
}

impl HostList for Router {
    fn route(&self, destination: SocketAddr) -> Route {
        match destination {
            _ if destination == self.proxy => Route::Own(self.proxy.port()),
            _ if destination.port() == NAME_SERVER_PORT => Route::Own(self.name_server.port()),
            _ if self.hosts.admit_address(destination) => Route::Direct,
            _ => Route::Refused,
        }
    }

    fn expect(&self, port: u16) {
        lock(&self.expected).insert(port);
    }
}

fn listen() -> io::Result<(TcpListener, SocketAddr)> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    Ok((TcpListener::from_std(listener)?, address))
}

async fn accept<F: Future<Output = Option<()>> + 'static>(
    listener: TcpListener,
    router: Arc<Router>,
    serve: impl Fn(TcpStream) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((stream, peer)) if peer.ip() == Ipv4Addr::LOCALHOST && lock(&router.expected).remove(&peer.port()) => {
                    let _ = stream.set_nodelay(true);
                    connections.spawn_local(serve(stream));
                }
                Ok(_) => {}
                Err(_) => tokio::time::sleep(AFTER_FAILED_ACCEPT).await,
            },
        }
    }
}
