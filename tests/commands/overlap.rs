//! Commands that change the same files at once.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::cli::{self, Running};
use crate::support::{Home, fixture, wait_until};

fn spawn(command: &mut Command) -> Running {
    Running::spawn(command.stdout(Stdio::null()).stderr(Stdio::null()))
}

/// Runs an `add` for each name. All have read the files before any writes them.
fn add_at_once(home: &Home, names: &[&str]) -> Vec<bool> {
    let (gate, fixture) = (home.gate("handshake"), fixture());
    let begin = |(number, name): (usize, &&str)| {
        let mut command =
            cli::command(home, &["add", name, "-e", &format!("API_KEY=the-secret-of-{number}"), "--"]);
        let ledger = home.scratch().join("ledgers/all");
        let quirks = [
            format!("name={number}"),
            format!("ledger={}", ledger.display()),
            format!("hold:initialize={gate}"),
        ];
        spawn(command.arg(&fixture).args(quirks))
    };
    let adds: Vec<_> = names.iter().enumerate().map(begin).collect();
    wait_until("all trials", || home.ledger("all").starts().len() == names.len());
    gate.open();
    adds.into_iter().map(|mut add| add.wait().success()).collect()
}

fn key_of(home: &Home, server: &str) -> Value {
    let said = cli::run(home, &["call", &format!("{server}.env")]).exits(0).json();
    said["variables"]["API_KEY"].clone()
}

#[test]
fn servers_whose_variables_would_share_a_name_each_keep_their_own_key() {
    let (home, names) = (Home::new(), ["my-db", "my_db", "My-Db", "other"]);
    assert_eq!(add_at_once(&home, &names), [true; 4]);
    for (number, name) in names.iter().enumerate() {
        assert_eq!(key_of(&home, name), format!("the-secret-of-{number}"));
    }
}

#[test]
fn of_two_servers_with_one_name_one_is_saved_with_its_own_key() {
    let home = Home::new();
    let saved = add_at_once(&home, &["db", "db"]);
    assert_ne!(saved[0], saved[1]);
    assert_eq!(key_of(&home, "db"), format!("the-secret-of-{}", usize::from(saved[1])));
}

#[test]
fn overlapping_wraps_leave_one_backup_that_takes_it_all_back() {
    let home = Home::new();
    let (gate, file) = (home.gate("handshake"), home.scratch().join(".cursor/mcp.json"));
    let entry = home.server("demo").quirk(format!("hold:initialize={gate}")).value;
    let before =
        json!({"mcpServers": {"demo": {"command": entry["command"], "args": entry["args"]}}}).to_string();
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, &before).unwrap();
    let wraps = [(); 3].map(|()| spawn(&mut cli::command(&home, &["wrap", "cursor", "--yes"])));
    wait_until("all trials", || home.ledger("demo").starts().len() == 3);
    gate.open();
    assert_eq!(wraps.map(|mut wrap| usize::from(wrap.wait().success())).iter().sum::<usize>(), 1);
    cli::run(&home, &["wrap", "cursor", "--undo"]).exits(0);
    assert_eq!(fs::read_to_string(&file).unwrap(), before);
}
