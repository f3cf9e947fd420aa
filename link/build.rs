//! Has the linker put the functions that a gateway runs side by side, in a release binary for Linux.
//!
//! The kernel maps 64 KiB or more around each page of code that is used, so scattered functions would bring most
//! of the program into memory.

use std::env::var;
use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

const SCRIPT: &str = "link/gateway.ld";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let is_wanted = setting("CARGO_FEATURE_CLI") == "1"
        && setting("CARGO_CFG_TARGET_OS") == "linux"
        && setting("PROFILE") == "release";
    let argument = format!("-T{}/{SCRIPT}", setting("CARGO_MANIFEST_DIR"));
    if is_wanted && linker_takes(&argument)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Only LLD will do. Mold and gold cannot read the script, and GNU ld spends minutes on it even for an empty program.
fn linker_takes(argument: &str) -> io::Result<bool> {
    let folder = setting("OUT_DIR");
    let program = Path::new(&folder).join("empty.rs");
    fs::write(&program, "fn main() {}")?;
    let trial = Command::new(setting("RUSTC"))
        .args(["--target", &setting("TARGET"), "--out-dir", &folder])
        .args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'))
        .args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        // GNU ld refuses this option of LLD's before it gets to the script.
        .arg("-Clink-arg=-Wl,--no-warn-symbol-ordering")
        .arg(format!("-Clink-arg={argument}"))
        .arg(program)
        .output()?;
    Ok(trial.status.success())
}

fn setting(name: &str) -> String {
    var(name).unwrap_or_default()
}
