use std::borrow::Cow;

use hermes_mcp::Config;
use hermes_mcp::internal::render::Redactor;

use crate::support::*;

#[test]
fn credentials_are_recognised_by_their_shape() {
    for (text, expected) in [
        ("push refused for ghp_Example123, giving up", "push refused for [REDACTED], giving up"),
        ("bad key sk-example_1 given", "bad key [REDACTED] given"),
        ("sk-proj-example.part2 rejected", "[REDACTED] rejected"),
        ("sent authorization: bearer  aaa.bbb, then stopped", "sent authorization: [REDACTED] then stopped"),
        ("GET /v1?access_token=aaa&page=2&API_KEY=bbb", "GET /v1?access_[REDACTED]&page=2&[REDACTED]"),
        ("Password=hunter2;secret=s3 user=ann", "[REDACTED];[REDACTED] user=ann"),
        (r#"login with token="aaa" failed"#, "login with [REDACTED] failed"),
        ("it was sk-abc.", "it was [REDACTED]."),
        ("gho_a ghs_b github_pat_c_d 密钥sk-e", "[REDACTED] [REDACTED] [REDACTED] 密钥[REDACTED]"),
        ("apikey=a key=b access_key=c", "[REDACTED] [REDACTED] access_[REDACTED]"),
        (r#"{"password": "a \" b", "user": "ann"}"#, r#"{[REDACTED], "user": "ann"}"#),
        ("{'client_secret': 'a b'}", "{[REDACTED]}"),
        (r#""{\"token\":\"a\",\"n\":1}""#, r#""{[REDACTED],\"n\":1}""#),
        ("secret='cut off", "[REDACTED]"),
        ("postgres://ann:p@ss@db:5432/x", "postgres://ann:[REDACTED]@db:5432/x"),
        ("sent Basic dXNlcjpwYXNzMQ== twice", "sent [REDACTED] twice"),
        ("Authorization: Basic opaque", "Authorization: [REDACTED]"),
        (&format!("token={0} ghp_{0}", "a".repeat(999)), "[REDACTED] [REDACTED]"),
    ] {
        assert_eq!(Redactor::default().redact(text), expected);
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "the token is missing; key= is empty",
        "task-runner failed",
        "monkey=3",
        r#"{"monkey": "3", "token": ""}"#,
        "basic authentication needs basic JavaScript",
        "http://localhost:8080/@scope/package",
    ] {
        assert!(matches!(Redactor::default().redact(text), Cow::Borrowed(same) if same == text), "{text}");
    }
}

#[test]
fn known_secrets_are_masked_in_every_spelling() {
    let redactor = Redactor::new(["p\"é /x", "abcdef", "defghi", "", "{\n  a-long-private-line\n}"]);
    for text in [
        "p\"é /x",
        r#"p\"é /x"#,
        r#"p\"\u00e9 /x"#,
        "p%22%C3%A9%20%2Fx",
        "p%22%C3%A9+%2Fx",
        "p%22%C3%A9%20/x",
        "abcdefghi",
        "a-long-private-line",
    ] {
        assert_eq!(redactor.mask_known(&format!("{{{text}}} token=a")), "{[REDACTED]} token=a");
    }
    assert_eq!(redactor.redact("abcdef token=a"), "[REDACTED] [REDACTED]");
}

#[track_caller]
fn assert_masks(config: &Config, secret: &[&str], plain: &[&str]) {
    let redactor = &server(config).redactor;
    for text in secret {
        assert_eq!(redactor.mask_known(text), "[REDACTED]");
    }
    for text in plain {
        assert_eq!(redactor.mask_known(text), *text);
    }
    let shown =
        format!("{config:?} {:?} {:?} {:?}", config.entries(), config.child_environment(), config.warnings());
    assert!(!secret.iter().any(|secret| shown.contains(secret)), "{shown}");
}

#[test]
fn a_key_in_a_url_is_a_secret_whatever_it_is_called() {
    let (key, id) = ("Zk3f9Qw81LmnB7xYt5Rv20HdPa", "3f2b8c1e-9a47-4d06-b5e3-71c0d9a2f648");
    let config = entry(&format!("url: 'http://127.0.0.1:1/{key}/some-long-repository-name-v2?as={id}'"));
    assert_masks(&config, &[key, id], &["some-long-repository-name-v2"]);
}

#[test]
fn a_local_servers_secrets() {
    let config = entry_with(
        "command: c, env_passthrough: [GH_TOKEN], \
         args: ['${VALUE}', '${SHORT}', '${DIR}', '${USER}', --api-key, flag, --token=joined, --max-tokens, 4096, \
                --header, 'Authorization: Bearer in-header', 'db://ann:p%40ss@host/x', '@scope/auth:latest'], \
         env: {DB_PASS: '1234', SECRET: /slash+first, OTHER: a1b2c3d4e5, MODE: production, PORT: 12345678, \
               KEY_FILE: /keys/id1234567, USE_AUTH: 'true', MODEL: some-model-20250101, API_KEY: '${UNSET}'}",
        &[
            ("VALUE", "from-variable"),
            ("SHORT", "short"),
            ("DIR", "/srv/data"),
            ("USER", "annabel"),
            ("GH_TOKEN", "passed"),
            ("UNUSED_TOKEN", "unused-value"),
            ("https_proxy", "http://ann:proxy-pw@proxy:3128"),
        ],
    );
    let from_args = ["from-variable", "flag", "joined", "in-header", "p%40ss", "p@ss"];
    assert_masks(&config, &from_args, &["short", "/srv/data", "annabel", "4096", "latest"]);
    let from_env = ["1234", "/slash+first", "a1b2c3d4e5", "passed", "proxy-pw"];
    assert_masks(
        &config,
        &from_env,
        &["production", "true", "some-model-20250101", "${UNSET}", "unused-value"],
    );
    assert_masks(
        &local("env: {PORT: 12345678, KEY_FILE: /keys/id1234567}"),
        &[],
        &["12345678", "/keys/id1234567"],
    );
}

#[test]
fn files_and_switches_with_secret_names_stay_readable() {
    let config = local("args: [--no-auth, serve], env: {APP_CREDENTIALS: /keys/app.json}");
    assert_masks(&config, &[], &["serve", "/keys/app.json"]);
}

#[test]
fn a_remote_servers_secrets() {
    let config = entry(
        "url: 'https://ann:url-pw@example.com/mcp?api_key=in-query&page=twenty', oauth: {client_secret: shhh}, \
         headers: {Authorization: Bearer the-credential, X-Team: team-value, Accept: application/json, X-N: 1}",
    );
    let secrets = ["url-pw", "in-query", "shhh", "Bearer the-credential", "the-credential", "team-value"];
    assert_masks(&config, &secrets, &["example.com", "twenty", "application/json", "1"]);
}

#[test]
fn a_loader_does_not_show_its_environment() {
    assert!(!format!("{:?}", User::new().loader(&[("KEY", "hunter2")])).contains("hunter2"));
}
