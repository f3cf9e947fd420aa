use std::fs;
use std::path::Path;

use serde_json::json;

use super::*;
use crate::config::files::dotenv::Dotenv;

fn draft(name: &str, text: &str) -> Draft {
    Draft::of(Path::new(name), Some(text.as_bytes())).unwrap()
}

fn after(text: &str, path: &str, value: Option<Value>) -> String {
    let mut draft = draft("config.yaml", text);
    draft
        .change(&path.split('.').collect::<Vec<_>>(), value)
        .unwrap_or_else(|error| panic!("{text}\n{error}"));
    draft.after().into()
}

fn mode(file: &Path) -> u32 {
    crate::sys::disk::mode(file).unwrap()
}

#[test]
fn a_yaml_key_is_set_in_the_style_of_its_surroundings() {
    for (before, path, expected) in [
        ("", "s.a", "s:\n  a: 1\n"),
        ("# only a comment", "s.a", "# only a comment\ns:\n  a: 1\n"),
        ("---\n", "a", "---\na: 1\n"),
        ("s: # none\nz: 0\n", "s.a", "s: # none\n  a: 1\nz: 0\n"),
        ("s:\n  # none\nz: 0\n", "s.a", "s:\n  a: 1\n  # none\nz: 0\n"),
        ("s: {} # none\n", "s.a", "s: # none\n  a: 1\n"),
        ("s: ~", "s.a", "s:\n  a: 1"),
        (
            "s:\n    b: 2 # two\n\n# z\nz: 0\n",
            "s.a.x",
            "s:\n    b: 2 # two\n    a:\n        x: 1\n\n# z\nz: 0\n",
        ),
        ("s:\n  b:\n    c: 2\n    # d: 3\n", "s.a", "s:\n  b:\n    c: 2\n    # d: 3\n  a: 1\n"),
        ("s:\r\n  b: 2\r\n", "s.a", "s:\r\n  b: 2\r\n  a: 1\r\n"),
        ("s:\n  b: |\n    text\n\nz: 0\n", "s.a", "s:\n  b: |\n    text\n  a: 1\n\nz: 0\n"),
        ("s:\n  b:\n  - x\nz: 0\n", "s.a", "s:\n  b:\n  - x\n  a: 1\nz: 0\n"),
        ("s: {b: [3.10], c: 2}\n", "s.a", "s: {b: [3.10], c: 2, a: 1}\n"),
        ("s: {a: 0, c: 2}\n", "s.a", "s: {a: 1, c: 2}\n"),
        ("{s: {}}", "s.a", "{s: {a: 1}}"),
        ("'s':\n  \"a\": 0  # why\n", "s.a", "'s':\n  \"a\": 1  # why\n"),
        ("a: # list\n  - x # ex\n  - y # why\nz: 0\n", "a", "a: 1 # list\n  # ex\n  # why\nz: 0\n"),
        ("b: &b {c: 2}\ns: *b\n", "s.a", "b: &b {c: 2}\ns: {<<: *b, a: 1}\n"),
        ("b: &b {a: 2}\ns:\n  <<: *b\n", "s.a", "b: &b {a: 2}\ns:\n  <<: *b\n  a: 1\n"),
        ("s: &s\n  b: é\n", "s.a", "s: &s\n  b: é\n  a: 1\n"),
    ] {
        assert_eq!(after(before, path, Some(json!(1))), expected);
    }
}

#[test]
fn the_items_that_stay_in_a_yaml_list_keep_their_lines() {
    let (first, second) = ("  # one\n  - {a: \"x\"}  # ex\n", "  - b: 'y'  # why\n    c:\n    - 1\n");
    let (one, two) = (json!({"a": "x"}), json!({"b": "y", "c": [1]}));
    for (new, expected) in [
        (json!([one, two, {"d": "z"}]), format!("{first}\n{second}  - {{d: z}}\n")),
        (json!([one]), format!("{first}\n")),
        (json!([two, 3]), format!("  # one\n\n{second}  - 3\n")),
    ] {
        for ending in ["\n", "\r\n"] {
            let file = |items: &str| format!("s: # list\n{items}# z\nz: 0\n").replace('\n', ending);
            assert_eq!(after(&file(&format!("{first}\n{second}")), "s", Some(new.clone())), file(&expected));
        }
    }
    assert_eq!(after("s:\n- a", "s", Some(json!(["a", "b"]))), "s:\n- a\n- b");
}

#[test]
fn a_yaml_key_is_removed_with_its_own_lines_only() {
    for (before, expected) in [
        ("s:\n  # one\n  a:\n    x: 1 # ex\n  # two\n  b: 2\n", "s:\n  # one\n  # two\n  b: 2\n"),
        ("s: # all\n  a: 1\nz: 0\n", "s: {} # all\nz: 0\n"),
        ("s:\r\n  b: 2\r\n  a: 1", "s:\r\n  b: 2"),
        ("s: {a: 1, b: 2}\n", "s: {b: 2}\n"),
        ("s: {b: 2, a: {x: 1}}\n", "s: {b: 2}\n"),
        ("s: {a: 1}\n", "s: {}\n"),
    ] {
        assert_eq!(after(before, "s.a", None), expected);
    }
}

#[test]
fn any_string_comes_back_as_it_was_set() {
    let awkward = [
        "",
        " a ",
        "3.10",
        "0x1f",
        "1e3",
        "1:30",
        "2026-01-01",
        "~",
        "-",
        "---",
        "- a",
        "a: b",
        "a #b",
        "a:",
        "*a",
        "&a",
        "!a",
        "@a/b",
        "${A:-b}",
        "{a}",
        "[a]",
        "a,b",
        "a?b",
        "'",
        "\"",
        "\\",
        "a\nb",
        "\t",
        "\u{85}",
        "\u{7f}",
        "日本",
        "😀",
        "null",
        "=",
    ];
    for text in awkward {
        for before in ["", "s: {a: 1}", "{\"s\": {}}"] {
            let mut draft = draft("config", before);
            draft.set(&["s", text], json!({"one": text, "list": [text], "long": vec![text; 50]})).unwrap();
            draft.remove(&["s", text]).unwrap();
        }
    }
    assert_eq!(after("", "a", Some(json!(["no", "On", "-y"]))), "a: [\"no\", \"On\", -y]\n");
}

#[test]
fn json_keeps_its_comments_and_layout() {
    let before = "// top\r\n{\r\n\t\"s\": {\r\n\t\t\"b\": 1.10, // why\r\n\t},\r\n}\r\n";
    let mut draft = draft("mcp.json", before);
    draft.set(&["s", "a"], "${A}").unwrap();
    assert_eq!(draft.after(), before.replace("why\r\n", "why\r\n\t\t\"a\": \"${A}\",\r\n"));
    draft.remove(&["s", "a"]).unwrap();
    assert_eq!(draft.after(), before);
}

#[test]
fn a_change_that_would_reach_further_is_refused() {
    for text in ["s: &s {a: 0}\nt: *s\n", "s: [a]\n", "{\"s\": {\"a\": 0, \"a\": 2}}"] {
        let mut draft = draft("config", text);
        assert!(matches!(draft.set(&["s", "a"], 1), Err(EditError::Refused { .. })), "{text}");
        assert_eq!(draft.after(), text);
    }
}

#[test]
fn a_file_that_does_not_parse_is_never_written() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("config.yaml");
    for broken in [&b"a: [1"[..], b"- a", b"a: 1\na: 2", b"{\"a\": ", b"a: \xff", b"a: 1\n---\nb: 2"] {
        fs::write(&file, "").unwrap();
        let mut draft = Draft::open(&file).unwrap();
        draft.set(&["b"], 1).unwrap();
        fs::write(&file, broken).unwrap();
        assert!(matches!(draft.save(), Err(EditError::Broken { .. })));
        assert_eq!(fs::read(&file).unwrap(), broken);
    }
}

#[cfg(unix)]
#[test]
fn encoding_permissions_and_links_survive() {
    use std::os::unix::fs::{PermissionsExt as _, symlink};

    use super::encoding::Encoding;

    for mark in [&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"] {
        let (encoding, _) = Encoding::decode(mark).unwrap();
        assert_eq!(encoding.encode(""), mark);
        let home = tempfile::tempdir().unwrap();
        let (link, file) = (home.path().join("link.yaml"), home.path().join("real.yaml"));
        fs::write(&file, encoding.encode("a: é\n")).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("real.yaml", &link).unwrap();

        let mut draft = Draft::open(&link).unwrap();
        draft.set(&["b"], 2).unwrap();
        draft.save().unwrap();

        assert_eq!(fs::read(&file).unwrap(), encoding.encode("a: é\nb: 2\n"));
        assert_eq!((mode(&file), link.is_symlink()), (0o640, true));
        assert_eq!(fs::read_dir(&home).unwrap().count(), 2);
    }
}

#[test]
fn edits_at_the_same_time_are_all_kept() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("new/config.yaml");
    std::thread::scope(|scope| {
        for number in 0..8 {
            let mut draft = Draft::open(&file).unwrap();
            draft.set(&["s", &format!("n{number}")], number).unwrap();
            scope.spawn(move || draft.save().unwrap());
        }
    });
    assert_eq!(Draft::open(&file).unwrap().get(&["s"]).unwrap().as_object().unwrap().len(), 8);
    assert_eq!(mode(&file), 0o600);
}

#[test]
fn a_key_that_changed_or_went_meanwhile_is_a_conflict() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("config.yaml");
    for meanwhile in ["s: {a: {b: 0, on: 2}}", "s: {}"] {
        fs::write(&file, "s: {a: {b: 0}}").unwrap();
        let mut draft = Draft::open(&file).unwrap();
        draft.set(&["s", "a", "on"], 1).unwrap();
        fs::write(&file, meanwhile).unwrap();
        assert!(matches!(draft.save(), Err(EditError::Conflict { .. })));
    }
}

#[test]
fn variables_keep_their_lines_and_become_private_and_none_is_overwritten() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(".env");
    let add = |variables: &[(&str, &str)]| {
        let mut variables: Vec<_> =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        dotenv::add_variables(&file, &mut variables)
    };
    fs::write(&file, "# keys\r\nexport A='' # first\r\n# B=0\r\nC=3").unwrap();
    let renamed = add(&[("A", "1"), ("B", "it's $2 # two"), ("C", "4"), ("C_2", "5")]).unwrap();
    assert_eq!(renamed, [("C".into(), "C_3".into())]);
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        "# keys\r\nexport A=1 # first\r\n# B=0\r\nC=3\r\nB=\"it's $2 # two\"\r\nC_3=4\r\nC_2=5\r\n"
    );
    assert_eq!(Dotenv::read(&file).unwrap().0.get("B").unwrap(), "it's $2 # two");
    assert_eq!(mode(&file), 0o600);
    assert!(matches!(add(&[("A", "1\nB=2")]), Err(EditError::Refused { .. })));

    fs::write(&file, "A=\rB=2\r").unwrap();
    assert_eq!(add(&[("A", "1"), ("B", "2")]).unwrap(), []);
    assert_eq!(fs::read_to_string(&file).unwrap(), "A=1\rB=2\r");
}

#[test]
fn many_keys_at_once_give_the_same_text_as_one_by_one() {
    let entries: Map<_, _> =
        ["a", "old", "b c", "d"].map(|key| (key.into(), json!({"args": [key]}))).into_iter().collect();
    for (name, text) in [
        ("a.yaml", ""),
        ("a.yaml", "s:\r\n    old: 1 # kept\r\n\r\nt: 2"),
        ("a.yaml", "s: {x: 1}\n"),
        ("a.yaml", "base: &base {x: 1}\ns: *base\n"),
        ("a.json", "{\n  // kept\n  \"s\": {\"x\": 1}\n}\n"),
        ("a.toml", "[s.x]\n"),
    ] {
        let mut at_once = Draft::of(name.as_ref(), Some(text.as_bytes())).unwrap();
        let mut one_by_one = at_once.clone();
        at_once.set_all("s", entries.clone()).unwrap();
        let (old, new) = entries
            .iter()
            .partition::<Vec<_>, _>(|(key, _)| *key == "a" || one_by_one.get(&["s", key]).is_some());
        old.into_iter()
            .chain(new)
            .for_each(|(key, value)| one_by_one.set(&["s", key], value.clone()).unwrap());
        assert_eq!(at_once.after(), one_by_one.after());
    }
}

#[test]
fn an_edit_clears_away_what_a_killed_one_left_and_nothing_else() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("config.yaml");
    let stage = || crate::sys::disk::stage(&file, b"half").unwrap().keep().unwrap().1;
    let (left, under_way, own) = (stage(), stage(), home.path().join(".hermes-mcp-backup"));
    for old in [&left, &own] {
        fs::File::create(old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    rewrite(&file, Access::Keep, |_| Ok(Vec::new())).unwrap();
    assert_eq!([left, under_way, own].map(|file| file.exists()), [false, true, true]);
}
