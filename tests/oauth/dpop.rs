//! Tokens that are bound to a key.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use hermes_mcp::{ErrorKind, ServerState};
use serde_json::{Value, json};

use crate::cli::assert_mentions;
use crate::proofs::Support;
use crate::rig::{Rig, SERVER, assert_needs_login, browse, call, until_state};

async fn rig_with(support: Support) -> Rig {
    let rig = Rig::new().await;
    rig.provider.books().dpop.support = support;
    rig.provider.books().metadata = json!({"dpop_signing_alg_values_supported": ["PS256", "ES256"]});
    rig
}

async fn logged_in() -> Rig {
    let rig = rig_with(Support::Required).await;
    assert!(rig.log_in().await.unwrap().connected);
    rig
}

fn expire(rig: &Rig) {
    let mut login = rig.read("login");
    login["tokens"]["expires_at"] = json!(1.5);
    rig.write("login", &login.to_string());
    rig.provider.books().access.clear();
}

#[tokio::test]
async fn a_server_that_only_offers_it_gets_a_login_that_hermes_agent_can_share() {
    let rig = rig_with(Support::Offered).await;
    rig.provider.books().resource = json!({"dpop_signing_alg_values_supported": ["ES256"]});
    assert!(rig.log_in().await.unwrap().connected);
    assert_eq!(rig.read("json")["token_type"], "Bearer");
    assert!(rig.provider.books().dpop.ids.is_empty() && !rig.file("login").exists());
}

#[tokio::test]
async fn a_login_whose_proof_was_ignored_is_shared_too() {
    let rig = Rig::new().await;
    rig.provider.books().resource = json!({"dpop_bound_access_tokens_required": true});
    assert!(rig.log_in().await.unwrap().connected);
    assert!(rig.file("json").exists() && !rig.file("login").exists());
}

#[tokio::test]
async fn a_server_or_an_entry_that_requires_it_gets_a_login_that_is_kept_apart() {
    let flag = json!({"dpop_bound_access_tokens_required": true});
    for (support, resource, oauth) in [
        (Support::Required, Value::Null, json!({})),
        (Support::Required, Value::Null, json!({"flow": "device"})),
        (Support::Offered, flag, json!({})),
        (Support::Offered, Value::Null, json!({"dpop": true})),
    ] {
        let rig = rig_with(support).await;
        rig.provider.books().resource = resource;
        rig.configure(json!({"oauth": oauth}));
        let parked = rig.hub().await;
        assert_needs_login(&call(&parked, "read").await.unwrap_err());
        rig.log_in().await.unwrap();
        until_state(&parked, ServerState::Ready).await;
        assert_eq!(call(&parked, "read").await.unwrap(), "done");

        assert_eq!(rig.read("login")["tokens"]["token_type"], "DPoP");
        assert_eq!(rig.file("login").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(["json", "client.json", "meta.json"].iter().all(|it| !rig.file(it).exists()));
    }
}

#[tokio::test]
async fn a_login_of_hermes_agent_stays_as_it_is_until_a_logout_revokes_both() {
    let rig = rig_with(Support::Offered).await;
    rig.provider.books().metadata["revocation_endpoint"] = json!(format!("{}/revoke", rig.provider.origin));
    rig.log_in().await.unwrap();
    let shared = rig.credentials();

    rig.configure(json!({"oauth": {"dpop": true}}));
    assert_needs_login(&rig.call_once().await.unwrap_err());
    rig.log_in().await.unwrap();
    expire(&rig);
    rig.call_once().await.unwrap();
    assert_eq!(rig.credentials(), shared);

    assert!(rig.hub().await.logout(SERVER).await.unwrap());
    assert_eq!(rig.provider.books().revocations.len(), 4);
    assert!(!rig.file("login").exists() && !rig.file("json").exists());
}

#[tokio::test]
async fn a_login_without_it_takes_the_place_of_one_with_it() {
    let rig = logged_in().await;
    rig.provider.books().dpop.support = Support::None;
    rig.provider.books().refresh.clear();
    assert_needs_login(&rig.call_once().await.unwrap_err());
    assert!(rig.log_in().await.unwrap().connected);
    assert!(!rig.file("login").exists());
}

#[tokio::test]
async fn hubs_share_one_key_and_one_refresh() {
    let rig = rig_with(Support::Required).await;
    rig.provider.books().dpop.nonces = [("/mcp", 0), ("/token", 0)].into();
    rig.log_in().await.unwrap();
    let hubs = [rig.hub().await, rig.hub().await, rig.hub().await];
    for refreshes in 1..=2 {
        expire(&rig);
        for outcome in join_all(hubs.iter().map(|hub| call(hub, "read"))).await {
            assert_eq!(outcome.unwrap(), "done");
        }
        assert_eq!(rig.provider.refreshes().len(), refreshes);
    }
}

#[tokio::test]
async fn each_nonce_is_taken_from_the_last_response_or_from_a_refusal() {
    let rig = logged_in().await;
    let hub = rig.hub().await;
    rig.provider.books().dpop.nonces = [("/mcp", 0), ("/token", 0)].into();
    rig.provider.books().dpop.rotates_nonces = true;
    for _ in 0..3 {
        expire(&rig);
        call(&hub, "read").await.unwrap();
    }
    assert_eq!(rig.provider.books().dpop.refusals, ["/token", "/mcp"]);

    rig.provider.books().dpop.nonces.insert("/mcp", 100);
    call(&hub, "read").await.unwrap();
    assert_eq!((rig.provider.refreshes().len(), rig.provider.books().calls_run), (3, 4));
}

#[tokio::test]
async fn a_proof_is_for_the_address_that_a_redirect_leads_to_without_its_query() {
    let rig = rig_with(Support::Required).await;
    let origin = &rig.provider.origin;
    rig.provider.books().metadata["token_endpoint"] = json!(format!("{origin}/moved/token"));
    rig.configure(json!({"url": format!("{origin}/moved/mcp")}));
    rig.log_in().await.unwrap();
    expire(&rig);
    assert_eq!(rig.call_once().await.unwrap(), "done");
    assert_eq!(rig.provider.books().dpop.refusals, [""; 0]);
}

#[tokio::test]
async fn a_refused_proof_is_explained_and_costs_no_login() {
    for (fault, words, tries) in
        [("invalid_dpop_proof", "clock", 1), ("use_dpop_nonce", "another DPoP nonce", 4)]
    {
        for path in ["/mcp", "/token"] {
            let rig = logged_in().await;
            let hub = rig.hub().await;
            if path == "/token" {
                expire(&rig);
            }
            rig.provider.books().dpop.nonces.insert(path, 0);
            rig.provider.books().dpop.fault = Some(fault);
            let error = call(&hub, "read").await.unwrap_err();
            assert_ne!(error.kind(), ErrorKind::LoginNeeded);
            assert_mentions(&format!("{error} {:?}", error.hint()), &[words]);
            hub.shutdown().await;
            assert_eq!(rig.provider.books().dpop.refusals[..tries], vec![path; tries]);
            assert!(rig.provider.refreshes().is_empty());

            rig.provider.books().dpop.fault = None;
            assert_eq!(rig.call_once().await.unwrap(), "done");
        }
    }
}

#[tokio::test]
async fn more_scope_is_asked_for_at_the_next_login() {
    let rig = logged_in().await;
    let hub = rig.hub().await;
    assert_needs_login(&call(&hub, "write").await.unwrap_err());
    hub.login(SERVER, browse).await.unwrap();
    assert_eq!(call(&hub, "write").await.unwrap(), "done");
}

#[tokio::test]
async fn client_credentials_use_it_where_nothing_can_be_stored() {
    let rig = rig_with(Support::Required).await;
    rig.provider.books().clients.insert("robot".into());
    rig.configure(
        json!({"oauth": {"flow": "client_credentials", "client_id": "robot", "client_secret": "hush"}}),
    );
    fs::write(rig.home.path().join("mcp-tokens"), "a file in the way").unwrap();
    assert_eq!(rig.call_once().await.unwrap(), "done");
    assert_eq!(rig.provider.books().token_requests.len(), 1);
}

#[tokio::test]
async fn a_provider_that_cannot_bind_tokens_is_refused_if_the_entry_requires_it() {
    let rig = Rig::new().await;
    rig.configure(json!({"oauth": {"dpop": true}}));
    assert_mentions(&rig.log_in().await.unwrap_err().to_string(), &["a token without DPoP"]);
    rig.provider.books().metadata = json!({"dpop_signing_alg_values_supported": ["PS256"]});
    assert_mentions(&rig.log_in().await.unwrap_err().to_string(), &["PS256", "ES256"]);
    assert!(!rig.file("login").exists() && !rig.file("json").exists());
}

#[tokio::test]
async fn the_first_version_of_its_file_still_opens_and_a_later_one_is_left_alone() {
    let rig = rig_with(Support::Required).await;
    let sample = include_str!("stored/my_api.login").replace("https://example.com", &rig.provider.origin);
    let later = sample.replace(r#""version": 1"#, r#""version": 2"#);
    rig.write("login", &later);
    assert_needs_login(&rig.call_once().await.unwrap_err());
    assert_eq!(fs::read_to_string(rig.file("login")).unwrap(), later);

    rig.write("login", &sample);
    let key = json!({"crv": "P-256", "kty": "EC", "x": "L50423jnfY8ex-kz2j5S-buzvrxgjZY25jaq7QIuIGg", "y": "69nwYBbCJusSjqFsEDTJDyFgLMDYSSVcosgVlg-_YkU"});
    rig.provider.books().dpop.keys.insert("stored-refresh".into(), key);
    rig.provider.books().clients.insert("stored-client".into());
    rig.provider.books().refresh.insert("stored-refresh".into(), "read".into());
    assert_eq!(rig.call_once().await.unwrap(), "done");
}
