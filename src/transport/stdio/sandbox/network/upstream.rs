//! Connects to an allowed host: directly, or through the proxy that the server would have used unconfined.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower_service::Service;

use super::hosts::Hosts;
use crate::config::HostPattern;
use crate::util::offload::off_thread;

/// For one address, so that a dead one leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Dialer {
    pub hosts: Arc<Hosts>,
    pub upstream: Matcher,
}

pub(super) struct Link {
    pub stream: TcpStream,
    /// The stream leads to this proxy, which wants whole URLs.
    pub http_proxy: Option<Intercept>,
}

impl Dialer {
    /// `host` has been admitted.
    pub(super) async fn dial(&self, host: &str, port: u16, is_tunnel: bool) -> io::Result<Link> {
        let authority = HostPattern { host: host.into(), is_wildcard: false, port: Some(port) };
        let scheme = if is_tunnel { "https" } else { "http" };
        let target: Uri = format!("{scheme}://{authority}").parse().map_err(io::Error::other)?;
        let link = match self.upstream.intercept(&target) {
            Some(proxy) => timeout(3 * CONNECT_TIMEOUT, through(proxy, target, is_tunnel)).await??,
            None => Link { stream: self.direct(host, port).await?, http_proxy: None },
        };
        link.stream.set_nodelay(true).map(|()| link)
    }

    async fn direct(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let (hosts, host) = (self.hosts.clone(), host.to_owned());
        let mut failure =
            io::Error::other("its name leads only to this machine or its link; list the address itself");
        for address in off_thread(move || hosts.resolve(&host)).await? {
            match timeout(CONNECT_TIMEOUT, TcpStream::connect(SocketAddr::new(address, port))).await {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => failure = error,
                Err(elapsed) => failure = elapsed.into(),
            }
        }
        Err(failure)
    }
}

async fn through(proxy: Intercept, target: Uri, is_tunnel: bool) -> io::Result<Link> {
    let (mut tcp, address) = (HttpConnector::new(), proxy.uri().clone());
    tcp.enforce_http(false);
    let stream = match address.scheme_str() {
        Some("http") if !is_tunnel => {
            let stream = tcp.call(address).await.map_err(io::Error::other)?.into_inner();
            return Ok(Link { stream, http_proxy: Some(proxy) });
        }
        Some("http") => {
            let mut tunnel =
                proxy.basic_auth().cloned().into_iter().fold(Tunnel::new(address, tcp), Tunnel::with_auth);
            tunnel.call(target).await.map_err(io::Error::other)?
        }
        Some("socks5" | "socks5h") => {
            let log_in = |socks: SocksV5<_>, (user, password): (&str, &str)| {
                socks.with_auth(user.into(), password.into())
            };
            let mut socks = proxy.raw_auth().into_iter().fold(SocksV5::new(address, tcp), log_in);
            socks.call(target).await.map_err(io::Error::other)?
        }
        Some(scheme @ ("socks4" | "socks4a")) => {
            let mut socks = SocksV4::new(address.clone(), tcp).local_dns(scheme == "socks4");
            socks.call(target).await.map_err(io::Error::other)?
        }
        _ => {
            return Err(io::Error::other(
                "a list of hosts cannot be used with a proxy whose own URL is https://",
            ));
        }
    };
    Ok(Link { stream: stream.into_inner(), http_proxy: None })
}
