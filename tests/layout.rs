//! Imports point one way, and what decides does no I/O.

use std::fs;
use std::path::{Path, PathBuf};

/// Each module may use those after it, and none before.
const LAYERS: [&str; 8] = ["bin", "gateway", "hub", "actors", "messages", "transport", "auth", "web"];

/// Every source file, with the top-level module that it is in and its code without comments.
fn sources() -> Vec<(PathBuf, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending, mut found) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path != root.join("lib.rs") {
            let top = path.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
            let text = fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            found.push((
                path.clone(),
                top.trim_end_matches(".rs").into(),
                code.collect::<Vec<_>>().join("\n"),
            ));
        }
    }
    assert!(found.len() > 100);
    found
}

/// The library's top-level names that `code` uses.
fn imports<'a>(module: &str, code: &'a str) -> Vec<&'a str> {
    let pieces: Vec<_> = code.split(if module == "bin" { "hermes_mcp::" } else { "crate::" }).collect();
    // A log target in a string is no import.
    let paths = pieces.windows(2).filter(|pair| !pair[0].ends_with('"')).map(|pair| pair[1]);
    paths.map(|path| path.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()).collect()
}

fn depth(module: &str) -> usize {
    LAYERS.iter().position(|layer| *layer == module).unwrap_or(LAYERS.len())
}

#[test]
fn no_module_uses_a_layer_above_it() {
    for (path, module, code) in sources() {
        for used in imports(&module, &code) {
            assert!(depth(used) >= depth(&module), "{} uses {used}", path.display());
            // A re-export or a group would hide where a name is from.
            let is_module = used.starts_with(char::is_lowercase);
            assert!(is_module || module == "bin", "{} does not name the module of `{used}`", path.display());
        }
    }
}

#[test]
fn the_gateway_and_the_commands_reach_the_actors_through_the_hub() {
    for (path, module, code) in sources() {
        if depth(&module) < depth("hub") {
            assert!(!imports(&module, &code).contains(&"actors"), "{}", path.display());
        }
        if !["hub", "actors", "messages"].contains(&&*module) {
            assert!(!code.contains("actix::"), "{}", path.display());
        }
    }
}

#[test]
fn the_wire_layer_stands_alone() {
    for (path, module, code) in sources().iter().filter(|(_, module, _)| module == "protocol") {
        assert!(
            imports(module, code).iter().all(|used| ["protocol", "util"].contains(used)),
            "{}",
            path.display()
        );
    }
}

#[test]
fn a_plain_module_does_not_use_one_that_builds_on_it() {
    for (path, module, code) in sources() {
        for used in imports(&module, &code) {
            assert!(
                ![("config", "catalog"), ("render", "host")].contains(&(&module, used)),
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn the_lifecycle_has_no_io_and_reads_no_clock() {
    for (path, _, code) in sources().iter().filter(|(_, module, _)| module == "lifecycle") {
        let code = code.split("#[cfg(test)]").next().unwrap();
        for word in ["::now()", ".elapsed()", "async ", "std::fs", "std::io", "std::net", "std::process"] {
            assert!(!code.contains(word) || path.ends_with("tests.rs"), "{} has {word}", path.display());
        }
    }
}
