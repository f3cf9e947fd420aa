//! A history that cannot be written costs no call, and its losses are shown.

use std::fs;
use std::process::Command;

use super::*;
use crate::support::wait_until;

fn losses(home: &Home) -> String {
    let stderr = cli::run(home, &["stats"]).stderr;
    stderr.lines().filter(|line| line.contains("dropped")).collect()
}

#[test]
fn records_wait_for_a_locked_database() {
    let home = home_with(json!({}));
    let mut gateway = Gateway::start(&home);
    gateway.assert_echoes("demo");
    wait_for_calls(&home, 1);
    let rival = database(&home);
    rival.execute_batch("BEGIN EXCLUSIVE").unwrap();
    (0..20).for_each(|_| gateway.assert_echoes("demo"));
    wait_until("the count", || {
        losses(&home).contains("20 records, because another program kept the database locked")
    });
    drop(rival);
    assert_eq!(wait_for_calls(&home, 21).len(), 21);
    wait_until("the count to go", || losses(&home).is_empty());
}

#[test]
fn what_outgrows_the_queue_is_counted_exactly() {
    let home = home_with(json!({"history": "full"}));
    let mut gateway = Gateway::start(&home);
    gateway.assert_echoes("demo");
    wait_for_calls(&home, 1);
    let rival = database(&home);
    rival.execute_batch("BEGIN EXCLUSIVE").unwrap();
    (0..200).for_each(|_| _ = gateway.call("demo__echo", json!({"text": "x".repeat(40_000)})).text());
    drop(rival);
    wait_until("each call to be kept or counted", || {
        let kept = history(&home, &["-n", "1000"]).len();
        (2..201).contains(&kept) && losses(&home).contains(&format!(" {} records", 201 - kept))
    });
    cli::run(&home, &["history", "clear"]).exits(0);
    assert_eq!(losses(&home), "");
}

#[test]
fn a_gateway_ends_though_the_database_stays_locked() {
    let home = home_with(json!({}));
    echo_and_leave(&home, 1);
    let rival = database(&home);
    rival.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let mut gateway = Gateway::start(&home);
    gateway.assert_echoes("demo");
    wait_until("the count", || losses(&home).contains("locked"));
    gateway.close();
    drop(rival);
    assert!(losses(&home).contains("locked") && history(&home, &[]).len() == 1);
}

#[test]
fn a_damaged_database_is_kept_aside_and_begun_anew() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| *bytes = b"not a database".repeat(500),
        |bytes| bytes[4096..].fill(0xAB),
        |bytes| bytes.truncate(5000),
    ];
    for damage in damages {
        let home = home_with(json!({}));
        echo_and_leave(&home, 3);
        let mut bytes = fs::read(folder(&home).join("history.db")).unwrap();
        damage(&mut bytes);
        fs::write(folder(&home).join("history.db"), &bytes).unwrap();
        cli::assert_mentions(
            &cli::run(&home, &["history"]).exits(1).stderr,
            &["history.db", "history clear"],
        );
        echo_and_leave(&home, 2);
        assert_eq!(history(&home, &[]).len(), 2);
        assert!(fs::read(folder(&home).join("damaged.db")).unwrap() == bytes);
    }
}

#[test]
fn a_newer_database_is_left_alone() {
    let home = home_with(json!({}));
    echo_and_leave(&home, 1);
    database(&home).pragma_update(None, "user_version", 2).unwrap();
    echo_and_leave(&home, 1);
    cli::assert_mentions(&cli::run(&home, &["history"]).exits(1).stderr, &["dropped", "version 2"]);
    cli::assert_mentions(&cli::run(&home, &["doctor"]).stdout, &["dropped", "version 2"]);
    assert_eq!(
        database(&home).query_row("SELECT count(*) FROM calls", [], |row| row.get::<_, i64>(0)),
        Ok(1)
    );
}

#[test]
fn a_deleted_history_is_begun_anew() {
    let home = home_with(json!({}));
    let mut gateway = Gateway::start(&home);
    gateway.assert_echoes("demo");
    wait_for_calls(&home, 1);
    fs::remove_dir_all(folder(&home)).unwrap();
    gateway.call("demo__pid", json!({}));
    assert_eq!(column(&wait_for_calls(&home, 1), "tool"), json!(["pid"]));
}

/// A limit on the size of files stands in for the disk.
#[test]
fn a_full_disk_fails_no_call() {
    let home = home_with(json!({"history": "full"}));
    let plain = cli::command(&home, &[]);
    let mut limited = Command::new("/bin/sh");
    limited.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 256; exec "$0" run"#, cli::BINARY]);
    home.configure_with(
        [support::Entry::new("demo", json!({"command": support::fixture()}))],
        json!({"history": "full"}),
    );
    let mut gateway = Gateway::connect(&mut limited, Era::Legacy);
    (0..20).for_each(|_| _ = gateway.call("demo__echo", json!({"text": "x".repeat(30_000)})).text());
    wait_until("the count", || losses(&home).contains("the disk was full"));
    gateway.assert_echoes("demo");
}
