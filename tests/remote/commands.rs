//! Commands that are given a URL in place of a config.

use serde_json::json;

use crate::cli::{self, assert_mentions};
use crate::gateway::{Era, Gateway};
use crate::server::{CALL, KINDS, Kind, Server};
use crate::support::{Entry, Home, wait_until};
use crate::wire::HTML;

#[test]
fn each_command_takes_a_bare_url() {
    for kind in KINDS {
        let (server, home) = (Server::sound(kind), Home::new());
        let url = server.url();
        home.save("mcp_servers: [broken");
        assert_eq!(cli::run(&home, &["call", &url, "echo", "text=hello"]).exits(0).stdout, "hello\n");
        assert_mentions(&cli::run(&home, &["tools", &url]).exits(0).stdout, &["echo", "peek"]);
        let report = cli::run(&home, &["test", &url, "--json"]).exits(0).json();
        let version = if kind == Kind::Stateless { "2026-07-28" } else { "2025-06-18" };
        assert_eq!(report[0]["protocol_version"], version);

        for era in [Era::Legacy, Era::Modern] {
            let mut gateway = Gateway::connect(&mut cli::command(&home, &["run", &url]), era);
            assert_eq!(gateway.names(), ["echo", "peek"]);
            assert_eq!(gateway.call("echo", json!({"text": "hello"})).text(), "hello");
            gateway.close();
        }
    }
}

#[test]
fn a_gateways_client_is_told_once_of_a_lost_session() {
    let (server, home) = (Server::sound(Kind::Handshake), Home::new());
    let mut gateway = Gateway::connect(&mut cli::command(&home, &["run", &server.url()]), Era::Legacy);
    let mut blocks =
        || gateway.call("echo", json!({"text": "a"})).result()["content"].as_array().unwrap().len();
    assert_eq!(blocks(), 1);
    server.state().session += 1;
    assert_eq!([blocks(), blocks()], [2, 1]);
}

#[test]
fn the_fourth_failure_opens_the_breaker_and_the_server_sees_no_more() {
    let (server, home) = (Server::on_call(Kind::Stateless, |_, wire, _| wire.status(502)), Home::new());
    let entry = Entry::new("demo", json!({"url": server.url()})).tune("breaker_threshold", 4);
    let mut gateway = Gateway::serving(&home, [entry]);
    let codes = [(); 5].map(|()| gateway.call("demo__echo", json!({"text": "fault"})).failure().0);
    assert_eq!(codes, [&["outcome_unknown"; 4][..], &["circuit_open"]].concat()[..]);
    assert_eq!(server.count(CALL), 4);
    wait_until("the log line", || {
        gateway.stderr().contains("failed 4 calls in a row, so its breaker is open")
    });
}

#[test]
fn a_url_that_fails_has_its_exit_code_and_keeps_its_secrets() {
    for (status, code, why) in [(200, 3, "web page"), (401, 4, "401")] {
        let site =
            Server::start(Kind::Handshake, move |_, wire, _| wire.respond(status, &[HTML], "<p>Hi</p>"));
        let url = format!("http://me:first-secret@{}/?key=second-secret", site.address);
        for args in [&["call", &url, "echo"][..], &["tools", &url], &["test", &url]] {
            let shown = cli::run(&Home::new(), &[args, &["-vv"]].concat()).exits(code).shown();
            assert_mentions(&shown, &[why]);
            assert!(!shown.contains("-secret"), "{shown}");
        }
    }
}

#[test]
fn a_wrapped_remote_entry_sends_its_headers_and_keeps_its_secrets_off_the_command_line() {
    for kind in KINDS {
        let (server, home) = (Server::sound(kind), Home::new());
        let (file, url) = (home.scratch().join(".claude.json"), server.url() + "?key=first-secret");
        let entry =
            json!({"type": "http", "url": url, "headers": {"X-Key": "second-secret"}, "timeout": 9000});
        std::fs::write(&file, json!({"mcpServers": {"web": entry}}).to_string()).unwrap();
        let shown = cli::run(&home, &["wrap", "claude-code", "--remote", "--yes"]).exits(0).shown();
        let now: serde_json::Value = std::fs::read_to_string(&file).unwrap().parse().unwrap();
        let now = &now["mcpServers"]["web"];
        assert!(!format!("{shown}{}", now["args"]).contains("-secret"), "{shown}{now}");
        assert_eq!((&now["type"], &now["timeout"], now.get("url")), (&json!("stdio"), &json!(9000), None));

        let args: Vec<_> = now["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        let variables = now["env"].as_object().unwrap().iter().map(|(name, it)| (name, it.as_str().unwrap()));
        let mut gateway = Gateway::connect(cli::command(&home, &args).envs(variables), Era::Legacy);
        assert_eq!(gateway.call("echo", json!({"text": "hello"})).text(), "hello");
        gateway.close();
        let requests = server.requests();
        assert!(requests.iter().all(|request| request.header("x-key") == Some("second-secret")));
        assert!(requests[0].target.ends_with("?key=first-secret"));
    }
}
