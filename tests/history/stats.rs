//! `stats`, and the command that it gives.

use super::*;

fn stats(home: &Home) -> Vec<Value> {
    cli::run(home, &["stats", "--json"]).exits(0).json().as_array().unwrap().clone()
}

#[test]
fn each_tool_has_its_counts_and_times_and_its_server_the_restarts() {
    let home = home_with(json!({}));
    let mut gateway = Gateway::start(&home);
    (0..20).for_each(|_| gateway.assert_echoes("demo"));
    gateway.call("demo__crash", json!({}));
    gateway.call("demo__fail", json!({"text": "no"}));
    gateway.close();
    echo_and_leave(&home, 0);
    database(&home).execute("UPDATE calls SET microseconds = id * 1000", []).unwrap();

    let all = stats(&home);
    let of = |tool, keys: &[&str]| {
        let row = all.iter().find(|row| row["tool"] == tool).unwrap();
        keys.iter().map(|&key| row[key].clone()).collect::<Value>()
    };
    assert_eq!(
        of("echo", &["calls", "failures", "p50_ms", "p95_ms", "restarts"]),
        json!([20, 0, 10.0, 19.0, 1])
    );
    assert_eq!(of("fail", &["calls", "failures", "turn_off"]), json!([1, 1, null]));
    assert_eq!(
        of("pid", &["calls", "p50_ms", "turn_off"]),
        json!([0, null, "hermes-mcp configure demo --off=pid"])
    );
    assert!(of("arguments", &["tokens"])[0].as_u64() > of("pid", &["tokens"])[0].as_u64());
}

#[test]
fn the_command_that_it_gives_turns_off_the_unused_tools_and_no_others() {
    let filters = [
        json!(null),
        json!({"exclude": ["hidden"]}),
        json!({"include": ["*", "!hidden"]}),
        json!(["echo", "pid", "a*"]),
    ];
    for filter in filters {
        let home = Home::new();
        let server =
            home.server("demo").quirk("tools=echo,pid,hidden,a b$(x)'*").set("tools", filter.clone());
        home.configure([server]);
        echo_and_leave(&home, 1);
        let shown = cli::run(&home, &["stats"]).exits(0).stdout;
        let command = shlex::split(shown.lines().last().unwrap()).unwrap();
        assert_eq!(command[0], "hermes-mcp", "{shown}");
        cli::run(&home, &command[1..].iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
        assert_eq!(Gateway::start(&home).names(), ["demo__echo"], "{filter}");
        assert_eq!(column(&stats(&home), "tool"), json!(["echo"]));

        cli::run(&home, &["configure", "demo", "--on", "pid"]).exits(0);
        assert_eq!(Gateway::start(&home).names(), ["demo__echo", "demo__pid"], "{filter}");
    }
}

#[test]
fn behind_tool_search_an_unused_tool_costs_nothing() {
    let home = home_with(json!({"tool_search": true}));
    let mut gateway = Gateway::start(&home);
    gateway.call("call_tool", json!({"name": "demo__echo", "arguments": {"text": "hi"}})).text();
    gateway.close();
    assert_eq!(column(&stats(&home), "tool"), json!(["echo"]));
}
