//! Messages that are very large, very deep or without end.

use std::thread;

use serde_json::json;

use crate::gateway::Gateway;
use crate::support::{Home, process};

const MIB: usize = 1 << 20;

fn gateway_limited_to_one_mib(home: &Home, quirks: &[&str]) -> Gateway {
    let servers = [home.server("demo").quirks(quirks), home.server("other")];
    home.configure_with(servers, json!({"max_message_size": "1MiB"}));
    Gateway::start(home)
}

fn nested(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

fn reply_carrying(value: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{{"content":[],"structuredContent":{{"v":{value}}}}}}}"#)
}

#[test]
fn large_messages_arrive_whole_in_both_directions() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("instructions=133120")]);
    let text = "é".repeat(5 * MIB / 2);
    // `assert_eq!` would print megabytes.
    assert!(gateway.call("demo__big", json!({"bytes": 5 * MIB})).text() == text);
    assert!(gateway.call("demo__echo", json!({"text": text[..MIB]})).text() == text[..MIB]);
}

#[test]
fn an_oversized_reply_fails_its_own_call_alone() {
    for quirks in [&[][..], &["id_last"]] {
        let home = Home::new();
        let gate = home.gate("bystander");
        let entry = home.server("demo").quirks(quirks).set("supports_parallel_tool_calls", true);
        home.configure_with([entry], json!({"max_message_size": "1MiB"}));
        let mut gateway = Gateway::start(&home);
        let bystander = gateway.begin_call("demo__wait", json!({"gate": gate.path(), "text": "unharmed"}));

        let oversized = gateway.call("demo__big", json!({"bytes": MIB + MIB / 2}));
        oversized.assert_failed("too_large", &["demo", "max_message_size"]);
        gate.open();
        assert_eq!(gateway.reply(&bystander).text(), "unharmed");
        gateway.assert_undisturbed(&home, "demo");
    }
}

#[test]
fn a_reply_just_under_the_limit_arrives() {
    let home = Home::new();
    let mut gateway = gateway_limited_to_one_mib(&home, &[]);
    assert_eq!(gateway.call("demo__big", json!({"bytes": MIB - 1024})).text().len(), MIB - 1024);
}

#[test]
fn an_oversized_request_is_refused_without_reaching_the_server() {
    let home = Home::new();
    let mut gateway = gateway_limited_to_one_mib(&home, &[]);
    let reply = gateway.call("demo__echo", json!({"text": "x".repeat(MIB + MIB / 2)}));
    assert!(reply.line.contains("max_message_size"), "{:.500}", reply.line);
    gateway.assert_undisturbed(&home, "demo");
    assert_eq!(home.ledger("demo").runs("echo"), 0);
}

#[test]
fn an_endless_message_is_cut_off_and_its_server_replaced() {
    let check = |opening: &str| {
        let home = Home::new();
        let mut gateway = gateway_limited_to_one_mib(&home, &[]);
        let flooder = gateway.server_pid("demo");

        let (code, text) = gateway.call("demo__endless", json!({"template": opening})).failure();
        assert!(matches!(&*code, "too_large" | "outcome_unknown"), "{code}: {text}");
        assert!(text.contains("max_message_size"), "{text}");
        process::wait_until_dead(flooder);

        gateway.assert_echoes("demo");
        gateway.assert_undisturbed(&home, "other");
        #[cfg(target_os = "linux")]
        assert!(process::peak_memory_mib(gateway.pid()) < 128, "the flood was kept in memory");
    };
    // Side by side, since each waits out the time that a long line is given to end.
    thread::scope(|scope| {
        scope.spawn(|| check(""));
        check(r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":""#);
    });
}

#[test]
fn deep_nesting_within_the_limit_arrives_unchanged() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let reply = gateway.call_raw(&reply_carrying(&nested(500)));
    assert!(reply.line.contains(&format!(r#"{{"v":{}}}"#, nested(500))), "{}", reply.line);
}

#[test]
fn nesting_beyond_the_limit_fails_its_own_call_alone() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    for depth in [513, 100_000] {
        gateway.call_raw(&reply_carrying(&nested(depth))).assert_failed("bad_reply", &["demo"]);
        gateway.assert_undisturbed(&home, "demo");
    }
}
