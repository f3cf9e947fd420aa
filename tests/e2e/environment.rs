//! Finding a server's command, what it inherits, and explaining a failed start.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::cli::{self, assert_mentions};
use crate::gateway::{Era, Gateway};
use crate::support::{Entry, Home, fixture};

/// What the fixture sees when the gateway has these variables.
fn surroundings(home: &Home, entry: Entry, variables: &[(&str, &str)]) -> Value {
    home.configure([entry]);
    let mut gateway = Gateway::connect(cli::command(home, &["run"]).envs(variables.to_vec()), Era::Legacy);
    gateway.call("demo__env", json!({})).text_as_json()
}

fn install_fixture_as(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(fixture(), path).unwrap();
}

#[test]
fn system_proxy_and_certificate_variables_are_passed_on() {
    let home = Home::new();
    let variables = [
        ("LANG", "C.UTF-8"),
        ("XDG_CACHE_HOME", "/tmp/cache"),
        ("SystemRoot", r"C:\Windows"),
        ("APPDATA", r"C:\Data"),
        ("HTTPS_PROXY", "http://127.0.0.1:9"),
        ("http_proxy", "http://127.0.0.1:9"),
        ("NO_PROXY", "localhost"),
        ("NODE_EXTRA_CA_CERTS", "/tmp/ca.pem"),
        ("SSL_CERT_FILE", "/tmp/ca.pem"),
        ("REQUESTS_CA_BUNDLE", "/tmp/ca.pem"),
    ];
    let seen = &surroundings(&home, home.server("demo"), &variables)["variables"];
    for (name, value) in variables {
        assert_eq!(seen[name], value, "{name}");
    }
    assert_eq!(seen["HOME"], json!(home.scratch()));
}

#[test]
fn a_server_gets_only_the_secrets_that_its_entry_names() {
    let home = Home::new();
    let env = json!({"TOKEN": "${SOURCE}", "MODE": "${UNSET:-plain}", "PORT": 8080, "LANG": "C"});
    let entry = home.server("demo").set("env", env).set("env_passthrough", json!(["WANTED"]));
    let variables =
        [("CLOUD_SECRET_KEY", "withheld"), ("SOURCE", "given"), ("WANTED", "passed"), ("LANG", "fr")];
    let seen = &surroundings(&home, entry, &variables)["variables"];
    assert!(!seen.to_string().contains("withheld"), "{seen}");
    assert_eq!(seen.get("SOURCE"), None);
    let names = ["TOKEN", "MODE", "PORT", "LANG", "WANTED"];
    assert_eq!(names.map(|name| seen[name].clone()), ["given", "plain", "8080", "C", "passed"]);
}

#[test]
fn a_server_runs_in_its_cwd() {
    let home = Home::new();
    let directory = home.path().canonicalize().unwrap();
    let entry = home.server("demo").set("cwd", json!(directory));
    assert_eq!(surroundings(&home, entry, &[])["directory"], json!(directory));
}

#[test]
fn a_command_is_looked_up_on_the_servers_own_path() {
    let home = Home::new();
    let bin = home.scratch().join("bin");
    install_fixture_as(&bin.join("demo-server"));
    let entry = home.server("demo").set("command", "demo-server").set("env", json!({"PATH": bin}));
    assert_eq!(surroundings(&home, entry, &[])["variables"]["PATH"], json!(bin));
}

#[test]
fn npx_is_found_off_a_desktop_path_and_can_find_the_node_beside_it() {
    for (folder, command) in [("home/node/bin", "npx"), (".local/bin", "npx"), ("nvm/bin", "~/nvm/bin/npx")] {
        let home = Home::new();
        let bin = home.scratch().join(folder);
        install_fixture_as(&bin.join("npx"));
        // A folder with nothing in it keeps a real `npx` out of the test.
        let empty = home.scratch().join("empty").display().to_string();
        let seen = surroundings(&home, home.server("demo").set("command", command), &[("PATH", &empty)]);
        assert_eq!(seen["variables"]["PATH"], format!("{}:{empty}", bin.display()));
    }
}

#[test]
fn a_missing_command_is_named_with_the_path_tried() {
    let home = Home::new();
    home.configure([Entry::new("demo", json!({"command": "no-such-program"}))]);
    let shown = cli::run(&home, &["test"]).exits(3).shown();
    assert_mentions(&shown, &["demo", "missing executable 'no-such-program'", "/usr/bin:/bin"]);
}

#[test]
fn a_file_that_cannot_be_run_is_named() {
    let home = Home::new();
    let file = home.scratch().join("notes.txt");
    fs::write(&file, "not a program").unwrap();
    home.configure([Entry::new("demo", json!({"command": file}))]);
    assert_mentions(&cli::run(&home, &["test"]).exits(3).shown(), &["demo", "notes.txt"]);
}

#[test]
fn an_exit_at_start_is_reported_with_its_status_and_last_words() {
    for last_words in ["stderr=missing API_KEY%0A", "stderr=missing API_KEY"] {
        let home = Home::new();
        home.configure([home.server("demo").quirks(&[last_words, "exit=117"])]);
        assert_mentions(&cli::run(&home, &["test"]).exits(3).shown(), &["demo", "117", "missing API_KEY"]);
        assert_eq!(home.ledger("demo").starts().len(), 1);
    }
}

#[test]
fn secrets_in_last_words_are_masked_wherever_they_are_shown() {
    let home = Home::new();
    // One is known by its shape, the other only from the entry. `%2D` keeps both out of the arguments.
    let secrets = ["sk-abcdefghijklmnopqrstuvwx", "correct-horse-battery"];
    let words = format!("stderr=refused {} and {}%0A", secrets[0], secrets[1]).replace('-', "%2D");
    let entry = home.server("demo").quirk(words).quirk("exit=1").set("env", json!({"API_TOKEN": secrets[1]}));
    let mut gateway = Gateway::serving(&home, [entry]);

    let status = cli::wait_for_state(&home, "demo", "parked").to_string();
    let test = cli::run(&home, &["test"]).exits(3).shown();
    gateway.close();
    let log = cli::run(&home, &["logs", "demo"]).exits(0).shown();
    for shown in [&status, &test, &log] {
        assert_mentions(shown, &["refused", "[REDACTED]"]);
    }
    for shown in [status, test, log, gateway.stderr()] {
        assert!(!secrets.iter().any(|secret| shown.contains(secret)), "{shown}");
    }
}
