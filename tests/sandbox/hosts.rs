//! A library host, which has no program of ours to start.

use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;

use hermes_mcp::{Config, Hub};
use rustix::io::{FdFlags, fcntl_getfd};
use serde_json::{Value, json};

use crate::user::*;

/// Alone among the tests it leaves a descriptor inheritable, so it runs in a process of its own.
#[test]
fn the_server_is_confined_and_the_host_is_not() {
    let name = "hosts::as_a_host";
    let output =
        std::process::Command::new(std::env::current_exe().unwrap()).args([name, "--ignored"]).output();
    assert_has(&String::from_utf8(output.unwrap().stdout).unwrap(), &["1 passed"]);
}

#[tokio::test]
#[ignore = "the test above runs it"]
async fn as_a_host() {
    let user = User::on(THIS);
    let (key, listener) = (user.path(".ssh/key"), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, inheritable) = (listener.local_addr().unwrap(), rustix::io::dup(&listener).unwrap());
    let config = Config::loader().environment(user.variables.clone()).empty().unwrap();
    let config = config.with_server("free", user.entry(json!(false)));
    let hub =
        Hub::builder(config.with_server("held", user.entry(json!({"network": ["a.test"]})))).start().unwrap();
    let attempt = async |server: &str, what: &Value| {
        hub.call(&format!("mcp__{server}__try"), json!({"what": what})).await.unwrap().text()
    };

    for (what, refusal) in [
        (json!(["read", key]), "failed: EACCES"),
        (json!(["connect", "127.0.0.1", address.port()]), "failed: EACCES"),
        (json!(["descriptor", inheritable.as_raw_fd()]), "failed: EBADF"),
    ] {
        assert_eq!(attempt("held", &what).await, refusal);
        assert!(!attempt("free", &what).await.starts_with("failed"));
    }
    assert_eq!(std::fs::read_to_string(key).unwrap(), "secret");
    TcpStream::connect(address).unwrap();
    assert_eq!(fcntl_getfd(inheritable).unwrap(), FdFlags::empty());

    let status = hub.status().await;
    let sandboxes: Vec<_> = status.iter().map(|it| it.sandbox.as_deref()).collect();
    assert_eq!(sandboxes, [None, Some("none of your files; only a.test")]);
    assert_eq!(attempt("held", &json!(["pid"])).await, status[1].pid.unwrap().to_string());
    hub.shutdown().await;
}
