use std::path::PathBuf;

use hermes_mcp::internal::config::LINEAGE;
use hermes_mcp::{Config, ConfigError, Loader};
use serde_json::json;

use crate::support::*;

fn home(loader: Loader) -> (PathBuf, String) {
    let config = loader.load().unwrap();
    (config.home().into(), config.profile().into())
}

#[test]
fn the_host_beats_hermes_home_which_beats_the_user_home() {
    let user = User::new();
    let elsewhere = user.path("elsewhere");
    let padded = format!(" {} ", text(&elsewhere));
    assert_eq!(home(user.loader(&[("HERMES_HOME", " ")])), (user.path(".hermes"), "default".into()));
    assert_eq!(home(user.loader(&[("HERMES_HOME", &padded)])), (elsewhere.clone(), "default".into()));
    assert_eq!(
        home(user.loader(&[("HERMES_HOME", "~/.hermes/x")])),
        (user.path(".hermes/x"), "custom".into())
    );
    let given = user.loader(&[("HERMES_HOME", &padded)]).home(user.path("given"));
    assert_eq!(home(given), (user.path("given"), "custom".into()));
    assert!(matches!(Config::loader().environment([("PATH", "/bin")]).load(), Err(ConfigError::NoHome)));
}

#[test]
fn a_profile_is_chosen_by_name_then_hermes_home_then_the_active_file() {
    for root in [".hermes", "srv"] {
        let user = User::new();
        let profile = |name: &str| (user.path(&format!("{root}/profiles/{name}")), name.to_owned());
        for name in ["named", "pointed", "active"] {
            user.write(&format!("{root}/profiles/{name}/config.yaml"), "");
        }
        user.write(&format!("{root}/active_profile"), "active\n");
        let pointed = user.loader(&[("HERMES_HOME", text(&profile("pointed").0))]);
        let at_root = user.loader(&[("HERMES_HOME", text(&user.path(root)))]);

        assert_eq!(home(pointed.clone().profile("named")), profile("named"));
        assert_eq!(home(pointed.clone().profile("default")), (user.path(root), "default".into()));
        assert_eq!(home(pointed), profile("pointed"));
        assert_eq!(home(at_root.clone()), profile("active"));
        assert_eq!(home(at_root.home(user.path(root))), (user.path(root), "default".into()));
    }
}

#[test]
fn a_profile_must_exist_and_have_a_plain_name() {
    let load = |name: &str| User::new().loader(&[]).profile(name).load().unwrap_err();
    assert!(matches!(load("absent"), ConfigError::MissingProfile { .. }));
    for name in ["", "../x", "Work", "-x", &"x".repeat(65)] {
        assert!(matches!(load(name), ConfigError::InvalidProfile { .. }), "{name}");
    }
}

#[test]
fn a_profile_sees_only_its_own_dotenv() {
    let user = User::new();
    user.write(".hermes/.env", "A=root\nB=root");
    user.write(".hermes/profiles/work/.env", "A=work");
    user.write(".hermes/profiles/work/config.yaml", "mcp_servers: {s: {command: c, args: ['${A}', '${B}']}}");
    assert_eq!(stdio(&user.loader(&[]).profile("work").load().unwrap()).args, ["work", "${B}"]);
}

#[test]
fn only_a_named_file_must_exist() {
    let user = User::new();
    let config = user.loader(&[]).load().unwrap();
    assert_eq!(config.file(), Some(&*user.path(".hermes/config.yaml")));
    assert_warns(&config, &[".hermes/config.yaml: there is no such file"]);
    let error = user.loader(&[]).file(user.path("typo.yaml")).load().unwrap_err();
    assert_has(&error, "typo.yaml");
    assert!(error.hint().is_some());
}

#[test]
fn safe_mode_leaves_no_servers_at_all() {
    let user = User::new();
    user.load("mcp_servers: {s: {command: c}}");
    for word in ["1", "TRUE", "yes", "On"] {
        let config = user.loader(&[("HERMES_SAFE_MODE", word)]).load().unwrap();
        let config = config.with_server("host", json!({"command": "c"})).reload().unwrap();
        assert!(config.entries().is_empty());
        assert_warns(&config, &["HERMES_SAFE_MODE"]);
    }
    server(&user.loader(&[("HERMES_SAFE_MODE", "0")]).load().unwrap());
}

#[test]
fn a_descendant_recognises_its_ancestors_file_by_any_path() {
    let user = User::new();
    let (first, second) = (user.write("first.yaml", ""), user.write("second.yaml", ""));
    std::os::unix::fs::symlink(&first, user.path("link.yaml")).unwrap();
    let child_of =
        |parent: &Config| user.loader(&[(LINEAGE, parent.child_environment().lineage.to_str().unwrap())]);

    let grandparent = user.loader(&[]).file(first).load().unwrap();
    let parent = child_of(&grandparent).file(second).load().unwrap();
    assert!(!grandparent.is_served_by_ancestor() && !parent.is_served_by_ancestor());
    assert!(child_of(&parent).file(user.path("link.yaml")).load().unwrap().is_served_by_ancestor());

    let fileless = child_of(&parent).empty().unwrap();
    assert!(!fileless.is_served_by_ancestor());
    assert_eq!(fileless.child_environment().lineage, parent.child_environment().lineage);
}
