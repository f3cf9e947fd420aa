//! The user's web browser.

use std::env;
use std::ffi::OsStr;

/// Does nothing where no browser could be seen. `target` goes on a command line, which other users can read.
pub fn open(target: impl AsRef<OsStr>) {
    if is_at_hand()
        && let Err(error) = open::that_detached(target)
    {
        tracing::info!("cannot open a browser: {error}");
    }
}

fn is_at_hand() -> bool {
    let any_set =
        |names: [&str; 2]| names.iter().any(|name| env::var_os(name).is_some_and(|it| !it.is_empty()));
    !any_set(["SSH_CLIENT", "SSH_TTY"])
        && (!cfg!(target_os = "linux") || any_set(["DISPLAY", "WAYLAND_DISPLAY"]))
}
