//! What only another process can see of a host. Each test runs itself again, as that host.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, thread};

use hermes_mcp::{BlockingHub, Hub};
use serde_json::json;

use crate::load;
use crate::support::{Entry, Home, wait_until};

const HOME: &str = "HUB_TEST_HOST_HOME";

fn host(home: &Home) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    command.args([&test, "--exact", "--nocapture"]).env(HOME, home.path());
    command
}

fn hub_if_host() -> Option<BlockingHub> {
    let config = load(Path::new(&env::var_os(HOME)?));
    Some(Hub::builder(config).start().unwrap().blocking())
}

#[test]
fn no_server_outlives_a_host_that_is_killed() {
    if let Some(hub) = hub_if_host() {
        hub.ready();
        hub.call("mcp__plain__echo", json!({})).unwrap();
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    let home = Home::new();
    let stubborn = |name| home.server(name).quirks(&["linger=600000", "ignore_term"]);
    home.configure([
        home.server("plain"),
        stubborn("stubborn"),
        stubborn("wrapped").quirk("wrapper=launcher"),
    ]);
    let mut host = host(&home).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    home.ledger("plain").wait_for_runs("echo", 1);
    let survivors = || ["plain", "stubborn", "wrapped"].map(|name| home.ledger(name).survivors().len());
    assert_eq!(survivors(), [1, 1, 2]);

    host.kill().unwrap();
    host.wait().unwrap();
    wait_until("the end of every server", || survivors() == [0; 3]);
}

#[test]
fn the_library_prints_nothing_and_leaves_the_environment_alone() {
    if env::var_os(HOME).is_some() {
        let environment = Vec::from_iter(env::vars_os());
        print!("<host>");
        let hub = hub_if_host().unwrap();
        hub.ready();
        hub.call("mcp__noisy__stderr", json!({"text": "noise"})).unwrap();
        hub.call("mcp__noisy__crash", json!({})).unwrap_err();
        hub.wait(Hub::probe).unwrap();
        hub.shutdown();
        print!("</host>");
        return assert_eq!(Vec::from_iter(env::vars_os()), environment);
    }
    let home = Home::new();
    std::fs::write(home.path().join(".env"), "FROM_FILE=1\n").unwrap();
    home.configure([
        home.server("noisy").quirks(&["stderr=hello", "frame=junk%0A$MESSAGE%0A"]).set("timeuot", 3),
        home.server("down").quirk("exit=1"),
        Entry::new("blocked", json!({})),
    ]);
    let output = host(&home).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(String::from_utf8_lossy(&output.stdout).contains("<host></host>"), "{output:?}");
    assert!(output.status.success());
}
