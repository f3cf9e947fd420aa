use std::collections::HashSet;

use hermes_mcp::internal::config::{RemoteTransport, Verification};

use crate::support::*;

fn dial(keys: &str) -> hermes_mcp::Config {
    entry(&format!("url: 'https://example.com/mcp', {keys}"))
}

#[test]
fn a_tilde_is_expanded_in_the_command_and_directory_only() {
    let user = User::new();
    let launch = stdio(&user.load("mcp_servers: {s: {command: ' ~/bin/a b ', args: [~/x], cwd: ~/work}}"));
    assert_eq!((launch.command.as_str(), launch.cwd), (text(&user.path("bin/a b")), Some(user.path("work"))));
    assert_eq!(launch.args, ["~/x"]);
}

#[test]
fn args_may_be_empty_or_a_json_string() {
    assert!(stdio(&local("args: ")).args.is_empty() && stdio(&local("args: ''")).args.is_empty());
    let config = entry_with(r#"command: c, args: '["-y", 3.10, "${A}"]'"#, &[("A", "a\"b")]);
    assert_eq!(stdio(&config).args, ["-y", "3.10", "a\"b"]);
}

#[test]
fn what_cannot_be_passed_to_a_process_blocks_it() {
    for (keys, reason) in [
        ("args: -y pkg", "s.args: must be a list"),
        ("args: [a, {b: c}]", "s.args[1]: must be a string"),
        (r#"args: ["a\0"]"#, "s.args[0]: must not hold a NUL"),
        ("env: [A=hunter2]", "s.env: must be a mapping"),
        ("env: {A=hunter2}", "s.env.A…: is not a valid name"),
        ("env: {A: [hunter2]}", "s.env.A: must be a string"),
    ] {
        let blocked = blocked(&local(keys));
        assert_has(&blocked, reason);
        assert!(!blocked.contains("hunter2"));
    }
}

#[test]
fn env_takes_any_scalar() {
    let config = local("environment: {PORT: 8080, DEBUG: true, EMPTY: '', UNSET: null}");
    assert_eq!(env(&config), ["DEBUG=true", "EMPTY=", "PORT=8080"]);
    assert_warns(&config, &["s.environment.UNSET: has no value"]);
    assert_warns(&local("env: {A: 1}, environment: {B: 2}"), &["s.environment: is ignored"]);
}

#[test]
fn transports_are_known_by_all_their_spellings() {
    for (keys, word, transport, warnings) in [
        ("", "http", RemoteTransport::StreamableHttp, 0),
        ("type: http", "http", RemoteTransport::StreamableHttp, 0),
        ("transport: streamable-http", "http", RemoteTransport::StreamableHttp, 0),
        ("transport: streamable_http", "http", RemoteTransport::StreamableHttp, 0),
        ("transportType: streamableHttp", "http", RemoteTransport::StreamableHttp, 0),
        ("type: sse", "sse", RemoteTransport::Sse, 0),
        ("transport: websocket", "websocket", RemoteTransport::StreamableHttp, 1),
        ("command: c", "http", RemoteTransport::StreamableHttp, 1),
    ] {
        let config = dial(keys);
        let found =
            (config.entries()[0].transport.as_str(), remote(&config).transport, config.warnings().len());
        assert_eq!(found, (word, transport, warnings), "{keys}");
    }
    assert_eq!(local("type: stdio").entries()[0].transport, "stdio");
    assert_warns(&local("type: stdio"), &[]);
    assert_eq!(remote(&entry("serverUrl: ' HTTP://localhost:1/x '")).url, "HTTP://localhost:1/x");
    assert_eq!(remote(&entry("httpUrl: 'http://[::1]/'")).url, "http://[::1]/");
}

#[test]
fn an_invalid_url_blocks_without_being_shown() {
    for url in
        ["''", "'http://:80'", "'ftp://u:hunter2@h'", "'h/?k=hunter2'", "'http:///h'", "'http:h'", "7", "[a]"]
    {
        let reason = blocked(&entry(&format!("url: {url}")));
        assert!(reason.starts_with("Invalid MCP URL for 's':") && !reason.contains("hunter2"), "{reason}");
    }
}

#[test]
fn headers_merge_in_any_case_and_must_be_sendable() {
    let config = parse(
        "hermes_mcp: {defaults: {headers: {X-A: '${UNSET}', X-B: 2}}}\n\
         mcp_servers: {s: {url: 'http://localhost', headers: {x-a: 1}}}",
    );
    assert_eq!(remote(&config).headers, [("x-a".into(), "1".into()), ("x-b".into(), "2".into())].into());
    assert_has(blocked(&dial("headers: {A: 1, a: 2}")), "more than once");
    assert_has(blocked(&dial(r#"headers: {A: "1\r\nB: 2"}"#)), "line break");
    assert_has(
        blocked(&dial("headers: {Authorization:Bearer hunter2}")),
        "headers.Authorization…: is not a valid",
    );
}

#[test]
fn the_identity_header_never_blocks() {
    let header = |keys| remote(&dial(keys)).identity_header;
    assert_eq!(header("identity_header: {name: X-Id, value: me}"), Some(("x-id".into(), "me".into())));
    assert_eq!(
        header("identity_header: {name: X-Id, value_from: Profile}"),
        Some(("x-id".into(), "default".into()))
    );
    assert_eq!(header("identity_header: {name: X-Id, value: me}, headers: {x-ID: you}"), None);
    assert_warns(&dial("identity_header: {name: X-Id}"), &["s.identity_header"]);
    assert_warns(&local("identity_header: {name: X-Id, value: me}"), &["only to a server with a `url`"]);
}

#[test]
fn tls_and_oauth_keys() {
    let user = User::new();
    let (cert, key) = (user.write("cert.pem", ""), user.write("key.pem", ""));
    let load = |keys| user.load(&format!("mcp_servers: {{s: {{url: 'https://example.com', {keys}}}}}"));

    let launch = remote(&load(
        "ssl_verify: ~/cert.pem, client_cert: [~/cert.pem, ~/key.pem, phrase], skip_preflight: 'no', \
         auth: OAuth, oauth: {client_id: 123, scope: a b, redirect_port: '8765'}",
    ));
    let client = launch.client_cert.unwrap();
    assert_eq!(launch.verification, Verification::Bundle(cert.clone()));
    assert_eq!((client.cert, client.key, client.passphrase), (cert, Some(key), Some("phrase".into())));
    assert!(launch.wants_oauth && !launch.skip_preflight);
    assert_eq!((launch.oauth.client_id.as_deref(), launch.oauth.redirect_port), (Some("123"), 8765));

    assert_eq!(remote(&load("ssl_verify: no")).verification, Verification::Off);
    assert_warns(&load("ssl_verify: no"), &["s.ssl_verify: is off"]);
    for (keys, key) in [
        ("ssl_verify: ~/absent.pem", "s.ssl_verify"),
        ("client_cert: ''", "s.client_cert"),
        ("client_cert: [~/cert.pem]", "s.client_cert"),
        ("client_cert: [~/cert.pem, ~/key.pem, 1234]", "s.client_cert[2]"),
        ("client_cert: [~/cert.pem, ~/key.pem], client_key: ~/key.pem", "s.client_key"),
        ("client_key: ~/key.pem", "s.client_key"),
    ] {
        assert_has(blocked(&load(keys)), key);
    }
}

#[test]
fn a_fingerprint_follows_the_launch_and_nothing_else() {
    let fingerprint = |config| server(&config).launch.fingerprint();
    let plain = fingerprint(local("env: {A: 1, B: 2}"));
    assert_eq!(plain, fingerprint(local("env: {B: 2, A: 1}, timeout: 1, trust: untrusted")));
    // Cache files are named by it, so a change here discards every user's cache.
    assert_eq!(plain, "78e1a2a27862b34f431048fdb2e2e289f8a9bb8719beb55e00491ecdc6c07eea");

    let locals =
        ["", "args: [ab]", "args: [a, b]", "args: ['']", "env: {a: b}", "env: {a: c}", "cwd: /a"].map(local);
    let remotes = ["", "type: sse", "headers: {a: b}", "auth: oauth", "ssl_verify: false"].map(dial);
    let distinct: HashSet<_> = locals.into_iter().chain(remotes).map(fingerprint).collect();
    assert_eq!(distinct.len(), 12);
}
