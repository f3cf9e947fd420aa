//! The machine that the figures come from.

use std::{fs, thread};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub fn describe() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model = entry(&processors, "model name").unwrap_or(std::env::consts::ARCH);
    let (cores, kernel) =
        (thread::available_parallelism()?, fs::read_to_string("/proc/sys/kernel/osrelease")?);
    Ok(format!("{cores} cores of {model}, Linux {}.", kernel.split('-').next().unwrap_or_default().trim()))
}

/// A thousand clients need more files than a shell usually allows. The gateways inherit the limit.
pub fn raise_file_limit() -> Result<()> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}

/// The value of a `name: value` line, as files in /proc have them.
pub fn entry<'a>(file: &'a str, name: &str) -> Option<&'a str> {
    file.lines().find_map(|line| Some(line.strip_prefix(name)?.trim_start().strip_prefix(':')?.trim()))
}
