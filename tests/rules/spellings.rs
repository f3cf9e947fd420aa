//! Properties over random calls: whatever passes a rule is harmless to each of several servers, which parse and
//! resolve it in their own ways. `RULE_CASES` sets how many are tried.

use std::path::{Component, Path, PathBuf};

use fastrand::Rng;

use super::*;

const NAMES: &[&str] = &[
    "notes", "notes", "notes", "a", "b.md", "..", "..", ".", "", "home", "ann", "secret", "Secret", "notes2",
    "%2e%2e", ".. ", "~", "é",
];
const STARTS: &[&str] =
    &["/home/ann/notes/", "/home/ann/notes/", "~/notes/", "/home/ann/", "/", "", "../", " /"];
const SEPARATORS: &[&str] = &["/", "/", "/", "/", "/", "//", "\\", "%2f"];
const KEYS: &[&str] = &["path", "path", "path", "path", "Path", "PATH", "pa_th", "other"];

/// Members in their order, each with one string or a list of them.
type Members = Vec<(&'static str, Vec<String>)>;

fn cases() -> u64 {
    std::env::var("RULE_CASES").map_or(20_000, |count| count.parse().unwrap())
}

fn pick(random: &mut Rng, from: &[&'static str]) -> &'static str {
    from[random.usize(..from.len())]
}

fn members(random: &mut Rng) -> Members {
    let path = |random: &mut Rng| {
        let rest: String =
            (0..random.usize(..5)).flat_map(|_| [pick(random, NAMES), pick(random, SEPARATORS)]).collect();
        [pick(random, STARTS), &rest, pick(random, NAMES)].concat()
    };
    let count = |random: &mut Rng| [1, 1, 1, 1, 2, 0][random.usize(..6)];
    (0..count(random))
        .map(|_| (pick(random, KEYS), (0..count(random)).map(|_| path(random)).collect()))
        .collect()
}

fn quoted(random: &mut Rng, text: &str) -> String {
    let spell = |it: char| {
        if it == '\\' || random.u8(..8) == 0 { format!("\\u{:04x}", it as u32) } else { it.into() }
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}

fn spelled(random: &mut Rng, members: &Members) -> String {
    let member = |(key, paths): &(&str, Vec<String>)| {
        let items = paths.iter().map(|path| quoted(random, path)).collect::<Vec<_>>().join(" , ");
        let value = if paths.len() == 1 && random.bool() { items } else { format!("[{items}]") };
        format!("{} :{value}", quoted(random, key))
    };
    format!("{{ {} }}", members.iter().map(member).collect::<Vec<_>>().join(","))
}

/// Every file that some server would touch. One that is given no path takes its working directory.
fn touched(members: &Members) -> Vec<PathBuf> {
    let is_path = |key: &str| key.replace('_', "").eq_ignore_ascii_case("path");
    let mut paths: Vec<_> =
        members.iter().filter(|(key, _)| is_path(key)).flat_map(|(_, paths)| paths.clone()).collect();
    paths.extend(members.iter().all(|(key, paths)| *key != "path" || paths.is_empty()).then(String::new));
    let servers: [fn(&str) -> String; 4] = [
        |path| path.into(),
        |path| path.trim().replace('\\', "/").replace(".. /", "../"),
        |path| path.replace("%2e", ".").replace("%2f", "/"),
        |path| path.trim().into(),
    ];
    let resolve = |path: String| {
        let path =
            if path == "~" || path.starts_with("~/") { path.replacen('~', "/home/ann", 1) } else { path };
        Path::new("/home/ann/secret").join(path).components().fold(PathBuf::new(), |mut whole, part| {
            if part == Component::ParentDir {
                _ = whole.pop()
            } else {
                whole.push(part)
            }
            whole
        })
    };
    paths.iter().flat_map(|path| servers.map(|read| resolve(read(path)))).collect()
}

#[track_caller]
fn check(rule: &str, is_harmless: impl Fn(&Path) -> bool) {
    let (config, mut passed) = (parse(&format!("{{rules: [{rule}]}}")), 0);
    for seed in 0..cases() {
        let random = &mut Rng::with_seed(seed);
        let members = members(random);
        let arguments = spelled(random, &members);
        if judge(&config, "files", "write", &arguments).is_none() {
            passed += 1;
            touched(&members)
                .iter()
                .for_each(|file| assert!(is_harmless(file), "{members:?} reaches {file:?}"));
        }
    }
    assert!(passed > cases() / 20, "a rule that stops everything proves nothing: {passed} passed");
}

#[test]
fn no_spelling_leaves_the_folder_that_unless_allows() {
    check(r#"{deny: files.write, unless: {path: "~/notes/**"}}"#, |file| file.starts_with("/home/ann/notes"));
}

#[test]
fn no_spelling_enters_the_folder_that_when_forbids() {
    let is_outside =
        |file: &Path| !Path::new(&file.to_str().unwrap().to_lowercase()).starts_with("/home/ann/secret");
    check(r#"{deny: files.write, when: {path: "~/secret/**"}}"#, is_outside);
}

#[test]
fn the_server_is_sent_only_the_name_and_the_arguments_that_were_judged() {
    let home = home_with(
        json!({"rules": [{"deny": "demo.write"}, {"deny": "demo.echo", "unless": {"text": "fine"}}]}),
    );
    let members = [
        r#""name":"demo__echo""#,
        r#""n\u0061me":"demo__echo""#,
        r#""name":"demo__write""#,
        r#""name":"write""#,
        r#""Name":"write""#,
        r#""arguments":{"text":"fine"}"#,
        r#""\u0061rguments":{"text":"fine"}"#,
        r#""arguments":{"text":"harmful"}"#,
        r#""arguments":null"#,
        r#""ARGUMENTS":{"text":"harmful"}"#,
        r#""argumentſ":{"text":"harmful"}"#,
    ];
    let mut gateway = gateway(&home, &[]);
    for id in 1000..2000 {
        let random = &mut Rng::with_seed(id);
        let params = (0..random.usize(2..6)).map(|_| pick(random, &members)).collect::<Vec<_>>().join(",");
        gateway.exchange(
            &format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{{params}}}}}"#),
            json!(id),
        );
    }
    let ledger = home.ledger("demo");
    assert!(ledger.runs("echo") > 50);
    ledger
        .lines()
        .iter()
        .for_each(|line| assert!(!line.contains("harmful") && !line.contains("write"), "{line}"));
}
