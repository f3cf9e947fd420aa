//! No process outlives its use.

use serde_json::json;

use crate::cli;
use crate::gateway::{Era, Gateway, LEGACY};
use crate::support::process::{self, Signal};
use crate::support::{Entry, Home, wait_for, wait_until};

/// A server behind a launcher, which outstays both the end of its stdin and SIGTERM.
fn stubborn(home: &Home) -> Entry {
    home.server("demo").quirks(&["wrapper=launcher", "linger=120000", "ignore_term"])
}

fn lock(home: &Home) -> String {
    format!("lock={}", home.scratch().join("lock").display())
}

#[track_caller]
fn wait_for_no_survivors(home: &Home) {
    wait_until("the servers to end", || home.ledger("demo").survivors().is_empty());
}

#[test]
fn a_stubborn_tree_is_gone_before_its_replacement_starts() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [stubborn(&home).quirk(lock(&home))]);
    let ledger = home.ledger("demo");
    let old_tree = ledger.survivors();

    cli::run(&home, &["restart", "demo"]).exits(0);
    wait_until("a replacement", || ledger.starts().len() > 1);
    assert!(!old_tree.iter().any(|&pid| process::is_alive(pid)), "{old_tree:?}");
    assert_eq!(gateway.server_pid("demo"), ledger.starts()[1]);

    let mut endings: Vec<_> = ledger.events().into_iter().map(|event| event.kind).collect();
    endings.retain(|kind| matches!(&**kind, "eof" | "sigterm" | "lock_busy"));
    assert_eq!(endings, ["eof", "sigterm"]);
}

#[test]
fn fifty_reconnects_leak_nothing() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("tools=crash,echo")]);
    let reconnect = |gateway: &mut Gateway, times| {
        for _ in 0..times {
            gateway.call("demo__crash", json!({})).failure();
            gateway.assert_echoes("demo");
        }
    };
    reconnect(&mut gateway, 2);
    #[cfg(target_os = "linux")]
    wait_until("the watch on the config", || process::watches_files(gateway.pid()));
    #[cfg(target_os = "linux")]
    let (children, descriptors) =
        (process::children(gateway.pid()), process::open_descriptors(gateway.pid()));
    reconnect(&mut gateway, 48);

    let ledger = home.ledger("demo");
    assert_eq!(ledger.survivors(), ledger.starts()[50..]);
    assert_eq!(ledger.starts().len(), 51);
    #[cfg(target_os = "linux")]
    {
        wait_until("as few children as before, and no zombies", || {
            let now = process::children(gateway.pid());
            now.len() <= children.len() && now.into_iter().all(process::is_alive)
        });

        wait_until("as few descriptors as before", || {
            process::open_descriptors(gateway.pid()) <= descriptors
        });
    }
}

#[test]
fn a_server_that_never_shakes_hands_is_ended_so_the_next_gets_its_lock() {
    let home = Home::new();
    let gate = home.gate("handshake");
    let entry = home.server("demo").quirk(lock(&home)).quirk(format!("hold:initialize={gate}"));
    let entry = entry.set("connect_timeout", "250ms").tune("parked_retry", "50ms");
    home.configure_with([entry], json!({"startup_wait": "10ms"}));
    let mut gateway = Gateway::start(&home);
    let ledger = home.ledger("demo");
    wait_until("a second attempt", || ledger.starts().len() > 1);
    assert!(!process::is_alive(ledger.starts()[0]));

    gate.open();
    gateway.wait_for_tool("demo__echo");
    gateway.assert_echoes("demo");
    assert!(ledger.of_kind("lock_busy").is_empty());
    assert!(ledger.received("notifications/cancelled").is_empty(), "`initialize` may not be cancelled");
}

#[test]
fn closing_stdin_ends_a_stubborn_tree_before_the_gateway_exits() {
    let home = Home::new();
    Gateway::serving(&home, [stubborn(&home)]).close();
    assert_eq!(home.ledger("demo").survivors(), [0; 0]);
}

#[test]
fn a_signal_to_stop_closes_the_servers_in_good_order() {
    for signal in [Signal::TERM, Signal::INT] {
        let home = Home::new();
        let mut gateway = Gateway::serving(&home, [home.server("demo").quirk("linger=50")]);
        process::signal(gateway.pid(), signal);
        gateway.wait();
        assert_eq!(home.ledger("demo").of_kind("exit").len(), 1, "{signal:?}");
    }
}

#[test]
fn a_stubborn_tree_ends_when_the_gateway_is_killed() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [stubborn(&home)]);
    assert_eq!(home.ledger("demo").survivors().len(), 2);
    process::kill(gateway.pid());
    wait_for_no_survivors(&home);
}

#[test]
fn servers_end_when_the_gateways_whole_group_is_killed() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("demo").quirk("linger=120000")]);
    assert_eq!(home.ledger("demo").survivors().len(), 1);
    process::signal_group(gateway.pid(), Signal::KILL);
    wait_for_no_survivors(&home);
}

/// Linux sends that signal when the spawning thread retires, which would kill an idle server.
#[cfg(target_os = "linux")]
#[test]
fn no_parent_death_signal_is_set() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let surroundings = gateway.call("demo__env", json!({})).text_as_json();
    assert_eq!(surroundings.get("parent_death_signal"), Some(&json!(null)));
}

#[test]
fn a_container_is_stopped_through_its_stdin_and_given_time() {
    let home = Home::new();
    Gateway::serving(&home, [home.server("demo").quirks(&["wrapper=container", "linger=200"])]).close();
    let ledger = home.ledger("demo");
    let exits: Vec<_> = ledger.of_kind("exit").iter().map(|event| event.pid).collect();
    assert_eq!(exits, [ledger.starts()[0], ledger.of_kind("wrapper")[0].pid]);
}

#[test]
fn a_dead_launcher_is_noticed_although_its_child_holds_the_pipe() {
    let home = Home::new();
    let entry = home.server("demo").quirks(&["wrapper=launcher", "linger=120000"]);
    let mut gateway = Gateway::serving(&home, [entry]);
    let ledger = home.ledger("demo");
    let call = gateway.begin_call("demo__hang", json!({}));
    ledger.wait_for_runs("hang", 1);

    process::kill(ledger.of_kind("wrapper")[0].pid);
    gateway.reply(&call).assert_failed("outcome_unknown", &["demo"]);
    assert_eq!(gateway.server_pid("demo"), ledger.starts()[1]);
    assert!(!process::is_alive(ledger.starts()[0]));
}

#[test]
fn one_off_commands_leave_no_server_behind() {
    let home = Home::new();
    home.configure([home.server("demo").quirks(&["wrapper=launcher", "linger=50"])]);
    for args in [&["test"][..], &["tools"], &["call", "demo.pid"]] {
        cli::run(&home, args).exits(0);
        assert_eq!(home.ledger("demo").survivors(), [0; 0], "{args:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_server_outlives_a_kill_in_the_middle_of_its_spawn() {
    let home = Home::new();
    let sleeper = |n| Entry::new(&format!("s{n}"), json!({"command": "sleep", "args": ["100"]}));
    home.configure((0..40).map(sleeper));
    let folder = home.scratch().canonicalize().unwrap();
    for turn in 0..10 {
        let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Legacy);
        gateway.begin("initialize", json!({"protocolVersion": LEGACY, "capabilities": {}}));
        // With no pause, since the spawns take only milliseconds in all.
        while process::children(gateway.pid()).len() < 3 + turn {
            assert!(process::is_alive(gateway.pid()));
        }
        process::kill(gateway.pid());
    }
    wait_until("the servers to end", || process::working_in(&folder).is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn the_watchdog_does_not_bear_our_name_and_is_replaced_if_it_is_killed() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [stubborn(&home)]);
    let servers = home.ledger("demo").survivors();
    let watchdog = |old| {
        let is_new = |pid: &u32| *pid != old && !servers.contains(pid);
        let is_shell =
            |pid: &u32| process::command_line(*pid).is_some_and(|line| line.starts_with("/bin/sh"));
        wait_for("a watchdog", || process::children(gateway.pid()).into_iter().filter(is_new).find(is_shell))
    };
    let first = watchdog(0);
    let line = process::command_line(first).unwrap();
    assert!(!line.contains("hermes") && !line.contains("mcp"), "{line}");
    process::kill(first);
    watchdog(first);
    // A spawn waits until the new watchdog has been given the list.
    home.configure([stubborn(&home), home.server("other")]);
    wait_until("another server", || !home.ledger("other").starts().is_empty());
    process::kill(gateway.pid());
    wait_for_no_survivors(&home);
}

#[cfg(target_os = "linux")]
#[test]
fn a_low_soft_limit_is_raised_and_an_inherited_descriptor_reaches_no_server() {
    let (home, names) = (Home::new(), Vec::from_iter((0..20).map(|n| format!("s{n}"))));
    home.configure(names.iter().map(|name| home.server(name)));
    let (plain, mut limited) = (cli::command(&home, &["run"]), std::process::Command::new("/bin/sh"));
    limited.args(["-c", r#"ulimit -Sn 40 && exec "$@" 7>private"#, "sh", cli::BINARY, "run"]);
    limited
        .current_dir(home.scratch())
        .env_clear()
        .envs(plain.get_envs().filter_map(|(name, it)| Some((name, it?))));
    let mut gateway = Gateway::connect(&mut limited, Era::Legacy);
    let holds_it =
        |pid: u32| std::fs::read_link(format!("/proc/{pid}/fd/7")).is_ok_and(|it| it.ends_with("private"));
    assert!(holds_it(gateway.pid()));
    assert!(!names.iter().any(|name| holds_it(gateway.server_pid(name))));
}

/// A server whose tool `quit` runs these shell commands, and exits.
fn quitting(home: &Home, commands: &str) -> Gateway {
    const GREETING: &str = r#"
        reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}' "$1" "$2"; }
        read -r _; reply 1 '{"capabilities":{"tools":{}}}'; echo
        read -r _; read -r _; reply 2 '{"tools":[{"name":"quit"}]}'; echo
        read -r _;"#;
    let script = home.scratch().join("server.sh");
    std::fs::write(&script, format!("{GREETING} {commands}")).unwrap();
    Gateway::serving(home, [Entry::new("demo", json!({"command": "sh", "args": [script]}))])
}

#[test]
fn a_last_reply_needs_no_newline_even_while_a_child_holds_the_pipe() {
    let home = Home::new();
    let mut gateway = quitting(&home, r#"sleep 100 & reply 3 '{"content":[{"type":"text","text":"done"}]}'"#);
    assert_eq!(gateway.call("demo__quit", json!({})).text(), "done");
    gateway.close();
}

#[test]
fn a_reply_that_a_crash_cuts_short_is_no_answer() {
    let home = Home::new();
    let mut gateway = quitting(&home, r#"reply 3 '{"content":[{"type":"te'; exit 7"#);
    gateway.call("demo__quit", json!({})).assert_failed("outcome_unknown", &["status 7"]);
}

#[test]
fn a_lock_on_the_pins_stops_no_restart() {
    let (home, names) = (Home::new(), Vec::from_iter((0..12).map(|n| format!("p{n}"))));
    let pinned = || names.iter().map(|name| home.server(name).set("pin_tools", true));
    let mut gateway = Gateway::serving(&home, pinned().chain([home.server("demo")]));
    let pins = home.path().join("mcp-pins");
    let lock = std::fs::File::open(&pins).unwrap();
    lock.lock().unwrap();
    // Without their pins they cannot go on before they have the lock. The first keeps its own.
    names.iter().skip(1).for_each(|name| std::fs::remove_file(pins.join(format!("{name}.json"))).unwrap());
    names.iter().for_each(|name| process::kill(gateway.server_pid(name)));
    wait_until("their listings", || {
        names.iter().all(|name| home.ledger(name).received("tools/list").len() == 2)
    });
    process::kill(gateway.server_pid("demo"));
    gateway.assert_echoes("demo");
    gateway.assert_echoes("p0");
    drop(lock);
    names.iter().for_each(|name| gateway.assert_echoes(name));
}
