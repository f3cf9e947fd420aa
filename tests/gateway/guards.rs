//! Who is let in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::cli::{self, assert_mentions};
use crate::client::{ERAS, Era};
use crate::listening::{self, Gateway, TOKEN};
use crate::support::Home;

#[test]
fn a_missing_or_wrong_token_is_refused_and_runs_nothing() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    for era in ERAS {
        let call = gateway.client(era).prepare_call("demo__echo", json!({}));
        let missing = call.clone().without("authorization").send();
        assert!(missing.header("www-authenticate").unwrap().starts_with("Bearer"));
        missing.refused(401, "token is needed");
        for wrong in [
            format!("Bearer {TOKEN}x"),
            format!("Bearer {}", &TOKEN[..16]),
            format!("Basic {TOKEN}"),
            "Bearer".into(),
        ] {
            call.clone().with("authorization", wrong).send().refused(401, "token");
        }
    }
    for path in ["/metrics", "/mcp/demo", "/mcp/unknown", "/other"] {
        gateway.request("GET", path).without("authorization").send().refused(401, "token");
    }
    assert_eq!(home.ledger("demo").runs("echo"), 0);
}

#[test]
fn our_own_client_without_the_token_is_sent_to_its_headers_and_not_to_a_login() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo")], &[]);
    let refused = cli::run(&Home::new(), &["test", &format!("http://{}/mcp", gateway.address)]);
    assert_mentions(&refused.stderr, &["it wants credentials", "`headers`"]);
}

#[test]
fn a_foreign_host_or_origin_is_refused_with_or_without_a_token() {
    let home = Home::new();
    for flags in [&[][..], &["--no-auth"]] {
        let gateway = Gateway::serving(&home, [home.server("demo")], flags);
        let list = gateway.client(Era::Modern).prepare("tools/list", json!({}));
        list.clone().with("host", "other.test").send().refused(403, "--allow-host");
        for origin in ["http://other.test", "null", "http://localhost.other.test", "http://127.0.0.1:1"] {
            list.clone().with("origin", origin).send().refused(403, "--allow-origin");
        }
        assert_eq!(
            list.clone().with("host", "localhost:1").with("origin", "http://localhost:1").send().status,
            200
        );
        assert_eq!(list.without("authorization").send().status == 200, !flags.is_empty());
    }
}

#[test]
fn named_hosts_and_origins_are_let_in() {
    let home = Home::new();
    let gateway =
        Gateway::serving(&home, [], &["--allow-host", "mcp.test", "--allow-origin", "https://app.test/"]);
    let list = gateway.client(Era::Modern).prepare("tools/list", json!({}));
    let response = list.with("host", "mcp.test:443").with("origin", "https://app.test").send();
    assert_eq!(
        (response.status, response.header("access-control-allow-origin")),
        (200, Some("https://app.test"))
    );

    let preflight =
        gateway.request("OPTIONS", "/mcp").without("authorization").with("origin", "https://app.test");
    let response = preflight.with("access-control-request-headers", "authorization").send();
    assert_eq!(
        (response.status, response.header("access-control-allow-headers")),
        (204, Some("authorization"))
    );
}

#[test]
fn no_auth_is_refused_off_loopback_before_anything_starts() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    // These are reserved for documentation, so no machine has them, and binding one would fail in other words.
    for address in ["192.0.2.1:0", "[2001:db8::1]:0"] {
        let outcome = cli::run(&home, &["run", "--listen", address, "--no-auth"]).exits(2);
        assert_mentions(&outcome.stderr, &["`--no-auth` is allowed only on loopback"]);
    }
    assert!(home.ledger("demo").starts().is_empty());
}

#[test]
fn a_token_is_made_once_kept_private_and_never_shown() {
    let home = Home::new();
    home.configure([]);
    let (file, mut tokens) = (home.path().join("mcp-gateway-token"), Vec::new());
    let command = || {
        let mut command = listening::command(&home, &["-vv"]);
        command.env_remove("HERMES_MCP_TOKEN");
        command
    };
    for _ in 0..2 {
        let gateway = Gateway::start(&mut command());
        let token = fs::read_to_string(&file).unwrap().trim().to_owned();
        assert_eq!(
            gateway.request("GET", "/metrics").with("authorization", format!("Bearer {token}")).send().status,
            200
        );
        gateway.wait_to_say(&format!("Bearer $(cat '{}')", file.display()));
        assert!(token.len() >= 32 && !gateway.stderr().contains(&token));
        tokens.push(token);
    }
    assert_eq!(tokens[0], tokens[1]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    assert_mentions(&cli::finish(&mut command()).exits(2).stderr, &["other users"]);
}

#[test]
fn weak_secrets_are_refused_and_good_ones_reach_no_server() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    for (name, value) in
        [("HERMES_MCP_TOKEN", ""), ("HERMES_MCP_STATE_KEY", "short"), ("HERMES_MCP_STATE_KEY", TOKEN)]
    {
        assert_mentions(
            &cli::finish(listening::command(&home, &[]).env(name, value)).exits(2).stderr,
            &[name],
        );
    }
    let gateway =
        Gateway::start(listening::command(&home, &[]).env("HERMES_MCP_STATE_KEY", "a-key-for-the-state"));
    let environment = gateway.client(Era::Modern).call("demo__env", json!({}));
    assert!(!environment.contains(TOKEN) && !environment.contains("a-key-for-the-state"), "{environment}");
}
