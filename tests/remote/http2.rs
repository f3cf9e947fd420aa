//! HTTP/2, which can say that a request was not processed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::Response;
use bytes::Bytes;
use h2::Reason;
use hermes_mcp::ErrorKind;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::client::{Client, entry};
use crate::server::{CALL, DISCOVER, tool};
use crate::wire::Request;

/// What becomes of the first call, once it has been read.
#[derive(Clone, Copy, Debug)]
enum Fate {
    Reset(Reason),
    /// The server says goodbye, counting the call among those that it took, and closes.
    GoAway,
}

fn acceptor() -> TlsAcceptor {
    #[expect(deprecated, reason = "the provider that the crate itself uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config =
        builder.unwrap().with_no_client_auth().with_single_cert(vec![identity.cert.into()], key.into());
    let mut config = config.unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config).into()
}

async fn serve(socket: TcpStream, tls: TlsAcceptor, fate: Fate, calls: Arc<AtomicUsize>) -> Option<()> {
    let mut connection = h2::server::handshake(tls.accept(socket).await.ok()?).await.ok()?;
    loop {
        let (mut request, mut respond) = connection.accept().await?.ok()?;
        // The connection reads only while it is polled. Requests come one at a time, each in one frame.
        let body = tokio::select! {
            body = request.body_mut().data() => body?.ok()?,
            _ = connection.accept() => return None,
        };
        let body = serde_json::from_slice(&body).ok()?;
        let request = Request { verb: "POST".into(), target: "/".into(), headers: [].into(), body };
        let answer = match request.name() {
            CALL if calls.fetch_add(1, Ordering::SeqCst) == 0 => {
                match fate {
                    Fate::Reset(reason) => respond.send_reset(reason),
                    Fate::GoAway => connection.abrupt_shutdown(Reason::NO_ERROR),
                }
                continue;
            }
            CALL => request.echo(),
            DISCOVER => request.result(json!({"supportedVersions": ["2026-07-28"]})),
            _ => request.result(json!({"tools": [tool("echo")]})),
        };
        let mut stream = respond.send_response(Response::new(()), false).ok()?;
        stream.send_data(Bytes::from(answer.to_string()), true).ok()?;
    }
}

#[test]
fn a_call_is_sent_again_only_if_its_stream_was_refused() {
    for (fate, is_sent_again) in [
        (Fate::Reset(Reason::REFUSED_STREAM), true),
        (Fate::Reset(Reason::INTERNAL_ERROR), false),
        (Fate::Reset(Reason::NO_ERROR), false),
        (Fate::GoAway, false),
    ] {
        let (runtime, calls) = (Runtime::new().unwrap(), Arc::new(AtomicUsize::new(0)));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, counter) = (format!("https://{}", listener.local_addr().unwrap()), calls.clone());
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, acceptor(), fate, counter.clone()));
            }
        });
        let client = Client::start(entry(&url).set("ssl_verify", false));
        let outcome = client.echo("hello").outcome().map_err(|error| error.kind());
        let expected =
            if is_sent_again { (Ok("hello".into()), 2) } else { (Err(ErrorKind::OutcomeUnknown), 1) };
        assert_eq!((outcome, calls.load(Ordering::SeqCst)), expected, "{fate:?}");
    }
}
