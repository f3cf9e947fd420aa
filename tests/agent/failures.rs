//! What a model is told of a call that has no result.

use hermes_mcp::{Caller, Cancellation};
use serde_json::{Value, json};

use crate::cli::assert_mentions;
use crate::support::Home;
use crate::{shown, start};

#[track_caller]
fn assert_failure(mut envelope: Value, mentioning: &[&str], rest: Value) {
    let members = envelope.as_object_mut().unwrap();
    assert!(members.keys().take(2).eq(["error", "code"]), "{members:?}");
    assert_mentions(members.remove("error").unwrap().as_str().unwrap(), mentioning);
    assert_eq!(envelope, rest);
}

#[tokio::test]
async fn each_failure_has_a_code_and_says_what_to_do() {
    let home = Home::new();
    let slow = home.server("slow").set("timeout", "100ms").tune("breaker_threshold", 1);
    let hub = start(&home, [home.server("demo"), slow, home.server("shy").set("trust", "untrusted")]).await;
    let failure = async |tool| shown(&hub, tool, json!({"text": "bad\u{e0041} token=abc"})).await;

    assert_failure(failure("mcp__demo__eco").await, &["'mcp__demo__echo'?"], json!({"code": "unknown_tool"}));
    assert_failure(
        failure("mcp__demo__reject").await,
        &["MCP call failed: server_error: ", "bad [REDACTED]"],
        json!({"code": "server_error"}),
    );
    assert_failure(
        failure("mcp__demo__crash").await,
        &["may have taken effect", "check before calling again"],
        json!({"code": "outcome_unknown", "outcome_uncertain": true, "server": "demo"}),
    );
    assert_failure(failure("mcp__slow__hang").await, &["timeout is 0.1 s"], json!({"code": "timeout"}));
    assert_failure(failure("mcp__shy__echo").await, &["do not retry"], json!({"code": "not_approved"}));
}

#[tokio::test]
async fn a_cancelled_call_reads_as_interrupted() {
    let (home, cancellation) = (Home::new(), Cancellation::new());
    let hub = start(&home, [home.server("demo")]).await;
    cancellation.cancel();
    let error = hub.call_as(Caller::new().cancellation(cancellation), "mcp__demo__hang", json!({})).await;
    let envelope = error.unwrap_err().for_model().parse().unwrap();
    assert_failure(envelope, &["MCP call interrupted"], json!({"code": "cancelled"}));
}

#[tokio::test]
async fn a_servers_endless_error_is_cut() {
    let home = Home::new();
    let hub = start(&home, [home.server("demo")]).await;
    let envelope = shown(&hub, "mcp__demo__reject", json!({"text": "e".repeat(100_000)})).await;
    assert!(envelope["error"].as_str().unwrap().len() < 21_000);
    assert_failure(envelope, &["MCP call failed", "TRUNCATED"], json!({"code": "server_error"}));
}
