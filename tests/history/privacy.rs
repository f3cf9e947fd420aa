//! What is kept of arguments and results, and who can read it.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;

use super::*;
use crate::support::fixture;

const SECRET: &str = "pä\"ss-7zq94We2";

#[test]
fn by_default_no_argument_or_result_is_stored_and_the_files_are_private() {
    let home = home_with(json!({}));
    let mut gateway = Gateway::start(&home);
    for tool in ["echo", "fail", "reject", "stderr", "crash"] {
        gateway.call(&format!("demo__{tool}"), json!({"text": "my-own-words", "code": 1}));
    }
    wait_for_calls(&home, 5);
    // An open connection keeps the journal's files there.
    let connection = database(&home);
    connection.query_row("SELECT count(*) FROM calls", [], |_| Ok(())).unwrap();
    assert!(folder(&home).join("history.db-wal").exists());
    for path in fs::read_dir(folder(&home)).unwrap().map(|file| file.unwrap().path()).chain([folder(&home)]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    drop(connection);
    gateway.close();
    let stored = stored_text(&home);
    assert!(stored.contains("outcome_unknown") && !stored.contains("my-own-words"));
}

#[test]
fn full_keeps_both_with_secrets_masked_and_large_ones_cut() {
    let home = Home::new();
    let other = home.server("other").set("env", json!({"API_TOKEN": SECRET}));
    home.configure_with([home.server("demo"), other], json!({"history": "full"}));
    let mut gateway = Gateway::start(&home);
    let arguments = json!({"text": format!("a {SECRET} b ghp_0123abcd"), "map": {"password": "hunter2", "token": ["hunter2"], "n": 1}});
    gateway.call("demo__arguments", arguments);
    gateway.call("demo__echo", json!({"text": format!("{SECRET} ").repeat(50_000)}));
    gateway.call("demo__reject", json!({"code": 1, "text": format!("bad {SECRET}")}));
    gateway.close();

    let show = |id| cli::run(&home, &["history", "show", id, "--json"]).exits(0).json();
    let masked = json!({"text": "a [REDACTED] b [REDACTED]", "map": {"password": "[REDACTED]", "token": "[REDACTED]", "n": 1}});
    assert_eq!(show("1")["arguments"], masked);
    assert!(show("1")["result"]["content"][0]["text"].as_str().unwrap().contains("a [REDACTED] b"));
    for part in ["arguments", "result"] {
        let cut = show("2")[part].as_str().unwrap().to_owned();
        assert!(cut.len() < 33_000 && cut.ends_with("[cut]"), "{}", cut.len());
    }
    assert!(show("3")["error"].as_str().unwrap().contains("bad [REDACTED]"));
    let stored = stored_text(&home);
    assert!(["7zq9", "0123abcd", "hunter2"].iter().all(|secret| !stored.contains(secret)));

    cli::run(&home, &["history", "clear"]).exits(0);
    assert!(history(&home, &[]).is_empty() && !stored_text(&home).contains("REDACTED"));
}

#[test]
fn off_in_the_homes_file_holds_for_every_kind_of_gateway() {
    let (home, server) = (Home::new(), fixture().display().to_string());
    let project = home.scratch().join("project.yaml");
    fs::write(&project, json!({"mcp_servers": {"demo": {"command": server}}}).to_string()).unwrap();
    for text in ["hermes_mcp: {history: off}", "hermes_mcp: {history: off}\n]broken"] {
        home.save(text);
        let kinds: [&[_]; 3] = [
            &["--", &server],
            &["--client", "codex", "--wrapped", "theirs", "--", &server],
            &["--config", project.to_str().unwrap(), "--server", "demo"],
        ];
        for flags in kinds {
            let mut gateway = client(&home, "agent", Era::Legacy, flags);
            gateway.call("echo", json!({"text": "hi"})).text();
            gateway.close();
            assert!(!folder(&home).exists(), "{text} {flags:?}");
        }
    }
}

#[test]
fn the_mode_follows_a_reload() {
    let home = home_with(json!({"history": false}));
    cli::assert_mentions(&cli::run(&home, &["history"]).exits(0).stderr, &["is `off`"]);
    let mut gateway = Gateway::start(&home);
    gateway.call("demo__pid", json!({}));
    home.configure([home.server("demo")]);
    cli::run(&home, &["reload"]).exits(0);
    gateway.assert_echoes("demo");
    gateway.close();
    assert_eq!(column(&history(&home, &[]), "tool"), json!(["echo"]));
}
