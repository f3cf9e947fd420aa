//! Builds our programs, and installs the peers from their registries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Peer {
    McpProxy,
    Rmcp,
    Fastmcp,
    HermesAgent,
    PythonSdk,
    Npx,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::McpProxy => "mcp-proxy",
            Self::Rmcp => "rmcp",
            Self::Fastmcp => "FastMCP",
            Self::HermesAgent => "Hermes Agent",
            Self::PythonSdk => "Python SDK",
            Self::Npx => "npx",
        }
    }

    /// Gives the program that runs it. rmcp is a part of `embed`, and is pinned in `Cargo.toml`.
    pub fn install(self, folder: &Path, embed: &Path) -> Result<PathBuf> {
        match self {
            Self::McpProxy => from_crates(folder, "mcp-proxy", "0.6.0"),
            Self::Rmcp => Ok(embed.to_owned()),
            Self::Fastmcp => from_pypi(folder, "fastmcp", "", "4.2.10"),
            Self::HermesAgent => from_pypi(folder, "hermes-agent", "[mcp]", "0.19.0"),
            Self::PythonSdk => from_pypi(folder, "mcp", "", "2.4.1"),
            Self::Npx => from_npm(folder, "@modelcontextprotocol/server-filesystem@2026.8.31"),
        }
    }
}

fn from_crates(folder: &Path, name: &str, version: &str) -> Result<PathBuf> {
    let root = folder.join(format!("{name}-{version}"));
    let program = root.join("bin").join(name);
    if !program.exists() {
        let mut install = Command::new("cargo");
        install.args(["install", "--locked", "--no-default-features", name, "--version", version]);
        run(install.arg("--root").arg(root))?;
    }
    Ok(program)
}

/// Gives the folder in which npx finds the package without a registry.
fn from_npm(folder: &Path, package: &str) -> Result<PathBuf> {
    let root = folder.join("npx");
    let mut install = Command::new("npm");
    install.args(["install", "--silent", "--ignore-scripts", "--prefer-offline", package]);
    run(install.arg("--prefix").arg(&root)).map(|_| root)
}

/// Gives the Python of an environment that has the package.
fn from_pypi(folder: &Path, name: &str, extras: &str, version: &str) -> Result<PathBuf> {
    let root = folder.join(format!("{name}-{version}"));
    let (python, stamp) = (root.join("bin/python"), root.join("installed"));
    if !stamp.exists() {
        eprintln!("installing {name} {version}");
        run(Command::new("python3").args(["-m", "venv"]).arg(&root))?;
        let requirement = format!("{name}{extras}=={version}");
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet", &requirement]))?;
        fs::write(stamp, "")?;
    }
    Ok(python)
}

/// Gives the Python of an environment that has our package, from a wheel or from its source.
pub fn python_package(folder: &Path, package: &Path) -> Result<PathBuf> {
    let root = folder.join("hermes-mcp-python");
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&root))?;
    run(Command::new(root.join("bin/pip")).args(["install", "--quiet"]).arg(package))?;
    Ok(root.join("bin/python"))
}

pub fn build_gateway(root: &Path) -> Result<PathBuf> {
    let messages =
        run(build(root, "hermes-mcp").args(["--locked", "--message-format=json-render-diagnostics"]))?;
    let executable = |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).context("cargo built no program")
}

pub fn build_embed(source: &Path, target: &Path) -> Result<()> {
    run(build(source, "embed").args(["--features", "embed", "--target-dir"]).arg(target)).map(drop)
}

fn build(package: &Path, program: &str) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--bin", program, "--manifest-path"]).arg(package.join("Cargo.toml"));
    cargo
}

fn run(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
