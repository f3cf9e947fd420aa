//! A loopback proxy. The rules of `no_proxy` are tested beside their code, where nothing is dialled.

use hermes_mcp::ErrorKind;
use serde_json::json;

use crate::client::{Client, entry};
use crate::server::{CALL, KINDS, Kind, Server};

#[test]
fn requests_go_to_the_proxy_with_its_credentials() {
    for (kind, variable) in KINDS.into_iter().zip(["HTTP_PROXY", "http_proxy", "ALL_PROXY"]) {
        // It answers for the server behind it.
        let proxy = Server::sound(kind);
        let address = format!("http://me:p%40ss@{}", proxy.address);
        let environment = [(variable, &*address), ("no_proxy", "other.test,.mcp.test.invalid")];
        Client::with(entry("http://mcp.test/mcp"), json!({}), &environment).assert_echoes();
        let call = proxy.seen(CALL).remove(0);
        assert!(call.target.starts_with("http://mcp.test/"), "{call:?}");
        assert_eq!(call.header("proxy-authorization"), Some("Basic bWU6cEBzcw=="));
    }
}

#[test]
fn https_asks_for_a_tunnel_and_shows_the_proxy_no_header() {
    let proxy = Server::start(Kind::Stateless, |_, wire, _| wire.status(407));
    let entry = entry("https://mcp.test/mcp").set("headers", json!({"X-Api-Key": "a-secret"}));
    let address = format!("me:p%40ss@{}", proxy.address);
    let client = Client::with(entry, json!({}), &[("HTTPS_PROXY", &address)]);
    client.echo("hello").fails(ErrorKind::Unavailable, &["proxy"]);
    let tunnel = proxy.seen("CONNECT").remove(0);
    assert_eq!((&*tunnel.target, tunnel.header("x-api-key")), ("mcp.test:443", None));
    assert_eq!(tunnel.header("proxy-authorization"), Some("Basic bWU6cEBzcw=="));
}

#[test]
fn loopback_goes_direct() {
    let (server, proxy) = (Server::sound(Kind::Stateless), Server::sound(Kind::Stateless));
    let address = format!("http://me:pass@{}", proxy.address);
    Client::with(entry(&server.url()), json!({}), &[("HTTP_PROXY", &address)]).assert_echoes();
    assert_eq!(proxy.requests().len(), 0);
    assert_eq!(server.seen(CALL)[0].header("proxy-authorization"), None);
}
