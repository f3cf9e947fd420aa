//! The network: on, off, or a list of hosts.

use std::io::Read;
use std::net::{TcpStream, UdpSocket};

use serde_json::{Value, json};

use crate::site;
use crate::user::*;

/// Ways to send something to a listener at `host`, and the listener for datagrams.
fn ways_to(host: &str, port: u16) -> (Vec<Value>, UdpSocket) {
    let udp = UdpSocket::bind((host, 0)).unwrap();
    let ways = vec![
        json!(["connect", host, port]),
        json!(["connect", format!("::ffff:{host}"), port]),
        json!(["fast_open", host, port]),
        json!(["udp", host, udp.local_addr().unwrap().port()]),
        json!(["listen"]),
    ];
    (ways, udp)
}

#[test]
fn it_is_on_by_default_and_false_is_none_at_all() {
    let port = site::serve(("127.0.0.1", 0));
    let (ways, _udp) = ways_to("127.0.0.1", port);
    for machine in all_machines() {
        let user = User::on(machine);
        user.start(json!(true)).assert_can(&ways);
        let mut offline = user.start(json!({"network": false}));
        offline.assert_cannot(&ways);
        offline.assert_cannot(&[json!(["multipath", "127.0.0.1", port])]);
    }
}

#[test]
fn a_list_holds_for_a_server_that_ignores_the_proxy() {
    let (allowed, other) = (site::serve(("127.0.0.1", 0)), site::serve(("127.0.0.1", 0)));
    site::serve(("127.0.0.2", allowed));
    let (ways, _udp) = ways_to("127.0.0.2", allowed);
    for machine in MACHINES {
        let user = User::on(machine);
        let mut confined = user.start(json!({"network": [format!("localhost:{allowed}")]}));
        confined.assert_can(&[json!(["connect_by_name", "localhost", allowed])]);
        confined.assert_cannot(&ways);
        confined.assert_cannot(&[
            json!(["connect", "127.0.0.1", other]),
            json!(["multipath", "127.0.0.2", allowed]),
        ]);

        let proxy = confined.attempt(json!(["variable", "HTTPS_PROXY"]));
        let proxy = site::serve(("127.0.0.2", proxy.rsplit(':').next().unwrap().parse().unwrap()));
        confined.assert_cannot(&[json!(["connect", "127.0.0.2", proxy])]);
        assert_eq!(confined.attempt(json!(["ask_name_server", "localhost"])), "0 127.0.0.1");
        assert_eq!(confined.attempt(json!(["ask_name_server", "elsewhere.test"])), "3 -");
        drop(confined);
        user.start(json!(false)).assert_can(&ways);
    }
}

#[test]
fn the_proxy_judges_each_request_and_serves_nobody_else() {
    let port = site::serve(("127.0.0.1", 0));
    site::serve(("127.0.0.2", port));
    let (allowed, other) = (format!("localhost:{port}"), format!("127.0.0.2:{port}"));
    let user = User::on(THIS);
    let mut confined = user.start(json!({"network": ["localhost"]}));
    assert_eq!(
        confined.attempt(json!(["through_proxy", "plain", allowed, other, allowed])),
        format!("200 GET /page; 403 the sandbox of hermes-mcp refused {other}; 200 GET /page")
    );
    assert_eq!(confined.attempt(json!(["through_proxy", "tunnel", allowed])), "200 GET /page");
    assert_has(&confined.attempt(json!(["through_proxy", "tunnel", other])), &["failed", "403"]);

    let proxy = confined.attempt(json!(["variable", "HTTP_PROXY"]));
    let mut stranger = TcpStream::connect(proxy.trim_start_matches("http://")).unwrap();
    stranger.set_read_timeout(Some(crate::support::TIMEOUT)).unwrap();
    assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_users_own_proxy_carries_what_is_allowed_and_is_closed_to_the_server() {
    let upstream = site::serve(("127.0.0.1", 0));
    let mut user = User::on(THIS);
    user.variables.extend(
        ["http_proxy", "HTTPS_PROXY"].map(|name| (name, format!("http://me:pw@127.0.0.1:{upstream}"))),
    );
    let mut confined = user.start(json!({"network": ["*.example.test"]}));
    let mut get = |how, host| confined.attempt(json!(["through_proxy", how, host]));
    assert_eq!(get("plain", "a.example.test"), "200 GET http://a.example.test/page bWU6cHc=");
    assert_eq!(get("tunnel", "a.example.test:443"), "200 CONNECT a.example.test:443 bWU6cHc= GET /page");
    assert_has(&get("plain", "elsewhere.test"), &["403"]);
    confined.assert_cannot(&[json!(["connect", "127.0.0.1", upstream])]);
}

#[test]
fn a_failure_names_the_sandbox_and_the_hosts_that_it_refused() {
    let port = site::serve(("127.0.0.2", 0));
    let user = User::on(THIS);
    let mut confined = user.start(json!({"network": ["localhost"]}));
    confined.attempt(json!(["through_proxy", "tunnel", "proxied.test:443"]));
    confined.attempt(json!(["ask_name_server", "direct.test"]));
    confined.attempt(json!(["connect", "127.0.0.2", port]));
    let refused = format!("refused: proxied.test:443, direct.test, 127.0.0.2:{port}");
    assert_has(&confined.attempt(json!(["exit"])), &["status 3", "sandbox, which may be why", &refused]);
    drop(confined);
    assert_has(&user.run(&["logs", "s"], true), &["its sandbox refused direct.test"]);
}
