//! The commands that ask for a sandbox or tell of one, and machines that cannot enforce it.

use serde_json::{Value, json};

use crate::support::wait_until;
use crate::user::*;

#[test]
fn run_confines_a_command_also_in_the_daemon() {
    let user = User::on(THIS);
    user.configure(user.entry(json!(false)));
    let (note, key) =
        (json!(["read", user.write("notes/a", "note")]), [json!(["read", user.path(".ssh/key")])]);
    let run = |flags: &[&str]| {
        Session::open(user.hermes(&[&["run"], flags, &["--", PYTHON, "server.py"]].concat()))
    };
    for shared in [&[][..], &["--shared"]] {
        let mut free = run(shared);
        free.assert_can(&key);
        let mut confined = run(&[shared, &["--sandbox", "--allow-read", "notes"]].concat());
        confined.assert_cannot(&key);
        assert_eq!(confined.attempt(note.clone()), "note");
    }
    assert_has(&user.run(&["run", "--sandbox"], false), &["only for `-- COMMAND`"]);
}

#[test]
fn add_saves_the_grants_that_it_has_tested() {
    let user = User::on(THIS);
    user.write("notes/a", "");
    let server = ["--", PYTHON, &user.path("server.py")];
    let add = |words: &[&str], succeeds| user.run(&[&["add"], words, &server].concat(), succeeds);
    add(&["a", "--sandbox"], true);
    add(&["b", "--allow-write", "notes", "--allow-net", "API.example.test"], true);
    assert_has(&add(&["c", "--allow-read", "absent"], false), &["does not exist"]);
    assert_has(&add(&["c", "--allow-net", "https://a.test"], false), &["no scheme or path"]);
    assert_has(&user.run(&["add", "c", "--sandbox", "http://127.0.0.1:1"], false), &["a command"]);

    let config: Value =
        serde_yaml::from_str(&std::fs::read_to_string(user.path(".hermes/config.yaml")).unwrap()).unwrap();
    assert_eq!(
        ["a", "b", "c"].map(|name| config["mcp_servers"][name]["sandbox"].clone()),
        [json!(true), json!({"write": [user.path("notes")], "network": ["api.example.test"]}), Value::Null]
    );
}

#[test]
fn a_reload_confines_a_running_server_and_status_shows_it() {
    let user = User::on(THIS);
    let mut session = user.start(json!(false));
    let key = json!(["read", user.path(".ssh/key")]);
    assert_eq!(session.attempt(key.clone()), "secret");
    assert!(!user.run(&["status"], true).contains("sandbox"));

    user.configure(user.entry(json!({"network": false})));
    wait_until("the server to be confined", || session.attempt(key.clone()) == "failed: EACCES");
    assert_has(&user.run(&["status"], true), &["s: confined to a sandbox: none of your files; no network"]);
    assert_has(
        &user.run(&["doctor"], true),
        &["can enforce files, processes", "lists of hosts", "s: confined"],
    );
}

#[test]
fn without_landlock_it_is_blocked_and_never_started() {
    let user = User::on(Machine { landlock: Some(0), ..THIS });
    let started = user.path("started");
    user.configure(json!({"command": "touch", "args": [started], "sandbox": true}));
    assert_has(&user.run(&["test", "s"], false), &["cannot be enforced", "no Landlock", "use Linux 5.15"]);
    assert_has(&user.run(&["run", "--sandbox", "--", "touch", &started], false), &["no Landlock"]);
    assert_has(&user.run(&["doctor"], false), &["no sandbox is possible here"]);
    assert!(!std::fs::exists(started).unwrap());
}

#[test]
fn without_a_broker_a_list_is_blocked_and_the_gap_is_told() {
    let user = User::on(WITHOUT_BROKER);
    user.configure(user.entry(json!({"network": ["a.test"]})));
    assert_has(
        &user.run(&["test", "s"], false),
        &["no list of hosts holds here", "set `network` to true or false"],
    );

    let mut session = user.start(json!(true));
    session.assert_can(&[json!(["chmod", user.path(".ssh/key")])]);
    let gap = "can change the mode and times of your files";
    assert_has(&user.run(&["status"], true), &[gap]);
    assert_has(
        &user.run(&["doctor"], true),
        &[gap, "warning a sandbox can", "cannot signal its own children"],
    );
}

#[test]
fn a_descriptor_that_the_gateway_inherited_does_not_reach_the_server() {
    let user = User::on(Machine { landlock: Some(1), ..THIS });
    user.configure(user.entry(json!(true)));
    let mut shell = user.command("sh");
    shell.args(["-c", "exec \"$0\" run --server s 9<.ssh/key", env!("CARGO_BIN_EXE_hermes-mcp")]);
    assert_eq!(Session::open(shell).attempt(json!(["descriptor", 9])), "failed: EBADF");
}
