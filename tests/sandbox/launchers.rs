//! The step in which a launcher fetches its package. `tests/interop/sandbox` has the real launchers.

use serde_json::{Value, json};

use crate::site;
use crate::user::*;

/// An `npx` that notes in its home what it could reach while it fetched, and otherwise is the test server.
const NPX: &str = r#"#!/usr/bin/python3
import os, socket, sys
if sys.argv[-1] == "true":
    settings = open(os.environ["npm_config_userconfig"]).read()
    socket.create_connection(("127.0.0.1", int(settings.split(":")[2].split()[0])))
    with open(os.path.expanduser("~/fetches"), "a") as notes:
        print(*sys.argv[1:], os.environ.get("API_KEY"), os.path.exists("GRANT") and not os.system("cat GRANT"), file=notes)
        print(*settings.split()[1:], file=notes)
    sys.exit()
"#;

fn with_registry(port: u16) -> (User, impl Fn(Value) -> Value) {
    let user = User::on(THIS);
    let grant = user.write("notes/a", "");
    let npx = user.write_program("bin/npx", &[&NPX.replace("GRANT", &grant), SERVER].concat());
    let tokens = format!("//127.0.0.1:{port}/:_authToken=own\n//registry.npmjs.org/:_authToken=publish");
    user.write(".npmrc", &format!("registry=http://127.0.0.1:{port}\n{tokens}\n"));
    let entry = move |network| {
        let sandbox = json!({"read": "~/notes", "network": network});
        json!({"command": npx, "args": ["-y", "pkg@1", "own"], "env": {"API_KEY": "k"}, "sandbox": sandbox})
    };
    (user, entry)
}

#[test]
fn the_launcher_has_the_registry_and_its_token_and_the_server_has_neither() {
    let port = site::serve(("127.0.0.1", 0));
    for network in [json!(false), json!(["api.example.test"]), json!(true)] {
        let (user, entry) = with_registry(port);
        // The second start fetches nothing.
        for _ in 0..2 {
            let mut confined = user.start_entry(entry(network.clone()));
            assert_eq!(
                confined.attempt(json!(["read", "fetches"])),
                format!("-y --package=pkg@1 -- true None False\n//127.0.0.1:{port}/:_authToken=own\n")
            );
            assert_eq!(confined.attempt(json!(["variable", "npm_config_offline"])), "true");
            let settings = confined.attempt(json!(["variable", "npm_config_userconfig"]));
            assert_eq!(
                confined.attempt(json!(["read", settings])),
                format!("registry=http://127.0.0.1:{port}\n")
            );
            let with_token = settings.replace("/npmrc", "/fetch-npmrc");
            confined.assert_cannot(&[json!(["read", user.path(".npmrc")]), json!(["read", with_token])]);
            if network != true {
                confined.assert_cannot(&[json!(["connect", "127.0.0.1", port])]);
            }
        }
    }
}

#[test]
fn a_fetch_that_fails_is_quoted() {
    let user = User::on(THIS);
    let npx = user.write_program("bin/npx", "#!/bin/sh\necho \"no luck with $1\" >&2; exit 1");
    user.configure(json!({"command": npx, "args": ["pkg"], "sandbox": {"network": false}}));
    assert_has(&user.run(&["test", "s"], false), &["could not be fetched", "no luck with --package=pkg"]);
}
