//! Which calls to one server may overlap.

use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::support::{Gate, Home, process};

/// Starts a call that lasts until the gate opens. `peek` is read-only and `wait` is not.
fn begin(gateway: &mut Gateway, tool: &str, gate: &Gate, label: &str) -> Value {
    gateway.begin_call(&format!("demo__{tool}"), json!({"gate": gate.path(), "text": label}))
}

/// What the server saw: `+label` as each call began and `-label` as it ended.
fn history(home: &Home) -> Vec<String> {
    let steps = home.ledger("demo").events().into_iter().filter_map(|event| {
        let sign = if event.kind == "call" { '+' } else { '-' };
        Some(format!("{sign}{}", event.detail["arguments"]["text"].as_str()?))
    });
    steps.collect()
}

/// Three calls, sent together, run one at a time and in order.
#[track_caller]
fn assert_take_turns(parallel: Value, tools: [&str; 3]) {
    let home = Home::new();
    let gate = home.gate("all");
    let mut gateway =
        Gateway::serving(&home, [home.server("demo").set("supports_parallel_tool_calls", parallel)]);
    let calls = [0, 1, 2].map(|turn| begin(&mut gateway, tools[turn], &gate, &turn.to_string()));
    gateway.sync();
    home.ledger("demo").wait_for_runs(tools[0], 1);
    gate.open();
    assert_eq!(calls.map(|call| gateway.reply(&call).text()), ["0", "1", "2"]);
    assert_eq!(history(&home), ["+0", "-0", "+1", "-1", "+2", "-2"], "{tools:?}");
}

/// Eight calls are all running before any ends, and each gets its own answer, last first.
#[track_caller]
fn assert_overlap(parallel: Value, tool: &str) {
    let home = Home::new();
    let mut gateway =
        Gateway::serving(&home, [home.server("demo").set("supports_parallel_tool_calls", parallel)]);
    let labels = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let calls = labels.map(|label| (label, begin(&mut gateway, tool, &home.gate(label), label)));
    home.ledger("demo").wait_for_runs(tool, calls.len());
    for (label, call) in calls.iter().rev() {
        home.gate(label).open();
        assert_eq!(gateway.reply(call).text(), *label);
    }
}

#[test]
fn by_default_reads_overlap() {
    assert_overlap(Value::Null, "peek");
}

#[test]
fn by_default_a_write_runs_alone_and_no_read_overtakes_it() {
    assert_take_turns(Value::Null, ["wait", "wait", "wait"]);
    assert_take_turns(Value::Null, ["peek", "wait", "peek"]);
    assert_take_turns(Value::Null, ["wait", "peek", "wait"]);
}

#[test]
fn writes_overlap_when_the_entry_allows_it() {
    assert_overlap(true.into(), "wait");
}

#[test]
fn reads_take_turns_when_the_entry_forbids_overlap() {
    assert_take_turns(false.into(), ["peek", "peek", "peek"]);
}

#[test]
fn a_stuck_call_does_not_hold_up_another_server() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo"), home.server("other")]);
    gateway.begin_call("demo__hang", json!({}));
    home.ledger("demo").wait_for_runs("hang", 1);
    gateway.assert_echoes("other");
}

#[test]
fn a_server_that_reads_nothing_does_not_hold_up_another() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo"), home.server("other")]);
    process::freeze(gateway.server_pid("demo"));
    gateway.begin_call("demo__echo", json!({"text": "more than a pipe holds".repeat(50_000)}));
    gateway.assert_echoes("other");
}

#[test]
fn a_call_cancelled_while_waiting_its_turn_is_never_sent() {
    let home = Home::new();
    let gate = home.gate("all");
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let [first, second, third] = ["a", "b", "c"].map(|label| begin(&mut gateway, "wait", &gate, label));
    gateway.cancel(&second);
    gateway.sync();
    gate.open();
    assert_eq!([first, third].map(|call| gateway.reply(&call).text()), ["a", "c"]);
    assert_eq!(history(&home), ["+a", "-a", "+c", "-c"]);
}

#[test]
fn a_full_queue_refuses_the_next_call_and_serves_the_rest() {
    let home = Home::new();
    let gate = home.gate("all");
    let mut gateway = Gateway::serving(&home, [home.server("demo").tune("max_queued", 2)]);
    let running = begin(&mut gateway, "wait", &gate, "a");
    home.ledger("demo").wait_for_runs("wait", 1);
    let [second, third, excess] = ["b", "c", "d"].map(|label| begin(&mut gateway, "wait", &gate, label));
    gateway.reply(&excess).assert_failed("overloaded", &["demo"]);
    gate.open();
    assert_eq!([running, second, third].map(|call| gateway.reply(&call).text()), ["a", "b", "c"]);
}
