//! An HTTP proxy that leads to the allowed hosts alone.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use http_body_util::Either;
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, client, server};
use hyper_util::rt::TokioIo;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::upstream::{Dialer, Link};

type Reply = Response<Either<Incoming, String>>;

/// One connection of the server's. Each request on it is judged.
struct Session {
    dialer: Rc<Dialer>,
    /// Drives the connection that the latest request went out on.
    outgoing: Cell<Option<AbortOnDropHandle<hyper::Result<()>>>>,
    /// What a `CONNECT` has asked to be joined.
    tunnel: Cell<Option<(OnUpgrade, TcpStream)>>,
}

pub(super) async fn serve(stream: TcpStream, dialer: Rc<Dialer>) -> Option<()> {
    let session = Session { dialer, outgoing: Cell::default(), tunnel: Cell::default() };
    let service = service_fn(|request| async { Ok::<_, Infallible>(session.answer(request).await) });
    let mut http = server::conn::http1::Builder::new();
    http.preserve_header_case(true).half_close(true);
    http.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()?;
    let (upgrade, mut host) = session.tunnel.take()?;
    copy_bidirectional(&mut TokioIo::new(upgrade.await.ok()?), &mut host).await.ok().map(drop)
}

impl Session {
    async fn answer(&self, mut request: Request<Incoming>) -> Reply {
        let (uri, is_tunnel) = (request.uri().clone(), request.method() == Method::CONNECT);
        let Some(named) = uri.host().filter(|_| is_tunnel || uri.scheme_str() == Some("http")) else {
            return own_reply(
                StatusCode::BAD_REQUEST,
                "this proxy takes CONNECT, and whole http:// URLs".into(),
            );
        };
        let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
        let Some(host) = self.dialer.hosts.admit(named, Some(port)) else {
            return own_reply(
                StatusCode::FORBIDDEN,
                format!("the sandbox of hermes-mcp refused {named}:{port}"),
            );
        };
        let reply = async {
            let link = self.dialer.dial(&host, port, is_tunnel).await?;
            if !is_tunnel {
                return self.forward(request, link).await;
            }
            self.tunnel.set(Some((hyper::upgrade::on(&mut request), link.stream)));
            Ok(Response::new(Either::Right(String::new())))
        };
        let failed = |error| {
            own_reply(StatusCode::BAD_GATEWAY, format!("{named}:{port} could not be reached: {error}"))
        };
        reply.await.unwrap_or_else(failed)
    }

    async fn forward(&self, mut request: Request<Incoming>, link: Link) -> io::Result<Reply> {
        let uri = request.uri().clone();
        // One address may serve other sites too.
        let authority = uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
        let headers = request.headers_mut();
        headers.insert(HOST, HeaderValue::from_str(authority).map_err(io::Error::other)?);
        headers.remove("proxy-connection");
        headers.remove(PROXY_AUTHORIZATION);
        match link.http_proxy {
            Some(proxy) => headers.extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone()))),
            None => *request.uri_mut() = uri.path_and_query().cloned().map(Uri::from).unwrap_or_default(),
        }
        let mut http = client::conn::http1::Builder::new();
        let handshake = http.preserve_header_case(true).handshake(TokioIo::new(link.stream));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        self.outgoing.set(Some(AbortOnDropHandle::new(actix_rt::spawn(connection))));
        Ok(sender.send_request(request).await.map_err(io::Error::other)?.map(Either::Left))
    }
}

fn own_reply(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Either::Right(text + "\n"));
    *reply.status_mut() = status;
    reply
}
