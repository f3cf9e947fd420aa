//! Workload identity, and enterprise-managed authorization.

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hermes_mcp::{Error, ErrorKind, Hub, ServerState};
use serde_json::{Value, json};

use crate::cli::{self, assert_mentions};
use crate::provider::{Fields, Provider, overlaid};
use crate::rig::{Rig, SERVER, assert_needs_login, browse, call};
use crate::support::eventually;

const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";
const FAR_FUTURE: u64 = 1 << 40;

fn jwt(claims: Value) -> String {
    let parts = [r#"{"alg":"ES256"}"#, &claims.to_string(), "a signature that nobody checks"];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

fn explained(error: &Error) -> String {
    format!("{error} {}", error.hint().unwrap_or_default())
}

fn assertions(provider: &Provider) -> Vec<String> {
    provider.books().token_requests.iter().map(|it| it["assertion"].clone()).collect()
}

async fn workload() -> (Rig, PathBuf) {
    let rig = Rig::new().await;
    let file = rig.home.scratch().join("token");
    rig.configure(json!({"oauth": {"flow": "workload_identity", "assertion_file": file}}));
    (rig, file)
}

#[tokio::test]
async fn a_workload_needs_no_client_and_its_file_is_read_for_each_token() {
    let (rig, file) = workload().await;
    let origin = &rig.provider.origin;
    rig.provider.books().metadata = json!({"revocation_endpoint": format!("{origin}/revoke")});
    let tokens =
        [json!(origin), json!(["other", format!("{origin}/token")])].map(|it| jwt(json!({"aud": it})));
    fs::write(&file, format!("\u{feff}{}\r\n", tokens[0])).unwrap();
    let hub = rig.hub().await;
    call(&hub, "read").await.unwrap();
    fs::write(&file, &tokens[1]).unwrap();
    rig.expire();
    call(&hub, "read").await.unwrap();

    assert_eq!(assertions(&rig.provider), tokens);
    let request = rig.provider.books().token_requests[1].clone();
    let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
    let expected =
        json!({"grant_type": grant, "assertion": tokens[1], "resource": rig.provider.url(), "scope": "read"});
    assert_eq!(json!(request), expected);
    assert!(hub.logout(SERVER).await.unwrap() && !rig.provider.books().revocations.is_empty());
}

#[tokio::test]
async fn a_command_prints_a_new_assertion_for_each_token() {
    let (rig, file) = workload().await;
    let oauth = json!({"flow": "workload_identity", "assertion": "${IDENTITY}"});
    rig.configure_with(json!({"oauth": oauth}), json!({"secrets": {"IDENTITY": {"command": ["cat", file]}}}));
    let tokens = [1, 2].map(|serial| jwt(json!({"aud": rig.provider.origin, "jti": serial})));
    fs::write(&file, &tokens[0]).unwrap();
    let hub = rig.hub().await;
    fs::write(&file, &tokens[1]).unwrap();
    rig.expire();
    call(&hub, "read").await.unwrap();
    assert_eq!(assertions(&rig.provider), tokens);
}

#[tokio::test]
async fn an_assertion_goes_only_to_its_audience_or_to_a_pinned_issuer() {
    let (rig, file) = workload().await;
    fs::write(&file, jwt(json!({"aud": "api://exchange"}))).unwrap();
    assert_mentions(&explained(&rig.call_once().await.unwrap_err()), &["audience", "`oauth.issuer`"]);
    assert!(rig.provider.books().token_requests.is_empty());

    let oauth = json!({"flow": "workload_identity", "assertion_file": file, "issuer": rig.provider.origin});
    rig.configure(json!({"oauth": oauth}));
    assert_eq!(rig.call_once().await.unwrap(), "done");
}

#[tokio::test]
async fn what_is_wrong_with_an_assertion_is_named_and_it_is_never_shown() {
    let (rig, file) = workload().await;
    assert_mentions(&explained(&rig.call_once().await.unwrap_err()), &["cannot read `oauth.assertion_file`"]);
    rig.provider.books().token_fault = Some((400, "invalid_grant"));
    let with_end = |end| jwt(json!({"aud": rig.provider.origin, "exp": end}));
    for (content, words) in [
        (format!("Bearer {}", with_end(FAR_FUTURE)), "holds no JWT"),
        ("x".repeat(65 << 10), "larger than 64 KiB"),
        (with_end(1), "has expired"),
        (with_end(FAR_FUTURE), "issuer, subject and audience"),
    ] {
        fs::write(&file, &content).unwrap();
        let error = explained(&rig.call_once().await.unwrap_err());
        assert_mentions(&error, &[words]);
        assert!(!error.contains(&content[content.len() - 20..]), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incomplete_entry_says_what_it_lacks_and_no_entry_shows_its_secrets() {
    let rig = Rig::new().await;
    let enterprise = json!({"flow": "enterprise", "idp_issuer": rig.provider.origin, "idp_client_id": "a"});
    for (oauth, words) in [
        (json!({"flow": "workload_identity"}), "`assertion` or an `assertion_file`"),
        (json!({"flow": "workload_identity", "assertion": "${UNSET}"}), "UNSET"),
        (json!({"flow": "workload_identity", "assertion": "a", "assertion_file": "b"}), "together with"),
        (json!({"flow": "enterprise", "client_id": "a"}), "`idp_issuer` and an `idp_client_id`"),
        (overlaid(enterprise.clone(), &json!({"idp_issuer": "acme.test"})), "starts with https://"),
        (enterprise.clone(), "`client_id` or a `client_metadata_url`"),
    ] {
        rig.configure(json!({"oauth": oauth}));
        assert_mentions(&cli::run(&rig.home, &["call", "my.api.read"]).shown(), &[words]);
    }

    let token = jwt(json!({"sub": "job"}));
    let secrets = json!({"client_id": "b", "idp_client_secret": "hush-hush", "assertion": token});
    for enabled in [true, false] {
        rig.configure(json!({"enabled": enabled, "oauth": overlaid(enterprise.clone(), &secrets)}));
        let listed = cli::run(&rig.home, &["get", SERVER, "--json"]).shown();
        assert!(
            listed.contains("idp_client_secret") && !listed.contains("hush") && !listed.contains(&token),
            "{listed}"
        );
    }
}

/// The rig's server and a second one, `other`, with their identity provider.
async fn enterprise(keys: Value) -> (Rig, Provider) {
    let (rig, other, idp) = (Rig::new().await, Provider::start().await, Provider::start().await);
    idp.books().clients.insert("at-idp".into());
    idp.books().tokens = json!({"issued_token_type": ID_JAG, "id_token": jwt(json!({"exp": FAR_FUTURE}))});
    idp.books().metadata = json!({"scopes_supported": ["openid", "offline_access"], "revocation_endpoint": format!("{}/revoke", idp.origin)});
    let entry = |server: &Provider| {
        server.books().clients.insert("at-server".into());
        let oauth = json!({"client_id": "at-server", "client_secret": "server-secret"});
        json!({"url": server.url(), "oauth": oauth, "headers": {"X-Door": "open"}})
    };
    let oauth = json!({"flow": "enterprise", "idp_issuer": idp.origin, "idp_client_id": "at-idp", "idp_client_secret": "idp-secret"});
    let defaults =
        json!({"oauth": overlaid(oauth, &keys), "lifecycle": {"initial_retries": 0, "parked_retry": 0}});
    let servers = json!({SERVER: entry(&rig.provider), "other": entry(&other)});
    rig.home.save(&json!({"mcp_servers": servers, "hermes_mcp": {"defaults": defaults}}).to_string());
    (rig, idp)
}

fn exchanges(idp: &Provider) -> Vec<Fields> {
    idp.books().token_requests.iter().filter(|it| it.contains_key("subject_token")).cloned().collect()
}

fn sign_in_file(rig: &Rig) -> Option<PathBuf> {
    let files = fs::read_dir(rig.file("json").parent().unwrap()).unwrap().map(|it| it.unwrap().path());
    files.into_iter().find(|file| file.extension().unwrap() == "login")
}

fn expire_id_token(rig: &Rig) {
    let file = sign_in_file(rig).unwrap();
    let mut login: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    login["tokens"]["id_token"] = json!(jwt(json!({"exp": 1})));
    fs::write(file, login.to_string()).unwrap();
    rig.expire();
}

async fn signed_in(rig: &Rig) -> Hub {
    let hub = rig.hub().await;
    assert_needs_login(&call(&hub, "read").await.unwrap_err());
    assert!(hub.login(SERVER, browse).await.unwrap().connected);
    eventually("both servers", async || hub.status().await.iter().all(|it| it.state == ServerState::Ready))
        .await;
    hub
}

#[tokio::test]
async fn one_sign_in_serves_each_server_and_each_party_gets_only_its_own_secrets() {
    let (rig, idp) = enterprise(json!({})).await;
    let hub = signed_in(&rig).await;
    call(&hub, "write").await.unwrap();
    hub.login("other", async |_| panic!("the user is signed in")).await.unwrap();

    let asked = idp.books().authorizations.clone();
    assert_eq!(
        (asked.len(), &*asked[0]["scope"], asked[0].get("resource")),
        (1, "openid offline_access", None)
    );
    let exchange = exchanges(&idp).into_iter().rfind(|it| it["resource"] == rig.provider.url()).unwrap();
    assert_eq!([&exchange["audience"], &exchange["scope"]], [&rig.provider.origin, "read write"]);
    assert_eq!(exchange["subject_token"], idp.books().tokens["id_token"]);
    assert!(idp.books().token_requests.iter().all(|it| it["client_secret"] == "idp-secret"));
    assert!(rig.provider.books().token_requests.iter().all(|it| it["client_secret"] == "server-secret"));
    assert!(assertions(&rig.provider).iter().all(|it| idp.books().access.contains_key(it)));
    assert!(idp.books().through_door.is_empty());
    assert!(!fs::read_to_string(sign_in_file(&rig).unwrap()).unwrap().contains("idp-secret"));
}

#[tokio::test]
async fn an_id_token_that_has_expired_is_refreshed_or_else_the_refresh_token_stands_in() {
    let (rig, idp) = enterprise(json!({})).await;
    let hub = signed_in(&rig).await;
    for (refreshes, kind) in [(1, ":id_token"), (2, ":refresh_token")] {
        expire_id_token(&rig);
        call(&hub, "read").await.unwrap();
        assert_eq!(idp.refreshes().len(), refreshes);
        assert!(exchanges(&idp).last().unwrap()["subject_token_type"].ends_with(kind));
        idp.books().tokens["id_token"].take();
    }
    idp.books().refresh.clear();
    idp.books().objection =
        Some(|it| (*it.get("subject_token")? == jwt(json!({"exp": 1}))).then_some("invalid_grant"));
    expire_id_token(&rig);
    assert_needs_login(&call(&hub, "read").await.unwrap_err());
    assert!(hub.login(SERVER, browse).await.unwrap().connected);
}

#[tokio::test]
async fn a_logout_ends_the_sign_in() {
    let (rig, idp) = enterprise(json!({})).await;
    signed_in(&rig).await.logout(SERVER).await.unwrap();
    assert_eq!(sign_in_file(&rig), None);
    assert_eq!(idp.books().revocations[0]["client_secret"], "idp-secret");
    assert_needs_login(&rig.call_once().await.unwrap_err());
}

#[tokio::test]
async fn a_given_id_token_needs_no_sign_in_and_nothing_but_an_id_jag_is_passed_on() {
    let token = jwt(json!({"sub": "user"}));
    let (rig, idp) = enterprise(json!({"assertion": token})).await;
    idp.books().token_fault = Some((400, "invalid_target"));
    let error = rig.call_once().await.unwrap_err();
    assert_ne!(error.kind(), ErrorKind::LoginNeeded);
    assert_mentions(&explained(&error), &["identity provider refused: invalid_target", "administrator"]);

    idp.books().token_fault = None;
    idp.books().tokens["issued_token_type"] = json!("urn:ietf:params:oauth:token-type:access_token");
    assert_mentions(&rig.call_once().await.unwrap_err().to_string(), &["ID-JAG"]);
    assert!(rig.provider.books().token_requests.is_empty());

    idp.books().tokens["issued_token_type"] = json!(ID_JAG);
    assert_eq!(rig.call_once().await.unwrap(), "done");
    assert!(
        exchanges(&idp).iter().all(|it| it["subject_token"] == token)
            && idp.books().authorizations.is_empty()
    );
}
