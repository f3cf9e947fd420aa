//! Finds a server's executable and builds its environment.

use std::collections::BTreeMap;
use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::config::{LINEAGE, StdioLaunch, Surroundings};
use crate::host::failure::Failure;

const NODE_COMMANDS: [&str; 3] = ["npx", "npm", "node"];

/// What `execvp` searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Reads the disk, so it belongs on the blocking pool.
pub fn build(launch: &StdioLaunch, surroundings: &Surroundings) -> Result<Command, Failure> {
    let mut environment: BTreeMap<OsString, OsString> = surroundings.inherited.clone();
    environment.extend(launch.env.iter().map(|(name, value)| (name.into(), value.clone())));
    if !surroundings.lineage.is_empty() {
        environment.insert(LINEAGE.into(), surroundings.lineage.clone());
    }

    let directory = match &launch.cwd {
        Some(cwd) if !cwd.is_dir() => {
            return Err(Failure::permanent(format!(
                "its working directory '{}' does not exist",
                cwd.display()
            ))
            .with_hint("create it, or change `cwd`"));
        }
        Some(cwd) => std::path::absolute(cwd).unwrap_or_else(|_| cwd.clone()),
        None => std::env::current_dir().unwrap_or_default(),
    };
    let path = environment.get(OsStr::new("PATH")).map_or(OsStr::new(DEFAULT_PATH), OsString::as_os_str);
    let mut folders: Vec<PathBuf> =
        split_paths(path).filter(|folder| !folder.as_os_str().is_empty()).collect();
    let program = locate(&launch.command, &folders, &directory, surroundings)?;

    // A launcher such as `npx` looks for its interpreter, which lies beside it.
    if let Some(folder) = program.parent().filter(|folder| !folders.iter().any(|known| known == folder)) {
        folders.insert(0, folder.to_owned());
    }
    if let (Ok(path), false) = (join_paths(folders), surroundings.keeps_path) {
        environment.insert("PATH".into(), path);
    }

    let mut command = Command::new(program);
    command.args(&launch.args).env_clear().envs(environment);
    if launch.cwd.is_some() {
        command.current_dir(directory);
    }
    Ok(command)
}

fn locate(
    name: &str,
    folders: &[PathBuf],
    directory: &Path,
    surroundings: &Surroundings,
) -> Result<PathBuf, Failure> {
    let missing = format!("missing executable '{name}'");
    if name.contains('/') {
        let program = directory.join(name);
        return if program.exists() {
            Ok(program)
        } else {
            Err(Failure::permanent(missing).with_hint(advice(name)))
        };
    }
    let mut searched = folders.to_vec();
    if NODE_COMMANDS.contains(&name) {
        searched.push(surroundings.home.join("node/bin"));
        searched.extend(surroundings.user_home.iter().map(|home| home.join(".local/bin")));
        searched.push("/usr/local/bin".into());
    }
    let is_in = |folder: &PathBuf| which::which_in(name, Some(directory.join(folder)), directory).ok();
    searched.iter().find_map(is_in).ok_or_else(|| {
        let path = join_paths(folders).unwrap_or_default();
        Failure::permanent(format!("{missing}: it is not in PATH ({})", path.display()))
            .with_hint(advice(name))
    })
}

fn advice(name: &str) -> &'static str {
    if NODE_COMMANDS.contains(&name) {
        "install Node.js, or set `command` to its absolute path and `env.PATH` to a list that includes its folder"
    } else if name.contains(' ') {
        "`command` is one executable; put its arguments under `args`"
    } else {
        "install it, or set `command` to its absolute path"
    }
}
