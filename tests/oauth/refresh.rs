//! Logins are never lost.

use std::fs::File;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use hermes_mcp::{Caller, ErrorKind, Hub, LogLevel, ServerState};
use serde_json::json;

use crate::cli::{self, Running};
use crate::provider::Provider;
use crate::rig::{Rig, SERVER, assert_needs_login, call, until_state};
use crate::support::eventually;

async fn until_refresh_is_held(rig: &Rig) {
    eventually("a refresh", async || !rig.provider.refreshes().is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn five_processes_refresh_once() {
    let rig = Rig::logged_in().await;
    rig.expire();
    rig.provider.books().holds_token_requests = true;
    let text = std::fs::read_to_string(rig.home.config_file()).unwrap();
    rig.home.save(&text.replacen('{', r#"{"hermes_mcp": {"discovery_lock_wait": 0},"#, 1));
    let mut command = cli::command(&rig.home, &["call", "my.api.read"]);
    let mut processes = [(); 5].map(|()| Running::spawn(command.stdout(Stdio::null())));

    until_refresh_is_held(&rig).await;
    #[cfg(target_os = "linux")]
    eventually("all to have seen the expired token", async || {
        processes.iter().all(|Running(process)| {
            let open = std::fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten();
            open.flat_map(|it| it.path().read_link()).any(|file| file == rig.file("lock"))
        })
    })
    .await;
    rig.provider.books().holds_token_requests = false;

    assert!(processes.iter_mut().all(|process| process.wait().success()));
    assert_eq!(rig.provider.refreshes().len(), 1);
    assert_eq!(rig.provider.books().calls_run, 5);
}

#[tokio::test]
async fn ten_refused_calls_share_one_refresh_and_are_each_resent_once() {
    let rig = Rig::logged_in().await;
    let hub = rig.hub().await;
    rig.provider.books().access.clear();
    rig.provider.books().holds_token_requests = true;
    let (outcomes, ()) = tokio::join!(join_all([(); 10].map(|()| call(&hub, "read"))), async {
        eventually("ten refusals", async || rig.provider.books().calls_refused == 10).await;
        rig.provider.books().holds_token_requests = false;
    });
    assert_eq!(outcomes, vec![Ok("done".to_owned()); 10]);
    assert_eq!(rig.provider.refreshes().len(), 1);
    let books = rig.provider.books();
    assert_eq!((books.calls_refused, books.calls_run), (10, 10));
}

#[tokio::test]
async fn the_loser_of_a_race_takes_the_winners_tokens() {
    let rig = Rig::logged_in().await;
    rig.expire();
    rig.provider.books().holds_token_requests = true;
    let winner = json!({"access_token": "winner", "token_type": "Bearer", "refresh_token": "winner-refresh"});
    let (outcome, ()) = tokio::join!(rig.call_once(), async {
        until_refresh_is_held(&rig).await;
        rig.write("json", &winner.to_string());
        let mut books = rig.provider.books();
        books.access.insert("winner".into(), "read".into());
        (books.token_fault, books.holds_token_requests) = (Some((400, "invalid_grant")), false);
    });
    assert_eq!(outcome.unwrap(), "done");
    assert_eq!(rig.read("json"), winner);
}

#[tokio::test]
async fn a_rotation_is_stored_even_if_the_hub_shuts_down_meanwhile() {
    let rig = Rig::logged_in().await;
    let old = rig.read("json");
    rig.expire();
    rig.provider.books().holds_token_requests = true;
    let hub = Hub::builder(rig.config()).start().unwrap();
    until_refresh_is_held(&rig).await;
    tokio::join!(hub.shutdown(), async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        rig.provider.books().holds_token_requests = false;
    });
    assert_ne!(rig.read("json")["refresh_token"], old["refresh_token"]);

    rig.expire();
    assert_eq!(rig.call_once().await.unwrap(), "done");
    assert_eq!(rig.provider.refreshes().len(), 2);
}

#[tokio::test]
async fn the_old_refresh_token_is_kept_if_no_new_one_comes() {
    let rig = Rig::logged_in().await;
    let old = rig.read("json");
    rig.provider.books().keeps_refresh_tokens = true;
    rig.provider.books().tokens = json!({"refresh_token": null});
    rig.expire();
    rig.call_once().await.unwrap();
    assert_ne!(rig.read("json")["access_token"], old["access_token"]);
    assert_eq!(rig.read("json")["refresh_token"], old["refresh_token"]);
}

#[tokio::test]
async fn a_scope_that_comes_as_a_list_does_not_lose_the_rotation() {
    let rig = Rig::logged_in().await;
    rig.provider.books().tokens = json!({"scope": ["read", "more"]});
    rig.expire();
    rig.call_once().await.unwrap();
    assert_eq!(rig.read("json")["scope"], "read more");
}

#[tokio::test]
async fn a_rotation_that_could_not_be_stored_is_the_start_of_the_next() {
    let rig = Rig::logged_in().await;
    let (hub, before) = (rig.hub().await, rig.read("json"));
    // A folder in a file's place makes saving fail, even for root.
    std::fs::remove_file(rig.file("binding")).unwrap();
    std::fs::create_dir(rig.file("binding")).unwrap();
    rig.provider.books().access.clear();
    call(&hub, "read").await.unwrap();
    assert_eq!(rig.read("json"), before);

    std::fs::remove_dir(rig.file("binding")).unwrap();
    rig.provider.books().access.clear();
    call(&hub, "read").await.unwrap();
    rig.expire();
    rig.call_once().await.unwrap();
}

#[tokio::test]
async fn a_token_that_a_failed_tool_or_a_log_repeats_is_masked() {
    let rig = Rig::logged_in().await;
    let (hub, logs) = (rig.hub().await, Arc::new(Mutex::new(Vec::new())));
    let heard = logs.clone();
    let caller =
        Caller::new().on_log(LogLevel::Info, move |log| heard.lock().unwrap().push(log.text.clone()));
    rig.provider.books().repeats_token = true;
    let output = hub.call_as(caller, "mcp__my_api__read", json!({})).await.unwrap();
    assert_eq!(output.text(), "not with [REDACTED]");
    assert_eq!(*logs.lock().unwrap(), ["not with [REDACTED]"]);
}

#[tokio::test]
async fn a_passing_failure_keeps_the_login() {
    let rig = Rig::logged_in().await;
    rig.expire();
    let before = rig.credentials();
    for fault in [(503, "invalid_grant"), (429, ""), (408, ""), (403, ""), (400, "temporarily_unavailable")] {
        rig.provider.books().token_fault = Some(fault);
        assert_eq!(rig.call_once().await.unwrap_err().kind(), ErrorKind::Unavailable, "{fault:?}");
        assert_eq!(rig.credentials(), before, "{fault:?}");
    }
    rig.provider.books().token_fault = None;
    assert_eq!(rig.call_once().await.unwrap(), "done");
}

#[tokio::test]
async fn a_token_endpoint_that_does_not_answer_keeps_the_login() {
    let rig = Rig::logged_in().await;
    // Moving the clock would otherwise send a second opening, whose own renewal the shutdown may wait for.
    rig.configure(json!({"protocol": "legacy"}));
    rig.expire();
    let (before, silent) = (rig.credentials(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut metadata = rig.read("meta.json");
    metadata["token_endpoint"] = json!(format!("http://{}/token", silent.local_addr().unwrap()));
    rig.write("meta.json", &metadata.to_string());

    // The hub runs on this thread, so that its clock can be moved past the timeout.
    tokio::task::LocalSet::new()
        .run_until(async {
            let hub = Hub::builder(rig.config()).start_here();
            let _unanswered = silent.accept().await.unwrap();
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(31)).await;
            tokio::time::resume();
            until_state(&hub, ServerState::Parked).await;
            assert_eq!(call(&hub, "read").await.unwrap_err().kind(), ErrorKind::Unavailable);
            hub.shutdown().await;
        })
        .await;
    assert_eq!(rig.read("json"), before["json"]);
    assert_eq!(rig.read("client.json"), before["client.json"]);
}

#[tokio::test]
async fn a_token_near_its_end_is_renewed_early_and_used_if_that_fails() {
    let rig = Rig::logged_in().await;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    rig.edit_tokens(json!({"expires_at": now + 59}));
    rig.provider.books().token_fault = Some((503, ""));
    assert_eq!(rig.call_once().await.unwrap(), "done");
    assert!(!rig.provider.refreshes().is_empty());
}

#[tokio::test]
async fn a_dead_grant_is_tried_once_and_no_login_starts_by_itself() {
    let rig = Rig::logged_in().await;
    rig.expire();
    rig.provider.books().refresh.clear();
    for _ in 0..2 {
        assert_needs_login(&rig.call_once().await.unwrap_err());
    }
    assert_eq!(rig.provider.refreshes().len(), 1);
    let books = rig.provider.books();
    assert_eq!((books.registrations.len(), books.authorizations.len()), (1, 1));
}

#[tokio::test]
async fn errors_show_no_token() {
    let rig = Rig::logged_in().await;
    let tokens = rig.read("json");
    rig.provider.books().access.clear();
    rig.provider.books().refresh.clear();
    let error = rig.call_once().await.unwrap_err().to_string();
    cli::assert_mentions(&error, &["invalid_grant", "about", "not with"]);
    for token in [&tokens["access_token"], &tokens["refresh_token"]] {
        assert!(!error.contains(token.as_str().unwrap()), "{error}");
    }
}

#[tokio::test]
async fn expiry_outlives_the_process_and_zero_means_expired() {
    let rig = Rig::logged_in().await;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    assert!((now..=now + 3600.0).contains(&rig.read("json")["expires_at"].as_f64().unwrap()));

    // The provider would take each of these tokens, so only their expiry can cause the refresh.
    let hours_ago = SystemTime::now() - Duration::from_secs(7200);
    rig.edit_tokens(json!({"expires_at": null}));
    File::open(rig.file("json")).unwrap().set_modified(hours_ago).unwrap();
    rig.provider.books().tokens = json!({"expires_in": 0});
    let hub = rig.hub().await;
    assert!(!rig.provider.refreshes().is_empty());

    let before = rig.read("json");
    call(&hub, "read").await.unwrap();
    assert_ne!(rig.provider.books().presented.last().unwrap(), &before["access_token"]);
    assert_eq!(rig.provider.books().calls_refused, 0);
}

#[tokio::test]
async fn a_refresh_repeats_scope_and_resource_unless_that_is_refused() {
    let rig = Rig::logged_in().await;
    for refuses_extras in [false, true] {
        rig.provider.books().refuses_extras_on_refresh = refuses_extras;
        rig.expire();
        rig.call_once().await.unwrap();
    }
    let refreshes = rig.provider.refreshes();
    let extras: Vec<_> =
        refreshes.iter().map(|it| (it.get("scope").cloned(), it.get("resource").cloned())).collect();
    let full = (Some("read".to_owned()), Some(rig.provider.url()));
    assert_eq!(extras, [full.clone(), full, (None, None)]);
}

#[tokio::test]
async fn a_purged_registration_is_set_aside_and_the_next_login_registers() {
    let rig = Rig::logged_in().await;
    rig.expire();
    let before = rig.credentials();
    rig.provider.books().clients.clear();
    assert_needs_login(&rig.call_once().await.unwrap_err());
    assert_eq!((&rig.read("json"), &rig.read("client.json.bak")), (&before["json"], &before["client.json"]));
    assert!(!rig.file("client.json").exists() && !rig.file("meta.json").exists());
    assert!(rig.log_in().await.unwrap().connected);

    // Also when no refresh has found out.
    rig.provider.books().clients.clear();
    assert!(rig.log_in().await.unwrap().connected);
    assert_eq!(rig.provider.books().registrations.len(), 3);
}

#[tokio::test]
async fn a_new_issuer_is_sent_nothing_of_the_old_login() {
    for has_metadata in [true, false] {
        let (rig, successor) = (Rig::logged_in().await, Provider::start().await);
        rig.expire();
        rig.provider.books().refresh.clear();
        rig.provider.books().issuer = Some(successor.origin.clone());
        if !has_metadata {
            std::fs::remove_file(rig.file("meta.json")).unwrap();
        }
        assert_needs_login(&rig.call_once().await.unwrap_err());
        rig.log_in().await.unwrap();

        let books = successor.books();
        assert_eq!(books.token_requests[0]["grant_type"], "authorization_code");
        let old_client = format!("client-1-at-{}", rig.provider.origin);
        assert!(books.token_requests.iter().all(|request| request["client_id"] != old_client));
    }
}

#[tokio::test]
async fn hubs_whose_server_refuses_every_token_do_not_wake_each_other() {
    let rig = Rig::logged_in().await;
    rig.provider.books().refuses_every_token = true;
    let hubs = [rig.hub().await, rig.hub().await];
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(rig.provider.refreshes().len(), 2);
    for hub in hubs {
        let status = hub.status().await.into_iter().find(|status| status.name == SERVER).unwrap();
        assert_eq!((status.state, status.restarts), (ServerState::Parked, 0));
    }
}
