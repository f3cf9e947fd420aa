//! The history, as real gateways write it and the commands show it.

#![cfg(unix)]

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod cli;
#[path = "../e2e/gateway.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod gateway;
#[path = "../e2e/reply.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod reply;
#[path = "../support/mod.rs"]
mod support;

mod faults;
mod limits;
mod privacy;
mod recording;
mod stats;

use std::path::PathBuf;

use gateway::{Era, Gateway};
use rusqlite::Connection;
use serde_json::{Value, json};
use support::{Home, wait_for};

/// A home with the server `demo`, and these settings.
fn home_with(settings: Value) -> Home {
    let home = Home::new();
    home.configure_with([home.server("demo")], settings);
    home
}

fn client(home: &Home, name: &'static str, era: Era, flags: &[&str]) -> Gateway {
    let mut gateway = Gateway::spawn(&mut cli::command(home, &[&["run"], flags].concat()), era);
    gateway.greet_as(name, json!({}));
    gateway
}

/// One gateway's whole life, with this many calls.
fn echo_and_leave(home: &Home, count: usize) {
    let mut gateway = Gateway::start(home);
    (0..count).for_each(|_| gateway.assert_echoes("demo"));
    gateway.close();
}

fn history(home: &Home, flags: &[&str]) -> Vec<Value> {
    let shown = cli::run(home, &[&["history", "--json"], flags].concat()).exits(0);
    shown.json().as_array().unwrap().clone()
}

fn wait_for_calls(home: &Home, count: usize) -> Vec<Value> {
    wait_for("the records", || Some(history(home, &["-n", "100000"])).filter(|calls| calls.len() >= count))
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

fn folder(home: &Home) -> PathBuf {
    home.path().join("mcp-history")
}

fn database(home: &Home) -> Connection {
    Connection::open(folder(home).join("history.db")).unwrap()
}

/// Every byte of the history, with its journal.
fn stored_text(home: &Home) -> String {
    let files =
        std::fs::read_dir(folder(home)).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into()
}
