//! What a server says reaches its caller without the server's secrets, and within bounds.

use std::sync::{Arc, Mutex};

use hermes_mcp::Caller;
use serde_json::json;

use super::Rig;
use crate::support::{run, settle};

const KEYS: &str = r#"env: {API_KEY: "q7Zr/2mVx9LpT4cW", PIN_SECRET: "90817263"}"#;

#[test]
fn a_secret_is_masked_in_a_failed_result_however_it_is_written_and_in_no_other() {
    run(async {
        let rig = Rig::ready(KEYS).await;
        let said = |flag, secret, pin| {
            format!(
                r#"{{"content":[{{"type":"text","text":"no {secret}!"}}],"structuredContent":{{"pin":{pin},"n":1e400}},"isError":{flag}}}"#
            )
        };
        for secret in [
            "q7Zr/2mVx9LpT4cW",
            r"\u00717Zr\/2mVx9LpT4cW",
            "q7Zr%2F2mVx9LpT4cW",
            r"q7Zr/2mV\u001b[0mx9LpT4cW",
        ] {
            for (flag, expected) in [
                (true, said(true, "[REDACTED]", r#""[REDACTED]""#)),
                (false, said(false, secret, "90817263")),
            ] {
                let mut call = rig.call("write").await;
                rig.wire().reply(&rig.last_call(), said(flag, secret, "90817263"));
                settle().await;
                assert_eq!(call.outcome().unwrap().as_str(), expected);
            }
        }
    });
}

#[test]
fn a_secret_that_is_a_word_of_the_protocol_leaves_the_result_sound() {
    run(async {
        let rig = Rig::ready("env: {DB_PASSWORD: text}").await;
        let said = |text| json!({"content": [{"type": "text", "text": text}], "isError": true});
        let mut call = rig.call("write").await;
        rig.wire().reply(&rig.last_call(), said("not text"));
        settle().await;
        assert_eq!(call.result(), said("not [REDACTED]"));
    });
}

#[test]
fn a_huge_error_is_cut_and_leaves_no_part_of_a_secret_at_the_cut() {
    run(async {
        let rig = Rig::ready(KEYS).await;
        let call = rig.call("write").await;
        let message = "-".repeat((1 << 20) - 10) + &"q7Zr/2mVx9LpT4cW".repeat(9);
        rig.wire().say(
            json!({"id": rig.last_call()["id"], "error": {"code": 1, "message": message, "data": [message]}}),
        );
        let Ok(super::Step::Done(Err(error))) = call.next.await else { panic!("it is no error") };
        let rpc = error.rpc().unwrap();
        for text in [rpc.message.clone(), rpc.data.as_ref().unwrap().deserialize().unwrap()] {
            assert_eq!(text.trim_start_matches(['[', '"']).trim_start_matches('-'), "[REDACTED]… [cut]");
        }
    });
}

#[test]
fn progress_is_masked_and_cut() {
    run(async {
        let (rig, heard) = (Rig::ready(KEYS).await, Arc::new(Mutex::new(String::new())));
        let listener = heard.clone();
        let caller =
            Caller::new().on_progress(move |it| *listener.lock().unwrap() = it.message.clone().unwrap());
        let _call = rig.call_as(caller, "write").await;
        let (token, message) = (
            &rig.last_call()["params"]["_meta"]["progressToken"],
            format!("90817263{}", "-".repeat(100_000)),
        );
        let params = json!({"padding": message, "message": message, "progressToken": token, "progress": 1});
        rig.wire().say(json!({"method": "notifications/progress", "params": params}));
        settle().await;
        assert_eq!(*heard.lock().unwrap(), format!("[REDACTED]{}… [cut]", "-".repeat(3992)));
    });
}
