//! Which files a confined server can read and change.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::{Value, json};

use crate::user::*;

fn each(names: &[&str], path: &str) -> Vec<Value> {
    names.iter().map(|name| json!([name, path])).collect()
}

#[test]
fn the_users_files_are_closed_unless_granted() {
    for machine in all_machines() {
        let user = User::on(machine);
        let (key, note) = (user.path(".ssh/key"), user.write("notes/a", "note"));
        user.write("notes/inbox/b", "mail");
        let inbox = |name| user.path(&format!("notes/inbox/{name}"));
        symlink(&key, inbox("link")).unwrap();
        let forbidden = [
            each(&["read", "write", "truncate", "truncate_by_opening"], &key),
            each(&["read", "write"], &user.path(".hermes/.env")),
            each(&["read", "write"], &inbox("link")),
            each(&["write", "truncate", "truncate_by_opening"], &note),
            each(&["list"], &user.path("")),
            each(&["list"], &user.path(".hermes")),
            each(&["write"], &user.path(".bashrc")),
            each(&["mkdir"], &user.path("notes/new")),
            vec![json!(["link", note, inbox("hard")]), json!(["rename", key, inbox("moved")])],
            each(&["remove"], &note),
        ]
        .concat();

        let mut confined = user.start(json!({"read": ["~/notes"], "write": ["~/notes/inbox"]}));
        confined.assert_cannot(&forbidden);
        assert_eq!(confined.attempt(json!(["read", note])), "note");
        confined.assert_can(&each(&["write", "read", "chmod", "utime", "remove"], &inbox("new")));
        confined.assert_can(&[json!(["read", "/etc/passwd"]), json!(["write", "/dev/null"])]);
        assert_eq!([&key, &note].map(|file| fs::read_to_string(file).unwrap()), ["secret", "note"]);
        drop(confined);
        user.start(json!(false)).assert_can(&forbidden);
    }
}

#[test]
fn modes_owners_and_times_change_only_where_it_may_write() {
    let changes = ["chmod", "chmod_by_handle", "chown", "utime"];
    for machine in MACHINES {
        let user = User::on(machine);
        let (key, note, own) =
            (user.path(".ssh/key"), user.write("notes/a", "note"), user.write("out/a", "own"));
        symlink(&key, user.path("out/link")).unwrap();
        let paths = [&key, &note, &user.path("out/link"), &user.path("out/../.ssh")];
        let forbidden = [paths.map(|path| each(&changes, path)).concat(), each(&["fchmod"], &note)].concat();
        let state = |file: &str| fs::metadata(file).map(|it| (it.mode() & 0o777, it.mtime())).unwrap();
        let before = state(&key);

        let mut confined = user.start(json!({"read": "~/notes", "write": "~/out"}));
        confined.assert_cannot(&[&forbidden[..], &each(&["xattr"], &key)].concat());
        confined.assert_can(&[each(&["truncate", "fchmod"], &own), each(&changes, &own)].concat());
        assert_eq!((state(&key), state(&own)), (before, (0o751, 2)));
        drop(confined);
        user.start(json!(false)).assert_can(&forbidden);
    }
}

#[test]
fn it_moves_and_links_between_its_own_folders() {
    for machine in MACHINES {
        let user = User::on(machine);
        user.write("out/a/file", "text");
        let mut confined = user.start(json!({"write": "~/out"}));
        assert_eq!(confined.attempt(json!(["cwd"])), confined.attempt(json!(["variable", "HOME"])));
        confined.assert_can(&[
            json!(["mkdir", user.path("out/b")]),
            json!(["rename", user.path("out/a/"), user.path("out/b/c")]),
            json!(["link", user.path("out/b/c/file"), user.path("out/file")]),
            json!(["mkdir", "folder"]),
            json!(["write", "relative"]),
            json!(["rename", "relative", "folder/relative"]),
        ]);
        confined.assert_cannot(&[json!(["rename", user.path("out"), "taken"])]);
        assert_eq!(fs::read_to_string(user.path("out/file")).unwrap(), "text");
    }
}

#[test]
fn its_home_and_temporary_folder_are_kept_and_are_its_own() {
    let user = User::on(THIS);
    let mut first = user.start(json!(true));
    let files = ["HOME", "TMPDIR"].map(|name| first.attempt(json!(["variable", name])) + "/kept");
    first.assert_can(&files.clone().map(|file| json!(["write", file])));
    drop(first);

    let reads = files.map(|file| json!(["read", file]));
    user.start(json!({"network": false})).assert_can(&reads);
    let other = user.write("other/server.py", SERVER);
    user.start_entry(json!({"command": PYTHON, "args": [other], "sandbox": true})).assert_cannot(&reads);
}

#[test]
fn our_home_stays_closed_inside_a_grant() {
    for key in ["read", "write"] {
        let user = User::on(THIS);
        let skill = user.write(".hermes/skills/a", "skill");
        symlink(user.path(".hermes"), user.path("shortcut")).unwrap();
        let mut confined = user.start(json!({key: ["~"]}));
        confined.assert_can(&[json!(["read", user.path(".ssh/key")]), json!(["list", user.path("")])]);
        for path in [".hermes/.env", ".hermes/config.yaml", "shortcut/.env", ".hermes/skills/a"] {
            confined.assert_cannot(&each(&["read", "write", "chmod"], &user.path(path)));
        }
        confined.assert_cannot(&[json!(["rename", user.path(".hermes"), user.path(".ssh/moved")])]);
        drop(confined);

        user.start(json!({key: ["~/.hermes/skills"]})).assert_can(&each(&["read"], &skill));
        user.configure(user.entry(json!({key: ["~/shortcut"]})));
        assert_has(&user.run(&["test", "s"], false), &["holds our config and logins"]);
    }
}

#[test]
fn a_grant_that_is_missing_or_that_the_server_could_have_redirected_stops_the_start() {
    let user = User::on(THIS);
    user.configure(user.entry(json!({"write": ["~/absent"]})));
    assert_has(&user.run(&["test", "s"], false), &[&user.path("absent"), "does not exist", "create it"]);

    user.write("out/a", "");
    symlink(user.path(".ssh"), user.path("out/docs")).unwrap();
    user.configure(user.entry(json!({"write": ["~/out"], "read": ["~/out/docs"]})));
    assert_has(&user.run(&["test", "s"], false), &["a link that the server can change"]);
}

#[test]
fn a_script_has_its_code_but_not_the_files_around_it() {
    let user = User::on(THIS);
    let start = |script: &str| {
        let args = ["-B".into(), user.write(script, SERVER), user.path(".ssh/key")];
        user.start_entry(json!({"command": PYTHON, "args": args, "sandbox": true}))
    };
    let key = json!(["read", user.path(".ssh/key")]);
    start("server.py").assert_cannot(&[key.clone(), json!(["read", user.write("other.py", "")])]);

    user.write("loose/helper.py", "VALUE = 'beside'");
    let mut loose = start("loose/server.py");
    assert_eq!(loose.attempt(json!(["import", "helper"])), "beside");
    loose.assert_cannot(&[key, json!(["read", user.write("loose/diary.txt", "")])]);
    drop(loose);

    let [_, data, dotenv] =
        ["pyproject.toml", "data/a.json", ".env"].map(|it| user.write(&format!("app/{it}"), "x"));
    let mut project = start("app/src/server.py");
    project.assert_can(&each(&["read"], &data));
    project.assert_cannot(&[json!(["read", dotenv]), json!(["write", data])]);
}

#[test]
fn an_interpreter_in_the_users_home_is_found_through_a_first_line() {
    let mut user = User::on(THIS);
    let environment = user.path(".local/share/tools/env");
    assert!(
        user.command(PYTHON).args(["-m", "venv", "--without-pip", &environment]).status().unwrap().success()
    );
    let library = fs::read_dir(format!("{environment}/lib")).unwrap().next().unwrap().unwrap().path();
    fs::write(library.join("site-packages/installed.py"), "VALUE = 'installed'").unwrap();
    let data = user.write(".local/share/tools/data", "secret");
    user.write_program(".local/bin/tool", &format!("#!/usr/bin/env python3\n{SERVER}"));
    user.variables.push(("PATH", format!("{}:{environment}/bin:/usr/bin", user.path(".local/bin"))));

    let mut confined = user.start_entry(json!({"command": "tool", "sandbox": true}));
    assert_eq!(confined.attempt(json!(["import", "installed"])), "installed");
    confined.assert_cannot(&each(&["read"], &data));
}

#[test]
fn a_working_directory_is_kept_but_not_opened_and_every_variable_arrives() {
    let user = User::on(THIS);
    user.write("work/diary", "secret");
    let mut entry = user.entry(json!(true));
    (entry["cwd"], entry["env"]) =
        (json!("~/work"), json!({"odd.name-1": "a b", "XDG_CACHE_HOME": user.path("work")}));
    let mut confined = user.start_entry(entry);
    assert_eq!(confined.attempt(json!(["cwd"])), user.path("work"));
    confined.assert_cannot(&each(&["read"], "diary"));
    assert_eq!(confined.attempt(json!(["variable", "odd.name-1"])), "a b");
    assert_eq!(confined.attempt(json!(["variable", "XDG_CACHE_HOME"])), "unset");
}

#[test]
fn what_it_plants_in_a_writable_folder_opens_nothing_at_its_next_start() {
    let mut user = User::on(THIS);
    let closed = [
        user.path(".ssh/key"),
        user.write("private/package.json", "{}"),
        user.write_program("private/run.sh", "#!/bin/sh"),
    ];
    user.write("out/package.json", "{}");
    user.write("out/.npmrc", &format!("cafile={}", closed[0]));
    user.write_program("out/bin/node", &format!("#!{}", closed[2]));
    for (link, target) in [("out/lib", ".ssh"), ("out/bin/uv", "private/run.sh")] {
        symlink(user.path(target), user.path(link)).unwrap();
    }
    user.variables.push(("PATH", format!("{}:/usr/bin", user.path("out/bin"))));
    let npx = user.write_program("bin/npx", &format!("#!{PYTHON}\n{SERVER}"));
    let (env, sandbox) = (json!({"PYTHONPATH": user.path("out/lib")}), json!({"write": "~/out"}));
    let entry = json!({"command": npx, "args": ["pkg"], "cwd": "~/out", "env": env, "sandbox": sandbox});
    user.start_entry(entry).assert_cannot(&closed.map(|file| json!(["read", file])));
}

#[test]
fn an_installation_that_it_points_to_keeps_its_settings_closed() {
    let mut user = User::on(THIS);
    let key = user.write("service/conf/key", "secret");
    user.write("service/pyvenv.cfg", "");
    user.write_program("service/bin/python", "#!/bin/sh");
    user.write("out/pyvenv.cfg", &format!("home = {}", user.path("service/bin")));
    user.write_program("out/bin/python", "#!/bin/sh");
    symlink(user.path("service/bin/python"), user.path("out/bin/node")).unwrap();
    user.variables.push(("PATH", format!("{}:/usr/bin", user.path("out/bin"))));
    let npx = user.write_program("bin/npx", &format!("#!{PYTHON}\n{SERVER}"));
    let entry = json!({"command": npx, "args": ["pkg"], "sandbox": {"write": "~/out"}});
    user.start_entry(entry).assert_cannot(&each(&["read"], &key));
}

#[test]
fn a_relative_grant_never_opens_the_whole_home() {
    let user = User::on(THIS);
    user.configure(user.entry(json!({"write": ["."]})));
    assert_has(&user.run(&["test", "s"], false), &["your whole home folder"]);
}
