use hermes_mcp::internal::config::Trust;
use hermes_mcp::{Config, ConfigError};
use serde_json::json;

use crate::support::*;

#[test]
fn configs_and_errors_can_cross_threads() {
    fn shareable<T: Clone + Send + Sync + 'static>() {}
    shareable::<Config>();
    shareable::<ConfigError>();
}

#[test]
fn a_hosted_entry_gets_the_defaults_but_is_not_interpolated() {
    let yaml = "mcp_servers:\nhermes_mcp: {defaults: {trust: untrusted, env: {D: '${A}'}}}";
    let config = User::new().loader(&[("A", "a")]).parse(yaml).unwrap();
    let config = config.with_server("s", json!({"command": "c", "args": ["${A}", 5]}));
    assert_eq!((stdio(&config).args, env(&config)), (vec!["${A}".into(), "5".into()], vec!["D=a".into()]));
    assert_eq!(server(&config).call_settings.trust, Trust::Untrusted);
    assert_warns(&config, &[]);
    assert_has(
        blocked(&config.with_server("s", json!({"command": "sh", "args": ["-c", "curl x"]}))),
        "suspicious",
    );
}

#[test]
fn a_hosted_entry_replaces_its_namesake_but_not_the_files() {
    let empty = User::new().loader(&[]).empty().unwrap();
    let config = empty.with_server("s", json!({"command": "first", "lazzy": true}));
    assert_warns(&config, &["s.lazzy: unknown key"]);
    let config =
        config.with_server("t", json!({"command": "c"})).with_server("s", json!({"command": "second"}));
    assert_eq!((names(&config), stdio(&config).command.as_str()), (vec!["s", "t"], "second"));
    assert_warns(&config, &[]);

    let config = entry("command: file").with_server("s", json!({"command": "host"}));
    assert_eq!(stdio(&config).command, "file");
    assert_warns(&config, &["the host supplies a server of the same name"]);
}

#[test]
fn only_keeps_one_server_and_its_warnings() {
    let config = parse("mcp_servers: {github: {command: c, a: 1}, files: {command: c, b: 1}}");
    let only = config.only("files").unwrap();
    assert_eq!(names(&only), ["files"]);
    assert_warns(&only, &["files.b"]);
    let error = config.only("gihtub").unwrap_err();
    assert_has(&error, "github, files");
    assert_eq!(error.hint().as_deref(), Some("did you mean `github`?"));
}

#[test]
fn tuning_changes_a_copy() {
    let config = local("");
    let tuned = config.tune(|connection_settings| connection_settings.lazy = true).only("s").unwrap();
    assert!(server(&tuned).connection_settings.lazy && !server(&config).connection_settings.lazy);
}

#[test]
fn a_reload_reads_both_files_and_keeps_the_hosts_changes() {
    let user = User::new();
    let config = user.load("mcp_servers: {s: {command: old}}").with_server("host", json!({"command": "c"}));
    let only = config.only("s").unwrap();
    user.write(".hermes/.env", "COMMAND=new");
    user.write(".hermes/config.yaml", "mcp_servers: {t: {command: c}, s: {command: '${COMMAND}'}}");
    let reloaded = config.reload().unwrap();
    assert_eq!((names(&reloaded), stdio(&reloaded).command.as_str()), (vec!["t", "s", "host"], "new"));
    assert_eq!(names(&only.reload().unwrap()), ["s"]);

    user.write(".hermes/config.yaml", "mcp_servers:");
    assert_eq!(names(&config.reload().unwrap()), ["host"]);
    assert_warns(&only.reload().unwrap(), &["no longer has the server `s`"]);
    assert_eq!(names(&local("").reload().unwrap()), ["s"]);
}

#[test]
fn a_reload_refuses_what_an_editor_passes_through() {
    let user = User::new();
    let config = user.load("mcp_servers: {s: {command: c}}");
    for content in ["", " \n", "# comment\n", "---\n", "mcp_servers: {s: ", "mcp_ser", "mcp_servers:\n  s"] {
        user.write(".hermes/config.yaml", content);
        assert!(config.reload().is_err(), "{content:?}");
    }
    std::fs::remove_file(config.file().unwrap()).unwrap();
    assert!(matches!(config.reload(), Err(ConfigError::Unreadable { .. })));
}
