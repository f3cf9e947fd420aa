//! The variables that lead a confined server to its own folders, and away from those that are closed to it.

use std::env::{join_paths, split_paths};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::folder::Folder;

use super::needs::managed_pythons;
use crate::config::Environment;

/// Folders in which programs write. Without these variables they choose one under `HOME`.
#[rustfmt::skip]
const PLACES: &[&str] = &[
    "HOME", "TMPDIR", "TMP", "TEMP",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_BIN_HOME", "XDG_RUNTIME_DIR",
    "NPM_CONFIG_CACHE", "UV_CACHE_DIR", "UV_TOOL_DIR", "UV_PYTHON_INSTALL_DIR", "PIP_CACHE_DIR", "PIPX_HOME",
    "DENO_DIR", "BUN_INSTALL", "PNPM_HOME",
];

/// Keeps in reach the Pythons and their packages that are found by way of the user's home. Returns uv's.
pub(super) fn keep_pythons(environment: &mut Environment, user_home: Option<&Path>) -> Vec<PathBuf> {
    let variable = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
    let user_base = user_home.map(|home| home.join(".local"));
    let data = variable("XDG_DATA_HOME").or_else(|| Some(user_base.as_ref()?.join("share")));
    let installed = variable("UV_PYTHON_INSTALL_DIR").or_else(|| Some(data?.join("uv/python")));
    let pythons = installed.as_deref().map(managed_pythons).unwrap_or_default();
    // On `PATH` uv finds them, and can still install another in the private home.
    if let Some(path) = environment.get_mut(OsStr::new("PATH"))
        && let Ok(longer) = join_paths(split_paths(path).chain(pythons.clone()))
    {
        *path = longer;
    }
    if let Some(base) = user_base.filter(|base| base.join("lib").is_dir()) {
        environment.entry("PYTHONUSERBASE".into()).or_insert(base.into());
    }
    pythons
}

/// Only a place for which `may_stay` holds, by its name and its path, is left as it is.
pub(super) fn move_into(
    folder: &Folder,
    environment: &mut Environment,
    may_stay: impl Fn(&OsStr, &Path) -> bool,
) {
    let is_place = |name: &OsStr| PLACES.iter().any(|place| name.eq_ignore_ascii_case(place));
    environment.retain(|name, value| !is_place(name) || may_stay(name, Path::new(value)));
    environment.entry("HOME".into()).or_insert(folder.home().into());
    environment.entry("TMPDIR".into()).or_insert(folder.tmp().into());
}
