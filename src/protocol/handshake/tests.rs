use std::cell::RefCell;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::*;

/// Answers each request by a rule, and records what it was asked.
pub(crate) struct Scripted<F>(pub F, pub RefCell<Vec<String>>);

impl<F: Fn(&str, Value) -> Result<Value, RpcError>> Peer for Scripted<F> {
    async fn request(&self, method: &'static str, params: Object) -> Result<Json, RpcError> {
        self.1.borrow_mut().push(method.into());
        self.0(method, Json::from(params).deserialize().unwrap()).map(Json::from)
    }

    fn notify(&self, method: &'static str) {
        self.1.borrow_mut().push(method.into());
    }
}

fn negotiate(
    first: Revision,
    may_change_era: bool,
    rule: impl Fn(&str, Value) -> Result<Value, RpcError>,
) -> (Result<Revision, String>, Vec<String>) {
    let peer = Scripted(rule, RefCell::default());
    let server_info = greet(&peer, first, may_change_era, &Json::EMPTY_OBJECT).now_or_never().unwrap();
    (server_info.map(|server_info| server_info.revision).map_err(|error| error.to_string()), peer.1.take())
}

fn speaks_only(versions: &[&str]) -> RpcError {
    RpcError { data: Some(json!({"supported": versions}).into()), ..RpcError::new(-32022, "Unsupported") }
}

#[test]
fn each_handshake_revision_is_accepted() {
    for revision in &Revision::NEWEST_FIRST[1..] {
        let (agreed, asked) =
            negotiate(Revision::HANDSHAKE, true, |_, _| Ok(json!({"protocolVersion": revision.as_str()})));
        assert_eq!(agreed, Ok(*revision));
        assert_eq!(asked, ["initialize", "notifications/initialized"]);
    }
}

#[test]
fn any_refusal_of_initialize_leads_to_discovery_unless_the_era_is_fixed() {
    for refusal in [speaks_only(&["2026-07-28"]), RpcError::new(-32602, "missing _meta")] {
        let rule = |method: &str, _| match method {
            "initialize" => Err(refusal.clone()),
            _ => Ok(json!({"supportedVersions": ["2026-07-28"]})),
        };
        assert_eq!(negotiate(Revision::HANDSHAKE, true, rule).0, Ok(Revision::STATELESS));
        assert_eq!(negotiate(Revision::HANDSHAKE, false, rule).1, ["initialize"]);
    }
}

#[test]
fn a_listed_version_is_used() {
    let (agreed, _) =
        negotiate(Revision::STATELESS, true, |_, params| match params["protocolVersion"].as_str() {
            Some("2025-03-26") => Ok(json!({"protocolVersion": "2025-03-26"})),
            _ => Err(speaks_only(&["2024-11-05", "2025-03-26", "2099-01-01"])),
        });
    assert_eq!(agreed, Ok(Revision::V2025_03_26));
}

#[test]
fn a_discovery_result_without_versions_means_the_handshake_era() {
    assert_eq!(negotiate(Revision::STATELESS, true, |_, _| Ok(json!({}))).0, Ok(Revision::HANDSHAKE));
}

#[test]
fn a_version_that_is_both_refused_and_listed_is_tried_once_more() {
    for (refusals, agrees) in [(1, true), (9, false)] {
        let left = RefCell::new(0..refusals);
        let (agreed, asked) = negotiate(Revision::STATELESS, true, |_, _| match left.borrow_mut().next() {
            Some(_) => Err(speaks_only(&["2026-07-28"])),
            None => Ok(json!({"supportedVersions": ["2026-07-28"]})),
        });
        assert_eq!(agreed.is_ok(), agrees);
        assert_eq!(asked, ["server/discover"; 2]);
    }
}

#[test]
fn an_unknown_version_is_named() {
    let (agreed, _) = negotiate(Revision::HANDSHAKE, true, |_, _| Err(speaks_only(&["2099-01-01"])));
    assert_eq!(agreed.unwrap_err(), "it speaks only protocol version 2099-01-01, which is unsupported");
}

#[test]
fn the_real_refusal_is_reported_and_not_the_fallbacks() {
    for first in [Revision::HANDSHAKE, Revision::STATELESS] {
        let (agreed, _) = negotiate(first, true, |method, _| match method {
            "initialize" => Err(RpcError::new(1, "licence expired")),
            _ => Err(RpcError::method_not_found(method)),
        });
        assert_eq!(agreed.unwrap_err(), "it refused `initialize`: licence expired (code 1)");
    }
}
