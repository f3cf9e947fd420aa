//! Finding the messages among whatever a server writes.

use std::fs;

use serde_json::json;

use crate::cli::{self, assert_mentions};
use crate::gateway::Gateway;
use crate::support::{Home, wait_until};

/// The server works from its handshake on, in one process, and is sent nothing but requests.
#[track_caller]
fn assert_tolerated(quirks: &[&str]) {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("tools=echo,pid").quirks(quirks)]);
    assert_eq!(gateway.names(), ["demo__echo", "demo__pid"], "{quirks:?}");
    gateway.assert_echoes("demo");
    gateway.assert_undisturbed(&home, "demo");
    for message in home.ledger("demo").messages() {
        assert!(message["method"].is_string(), "{quirks:?} drew the reply {message}");
    }
}

/// `test` gives up on a server that never greets, and says this. An attempt may end before the server has spoken.
#[track_caller]
fn assert_silence_explained(quirk: &str, explanation: &str) {
    let home = Home::new();
    home.configure([home.server("demo").quirk(quirk).set("connect_timeout", "200ms")]);
    wait_until(explanation, || {
        let shown = cli::run(&home, &["test"]).exits(3).shown();
        assert_mentions(&shown, &["demo"]);
        shown.contains(explanation)
    });
}

#[test]
fn text_lines_between_messages_are_skipped() {
    for junk in ["server v1.2 ready", "", " \t ", "caf%E9 %FF%00", "%1B[32mok%1B[0m", "[INFO] listening"] {
        assert_tolerated(&[&format!("frame={junk}%0A$MESSAGE%0A{junk}%0A")]);
    }
}

#[test]
fn json_lines_that_are_not_messages_are_skipped() {
    for junk in [
        r#"{"level":"info"}"#,
        r#"{"level":"info","id":1,"msg":"request"}"#,
        r#"{"level":"info","method":"GET","path":"/health"}"#,
        r#"{"level":"info","id":7,"method":"GET"}"#,
        r#"{"level":"error","error":"disk full"}"#,
        "{}",
        "[]",
        "[1,2]",
        "42",
        "null",
        r#""ready""#,
    ] {
        assert_tolerated(&[&format!("frame={junk}%0A$MESSAGE%0A")]);
    }
}

#[test]
fn an_unfinished_line_does_not_swallow_the_next_message() {
    for junk in ["{", "[", "config = {", "{ port: 80,", r#"{"level":"info","msg":"cut"#, r#"{"data":"#] {
        assert_tolerated(&[&format!("frame={junk}%0A$MESSAGE%0A")]);
    }
}

#[test]
fn logged_copies_of_our_requests_are_not_answered() {
    assert_tolerated(&["mirror"]);
}

#[test]
fn text_on_the_line_of_a_message_is_skipped() {
    for line in
        ["Loading...$MESSAGE", "[INFO] {busy} $MESSAGE", "%1B[0m$MESSAGE", "$MESSAGE done", "  $MESSAGE\t"]
    {
        assert_tolerated(&[&format!("frame={line}%0A")]);
    }
}

#[test]
fn a_skipped_line_is_kept_to_explain_a_failed_start() {
    assert_silence_explained("raw:initialize=Press any key to continue%0A", "Press any key to continue");
}

#[test]
fn byte_order_marks_and_carriage_returns_are_skipped() {
    for frame in ["%EF%BB%BF$MESSAGE%0A", "$MESSAGE%0D%0A", "%EF%BB%BF$MESSAGE%0D%0A", "$MESSAGE%0D%0D%0A"] {
        assert_tolerated(&[&format!("frame={frame}")]);
    }
}

#[test]
fn messages_written_a_byte_at_a_time_are_read() {
    assert_tolerated(&["dribble"]);
    assert_tolerated(&["dribble", "frame=%EF%BB%BF$MESSAGE%0D%0A"]);
}

#[test]
fn pretty_printed_messages_are_read() {
    assert_tolerated(&["pretty"]);
    assert_tolerated(&["pretty", "dribble", "frame=ready%0A$MESSAGE%0D%0A"]);
}

#[test]
fn a_batch_of_one_is_read() {
    assert_tolerated(&["frame=[$MESSAGE]%0A"]);
}

#[test]
fn replies_written_together_each_reach_their_caller() {
    for (open, between, close) in [("", "\n", ""), ("", "", ""), ("", " ", ""), ("[", ",", "]")] {
        let home = Home::new();
        let entry = home.server("demo").set("supports_parallel_tool_calls", true);
        let mut gateway = Gateway::serving(&home, [entry]);
        let ledger = home.ledger("demo");
        let waiting = [(); 2].map(|()| gateway.begin_call("demo__hang", json!({})));
        ledger.wait_for_runs("hang", 2);

        let calls = ledger.received("tools/call");
        let ids = [calls[1]["id"].to_string(), "$ID".into(), calls[0]["id"].to_string()];
        let replies = ids.iter().zip(["second", "third", "first"]).map(|(id, text)| {
            format!(
                r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":"{text}"}}]}}}}"#
            )
        });
        let together = format!("{open}{}{close}", replies.collect::<Vec<_>>().join(between));

        assert_eq!(gateway.call_raw(&together).text(), "third");
        assert_eq!(waiting.map(|id| gateway.reply(&id).text()), ["first", "second"]);
    }
}

#[test]
fn a_flood_on_stderr_neither_blocks_the_server_nor_reaches_ours() {
    for noise in ["stderr=noise-on-a-line%0A", "stderr=noise-on-and-on-", "stderr=noise-%FF%FE%00-not-text"] {
        let home = Home::new();
        let entry = home.server("demo").quirks(&[noise, "stderr_repeat=65536"]);
        let mut gateway = Gateway::serving(&home, [entry]);
        gateway.assert_undisturbed(&home, "demo");
        gateway.close();
        assert!(!gateway.stderr().contains("noise-"), "{noise}");
    }
}

#[test]
fn only_the_tail_of_stderr_goes_into_an_error() {
    for noise in ["stderr=noise-on-a-line%0A", "stderr=noise-on-and-on-"] {
        let home = Home::new();
        let entry = home.server("demo").quirks(&[noise, "stderr_repeat=65536"]);
        let mut gateway = Gateway::serving(&home, [entry]);
        gateway.call("demo__stderr", json!({"text": ""})).text();
        let (_, text) = gateway.call("demo__crash", json!({})).failure();
        assert_mentions(&text, &["fatal: told to crash"]);
        assert!(text.len() < 64 * 1024, "{} bytes of error", text.len());
    }
}

#[test]
fn stderr_goes_to_the_log_of_its_own_server() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("one"), home.server("two")]);
    let log = |name| fs::read_to_string(home.path().join(format!("logs/mcp/{name}.log"))).unwrap_or_default();
    for name in ["one", "two"] {
        gateway.call(&format!("{name}__stderr"), json!({"text": format!("said by {name}")})).text();
        wait_until("the line in the log", || log(name).contains(&format!("said by {name}")));
    }
    assert!(!log("one").contains("said by two") && !log("two").contains("said by one"));
}

#[test]
fn header_framing_is_named_as_the_likely_cause() {
    let body = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#;
    let framed = format!("raw:initialize=Content-Length: {}%0D%0A%0D%0A{body}", body.len());
    assert_silence_explained(&framed, "Content-Length");
}
